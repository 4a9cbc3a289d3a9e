"""One run of `dicomnode train`: from label files to a folder that `models_dir` can name."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from dicomnode.errors import LabelError, ModelError
from dicomnode.methods.fused.canvas import Grey
from dicomnode.methods.fused.closeup import CloseUp
from dicomnode.methods.fused.encoder import Shape
from dicomnode.methods.fused.network import Network
from dicomnode.methods.fused.weights import Model, load_model, save_model
from dicomnode.training.calibration import calibrate
from dicomnode.training.coco import read_grey, read_labels
from dicomnode.training.examples import Example, prepare, shrunk
from dicomnode.training.losses import close_up_losses, network_losses
from dicomnode.training.pretrained import start_pretrained
from dicomnode.training.samples import Samples
from dicomnode.training.spans import measure_spans
from dicomnode.training.trainer import Report, Schedule, fit_network
from dicomnode.training.windows import Windows

HELD_OUT_SHARE = 0.06
"""Of the pictures, kept from training to calibrate the confidence."""
LEAST_HELD_OUT = 20
CLOSE_UP_BATCH_SIZE = 32
CLOSE_UP_PACE = 2.5
"""The close-up's steps and learning rate over the first look's; its samples are cheap."""
CLOSE_UP_TIME = 0.35
"""Its share of the run."""


@dataclass(frozen=True)
class Recipe:
    labels: Sequence[Path]
    schedule: Schedule
    start: Path | None = None
    """Weights to fine-tune; without, the encoder starts from public checkpoints."""
    not_intraoral: Sequence[Path] = ()
    seed: int = 0

    def checkpoints(self, out: Path) -> list[Path]:
        """Only the very same run resumes; the number of loaders changes nothing in it."""
        same = replace(self, schedule=replace(self.schedule, loaders=0))
        digest = hashlib.sha256(repr(same).encode())
        for path in filter(None, (*self.labels, self.start)):
            digest.update(path.read_bytes())
        return [out / f"checkpoint-{digest.hexdigest()[:12]}-{number}.pt" for number in (1, 2)]


def train(recipe: Recipe, out: Path, device: torch.device, report: Report) -> Path:
    weights = out / "fused.safetensors"
    if weights.exists():
        raise ModelError(f"{weights} exists; move it away or choose another folder with --out")
    images = [image for path in recipe.labels for image in read_labels(path)]
    if not any(image.structures for image in images):
        raise LabelError("the labels hold no tooth and no implant")
    with ThreadPoolExecutor() as pool:
        examples = list(pool.map(prepare, images))
    decoys = [picture for folder in recipe.not_intraoral for picture in _pictures(folder)]
    shuffled = [examples[i] for i in np.random.default_rng(recipe.seed).permutation(len(examples))]
    held_out = round(len(examples) * HELD_OUT_SHARE)
    if held_out < LEAST_HELD_OUT:  # a small set needs every picture, and keeps the old confidence
        held_out = 0

    torch.manual_seed(recipe.seed)
    model = load_model(recipe.start) if recipe.start else Model(Network(Shape()))
    if not recipe.start:
        start_pretrained(model.network.encoder)
    out.mkdir(parents=True, exist_ok=True)
    model = _fitted(model, recipe, shuffled[held_out:], decoys, out, device, report)
    model = replace(model, spans=measure_spans(model, shuffled[held_out:], device))
    save_model(replace(model, calibration=calibrate(model, shuffled[:held_out], device)), weights)
    for checkpoint in recipe.checkpoints(out):
        checkpoint.unlink(missing_ok=True)
    return weights


def _fitted(
    model: Model,
    recipe: Recipe,
    examples: list[Example],
    decoys: list[Grey],
    out: Path,
    device: torch.device,
    report: Report,
) -> Model:
    """The close-up, then the first look."""
    schedule, close_up, windows = recipe.schedule, model.close_up, Windows(examples, recipe.seed)
    first, second = recipe.checkpoints(out)

    def reporter(start: float, share: float) -> Report:
        return lambda step, done, losses: report(step, start + share * done, losses)

    if windows.sites:
        if not close_up:
            close_up = CloseUp()
            close_up.encoder.load_state_dict(model.network.encoder.state_dict(), strict=False)
        own = replace(
            schedule,
            steps=round(schedule.steps * CLOSE_UP_PACE),
            batch_size=CLOSE_UP_BATCH_SIZE,
            learning_rate=schedule.learning_rate * CLOSE_UP_PACE,
            minutes=schedule.minutes * CLOSE_UP_TIME,
        )
        tell = reporter(0, CLOSE_UP_TIME)
        close_up = fit_network(close_up, windows, close_up_losses, own, device, first, tell)
    samples, rest = Samples(examples, decoys, recipe.seed), 1 - CLOSE_UP_TIME
    own, tell = replace(schedule, minutes=schedule.minutes * rest), reporter(CLOSE_UP_TIME, rest)
    network = fit_network(model.network, samples, network_losses, own, device, second, tell)
    return replace(model, network=network, close_up=close_up)


def _pictures(folder: Path) -> list[Grey]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
    if not files:
        raise LabelError(f"--not-intraoral: there is no PNG or JPEG file in {folder}")
    return [shrunk(read_grey(path)) for path in files]


_SUFFIXES = (".png", ".jpg", ".jpeg")
