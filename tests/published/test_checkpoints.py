import itertools

import pytest
import torch

from dicomnode.methods.fused.layers import Merge
from dicomnode.training import trainer
from dicomnode.training.coco import read_labels
from dicomnode.training.published.lesson import Lesson
from tests.methods.test_weights import old_name


class Interrupted(Exception):
    pass


def lesson(images):
    def losses(network, batch):
        return {"size": network(batch["coarse"], batch["fine"]).square().mean()}

    sample = {"coarse": torch.rand(2, 2, 2), "fine": torch.rand(2, 4, 4)}
    return Lesson(Merge(2, 2, 2), [sample], losses)


@pytest.fixture
def first_step(libraries, labels, tmp_path, monkeypatch):
    """Trains until a checkpoint has been written, and tells the step at which it began."""
    from dicomnode.training.published.run import Course, Limits, train_part

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer, "REPORT_STEPS", 1)

    def begin(pictures=2, **limits):
        calls = itertools.count()

        def report(step, share, losses):
            if next(calls):
                raise Interrupted(step - 1)

        course, images = Course(lesson, trainer.Schedule(9, 1, 1e-3)), read_labels(labels)
        part, cpu = tmp_path / "part.safetensors", torch.device("cpu")
        with pytest.raises(Interrupted) as stop:
            train_part(course, images[:pictures], part, Limits(**limits), cpu, report)
        return stop.value.args[0]

    return begin


def test_only_a_run_with_the_same_labels_and_limits_resumes(first_step):
    assert first_step() == 1
    assert first_step(pictures=1) == 1
    assert first_step(steps=8) == 1
    assert first_step() == 2
    assert first_step(minutes=60) == 3


def test_a_checkpoint_with_the_layer_names_of_format_2_resumes(first_step, tmp_path):
    first_step()
    (checkpoint,) = tmp_path.iterdir()
    saved = torch.load(checkpoint)
    for part in ("network", "average"):
        saved[part] = {old_name(name): tensor for name, tensor in saved[part].items()}
    assert "blend.0.conv.weight" in saved["network"]
    torch.save(saved, checkpoint)
    assert first_step() == 2
