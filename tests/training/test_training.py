import subprocess
import sys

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


def test_the_command_ends_by_naming_its_weights(labels, tmp_path):
    options = ["--from", "fused", "--steps", "1", "--batch-size", "1", "--out", tmp_path]
    command = [sys.executable, "-m", "dicomnode", "train", labels, *options]
    output = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert output.splitlines()[-1].startswith(f"Wrote {tmp_path / 'fused.safetensors'}")


@pytest.mark.skipif(sys.platform != "linux", reason="only there are loaders forked")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_loaders_share_the_samples_and_get_no_copy(tmp_path):
    class Uncopyable(torch.utils.data.Dataset):
        def __getitem__(self, number):
            return {"x": torch.ones(1)}

        def __reduce__(self):
            raise AssertionError("copied")

    def losses(network, batch):
        return {"sum": network(batch["x"]).sum()}

    network, schedule = torch.nn.Linear(1, 1), trainer.Schedule(2, 1, 0.1, loaders=1)
    before = network.bias.item()
    fitted = trainer.fit_network(
        network, Uncopyable(), losses, schedule, CPU, tmp_path / "checkpoint", print
    )
    assert fitted.bias.item() < before


def test_calibration_recovers_known_odds():
    rng = torch.Generator().manual_seed(0)
    terms = torch.cat([torch.ones(20_000, 1), torch.randn(20_000, 2, generator=rng)], dim=1)
    outcomes = torch.bernoulli((terms @ torch.tensor([1.0, -2.0, 0.5])).sigmoid(), generator=rng)
    assert logistic_fit(terms.numpy(), outcomes.numpy()) == pytest.approx([1, -2, 0.5], abs=0.08)
