import pytest
import torch

from dicomnode.errors import ModelError
from dicomnode.methods.fused.weights import load_model
from dicomnode.methods.loading import find_weights, load_method
from dicomnode.training import trainer
from dicomnode.training.calibration import logistic_fit
from dicomnode.training.run import Recipe, train

CPU = torch.device("cpu")


class Interrupted(Exception):
    pass


def test_fine_tuning_resumes_and_gives_weights_that_the_node_loads(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer, "REPORT_STEPS", 1)
    shipped = find_weights("fused")
    recipe, steps = Recipe([labels], trainer.Schedule(2, 1, 1e-4, loaders=0), shipped), []

    def interrupt_once(step, share, losses):
        steps.append(step)
        if steps == [1, 2]:
            raise Interrupted

    with pytest.raises(Interrupted):
        train(recipe, tmp_path, CPU, interrupt_once)
    weights = train(recipe, tmp_path, CPU, interrupt_once)

    assert steps == [1, 2, 2, 3, 4, 5, 1, 2]  # the close-up, then the first look
    assert list(tmp_path.iterdir()) == [weights]
    assert load_model(weights).calibration == load_model(shipped).calibration
    tuned = load_method(models_dir=tmp_path, device="cpu")
    assert tuned.algorithm.weights_digest != load_method(device="cpu").algorithm.weights_digest
    with pytest.raises(ModelError, match="exists"):
        train(recipe, tmp_path, CPU, interrupt_once)


def test_calibration_recovers_known_odds():
    rng = torch.Generator().manual_seed(0)
    terms = torch.cat([torch.ones(20_000, 1), torch.randn(20_000, 2, generator=rng)], dim=1)
    outcomes = torch.bernoulli((terms @ torch.tensor([1.0, -2.0, 0.5])).sigmoid(), generator=rng)
    assert logistic_fit(terms.numpy(), outcomes.numpy()) == pytest.approx([1, -2, 0.5], abs=0.08)
