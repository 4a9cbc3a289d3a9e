"""The detector's lesson: ultralytics' network and loss, with flips and quarter turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats, scaled_to
from dicomnode.methods.published.detector import SIDE, Thing
from dicomnode.methods.published.enhancing import Treatment
from dicomnode.methods.published.yolo import detection_network
from dicomnode.training.coco import LabelledImage
from dicomnode.training.examples import Example
from dicomnode.training.published.lesson import Lesson
from dicomnode.training.published.scenes import gathered, interdental_regions
from dicomnode.training.published.varying import Pose, chance, retoned, spread
from dicomnode.training.trainer import Tensors, quickly

_MOST_THINGS = 40
_COMPASS = np.array([[np.cos(a), np.sin(a)] for a in np.arange(24) * np.pi / 12])


def labelled_things(example: Example) -> list[tuple[Thing, Floats]]:
    """Each with points whose box is its box, also after a slight turn."""
    things = [
        (Thing.TOOTH if s.label.kind is Kind.TOOTH else Thing.SCREW, s.label.outline)
        for s in example.structures
    ]
    things += [(Thing.CROWN, crown) for crown in example.implant_crowns]
    for region in interdental_regions(example):
        low, high = region.box.reshape(2, 2)
        things.append((Thing.INTERDENTAL, (low + high) / 2 + _COMPASS * (high - low) / 2))
    return things


def detector_lesson(images: Sequence[LabelledImage], treat: Treatment) -> Lesson:
    def derive(example: Example, _: np.random.Generator) -> Iterator[dict[str, Any]]:
        small = treat(scaled_to(example.pixels, SIDE))
        size = np.array(small.shape[::-1])
        left, top = corner = (SIDE - size) // 2
        picture = np.zeros((1, SIDE, SIDE), np.uint8)
        picture[0, top : top + size[1], left : left + size[0]] = small
        things = np.full(_MOST_THINGS, -1)
        hulls = np.zeros((_MOST_THINGS, len(_COMPASS), 2), np.float32)
        for index, (thing, points) in enumerate(labelled_things(example)[:_MOST_THINGS]):
            extremes = points[(points @ _COMPASS.T).argmax(axis=0)] / example.pixels.shape[::-1]
            things[index], hulls[index] = thing, (extremes * size + corner) / SIDE * 2 - 1
        yield {"picture": picture, "things": things, "hulls": hulls}

    network: Any = detection_network(len(Thing))
    network.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # ultralytics' default gains
    return Lesson(network, gathered(images, derive), _losses)


def _losses(network: Any, batch: Tensors) -> Tensors:
    pictures = batch["picture"]
    zoom = (spread(pictures, 0.25, 1) + spread(pictures, 0.1, 2)).exp()
    pose = Pose.random(pictures, zoom, turn=0.15, shift=0.2)
    pose = replace(pose, angle=pose.angle + chance(pictures, 0.2) * torch.pi / 2)
    hulls = (pose.points(batch["hulls"]) + 1) / 2
    low, high = hulls.amin(dim=2), hulls.amax(dim=2)
    whole = (high - low).prod(dim=2)
    low, high = low.clamp(0, 1), high.clamp(0, 1)
    shown = (batch["things"] >= 0) & ((high - low).prod(dim=2) > 0.25 * whole)
    sample, index = shown.nonzero(as_tuple=True)
    targets = {
        "batch_idx": sample.float(),
        "cls": batch["things"][sample, index].float(),
        "bboxes": torch.cat([(low + high) / 2, high - low], dim=2)[sample, index],
    }
    pictures = retoned(pose.pictures(pictures, (SIDE, SIDE)))
    with quickly(pictures.device):
        answer = network(pictures)
    answer |= {name: answer[name].float() for name in ("boxes", "scores")}
    losses, _ = network.loss(targets, answer)
    return dict(zip(("box", "class", "edges"), losses / len(pictures), strict=True))
