"""The lessons on one tooth's crop: whether it can be assessed, and where its landmarks are."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats, box_round
from dicomnode.methods.fused.network import CREST, REFERENCE
from dicomnode.methods.published.crops import TOOTH_MARGIN, Size, cropped, enlarged, to_crop
from dicomnode.methods.published.enhancing import median_clahe
from dicomnode.methods.published.networks import TOOTH_SIZE, Regressor
from dicomnode.methods.published.yolo import classification_network
from dicomnode.training.carving import Cut
from dicomnode.training.coco import LabelledImage
from dicomnode.training.examples import Example, Posed
from dicomnode.training.published.lesson import Lesson
from dicomnode.training.published.scenes import gathered, left_to_right, with_carvings
from dicomnode.training.published.varying import Pose, retoned, spread
from dicomnode.training.trainer import Tensors, quickly

SLACK = 1.25
"""A stored crop is this much larger than the network's, to leave room for a detector's errors."""
CUTS = (Cut.HORIZONTAL, Cut.ANGULAR, Cut.SHAM)


def stored_window(posed: Posed) -> Floats:
    return enlarged(enlarged(box_round(posed.label.outline), TOOTH_MARGIN), SLACK)


def stored_size(size: Size) -> Size:
    return round(size[0] * SLACK), round(size[1] * SLACK)


def loose_pose(crops: Tensor) -> Pose:
    return Pose.random(crops, SLACK * spread(crops, 0.12, 2).exp(), turn=0.08, shift=0.1)


def filter_lesson(images: Sequence[LabelledImage]) -> Lesson:
    def derive(example: Example, _: np.random.Generator) -> Iterator[dict[str, Any]]:
        pixels = median_clahe(example.pixels)
        for posed in example.structures:
            label = posed.label
            tooth = label.kind is Kind.TOOTH and label.assessable
            yield {
                "crop": cropped(pixels, stored_window(posed), stored_size(TOOTH_SIZE))[None],
                "assessable": np.int64(tooth and label.visibility[:, REFERENCE].any()),
            }

    return Lesson(classification_network(2), gathered(images, derive), _filter_losses)


def _filter_losses(network: Any, batch: Tensors) -> Tensors:
    crops = retoned(loose_pose(batch["crop"]).pictures(batch["crop"], TOOTH_SIZE))
    with quickly(crops.device):
        logits = network(crops)
    return {"class": functional.cross_entropy(logits.float(), batch["assessable"])}


def regressor_lesson(images: Sequence[LabelledImage]) -> Lesson:
    def derive(example: Example, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        for scene in with_carvings(example, 2, CUTS, rng):
            for posed in map(left_to_right, scene.structures):
                label, window = posed.label, stored_window(posed)
                if label.kind is Kind.TOOTH:
                    points = to_crop(label.points[:, :CREST], window, (2, 2)) - 1
                    yield {
                        "crop": cropped(scene.pixels, window, stored_size(TOOTH_SIZE))[None],
                        "points": points.astype(np.float32),
                        "seen": (label.visibility[:, :CREST] > 0).astype(np.float32),
                    }

    return Lesson(Regressor(), gathered(images, derive), _regressor_losses)


def _regressor_losses(network: Any, batch: Tensors) -> Tensors:
    pose = loose_pose(batch["crop"])
    points, seen, mirrored = pose.points(batch["points"]), batch["seen"], pose.scales[:, 0] < 0
    points = torch.where(mirrored[:, None, None, None], points.flip(1), points)
    seen = torch.where(mirrored[:, None, None], seen.flip(1), seen)
    crops = retoned(pose.pictures(batch["crop"], TOOTH_SIZE))
    with quickly(crops.device):
        found, logits = network(crops)
    squares = (found - points).square().sum(dim=-1)
    return {
        "points": 30 * (squares * seen).sum() / seen.sum().clamp(min=1),
        "seen": 0.5 * functional.binary_cross_entropy_with_logits(logits, seen),
    }
