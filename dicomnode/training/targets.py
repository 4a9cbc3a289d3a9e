"""What the network should answer for a placed example."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dicomnode.analysis.terms import Arch, Kind, ToothType
from dicomnode.methods.fused.canvas import (
    HEIGHT,
    WIDTH,
    Floats,
    Grey,
    cell_centres,
    mapped,
    padded,
    unit,
)
from dicomnode.methods.fused.frames import (
    PATCH_HEIGHT,
    PATCH_WIDTH,
    across,
    frame_round,
    patch_to_canvas,
)
from dicomnode.methods.fused.network import CORE_STRIDE, FRAME_UNIT, REFERENCE, REGION_STRIDE
from dicomnode.training.coco import LabelledStructure
from dicomnode.training.examples import UNKNOWN, Example, Posed

PATCHES = 6
"""Per picture; a fixed count keeps every tensor's shape the same."""

Targets = dict[str, NDArray[Any]]

_CELLS = cell_centres(CORE_STRIDE)
_FILLER = Posed(
    LabelledStructure(Kind.TOOTH, np.eye(3, 2) * 50, np.zeros((2, 4, 2)), np.zeros((2, 4))),
    np.array([0.0, 1.0]),
    UNKNOWN,
)


def targets(example: Example, rng: np.random.Generator) -> Targets:
    structures = example.structures
    chosen = np.resize(rng.permutation(len(structures)), PATCHES if structures else 0)
    patches = [
        _patch(posed, rng) for posed in [structures[i] for i in chosen] or [_FILLER] * PATCHES
    ]
    teeth = [s.label.outline for s in structures if s.label.kind is Kind.TOOTH]
    has_implants = len(teeth) < len(structures)
    regions = [
        _coverage(
            (p / REGION_STRIDE for p in polygons), WIDTH // REGION_STRIDE, HEIGHT // REGION_STRIDE
        )
        for polygons in (example.bone, example.implant_crowns, teeth)
    ]
    return {
        "canvas": padded(example.pixels),
        "scene": np.array(example.scene),
        "mm_per_pixel": np.array(example.mm_per_pixel, np.float32),
        "regions": np.stack(regions),
        # Label sets without bone or crown polygons must not teach that there is none.
        "regions_known": np.array(
            [
                bool(example.bone) or not structures,
                bool(example.implant_crowns) or not has_implants,
                1,
            ],
            np.float32,
        ),
        "patch_weight": np.full(PATCHES, min(len(structures) / 4, 1.5), np.float32),
        **_cores(structures),
        **{name: np.stack([patch[name] for patch in patches]) for name in patches[0]},
    }


def _coverage(polygons: Iterable[Floats], width: int, height: int) -> Grey:
    """The share of each cell that the polygons cover, out of 255."""
    fine = np.zeros((height * 4, width * 4), np.uint8)
    for polygon in polygons:
        cv2.fillPoly(fine, [np.round((polygon * 4 - 0.5) * 8).astype(np.int32)], (255,), shift=3)
    return np.asarray(cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA))


def _cores(structures: tuple[Posed, ...]) -> Targets:
    cores = np.zeros((len(Kind), *_CELLS.shape[:2]), np.float32)
    frames = np.zeros((*_CELLS.shape[:2], 6), np.float32)
    for posed in structures:
        frame = frame_round(posed.label.outline, posed.axis)
        offsets = frame[:2] - _CELLS
        local = offsets @ np.c_[across(posed.axis), posed.axis] / np.maximum(frame[4:] * 0.3, 6)
        core = np.minimum(1.5 * np.exp(-0.5 * (local**2).sum(axis=-1)), 1)
        owned = (core > cores.max(axis=0)) & (core > 0.02)
        frames[owned, :2] = offsets[owned] / FRAME_UNIT
        frames[owned, 2:] = [*posed.axis, *np.log(frame[4:] / FRAME_UNIT)]
        cores[list(Kind).index(posed.label.kind), owned] = core[owned]
    return {"cores": cores, "frames": frames.transpose(2, 0, 1)}


def _patch(posed: Posed, rng: np.random.Generator) -> Targets:
    label = posed.label
    # The survey's frames are never exact, so neither are these.
    axis = unit(posed.axis + across(posed.axis) * rng.normal(0, 0.08))
    frame = frame_round(label.outline, axis)
    frame[:2] += (rng.normal(0, (0.08, 0.05)) * frame[4:]) @ [across(axis), axis]
    frame[4:] *= np.exp(rng.normal(0, (0.09, 0.07)))
    patch_map = patch_to_canvas(frame)
    to_patch = np.asarray(cv2.invertAffineTransform(patch_map), np.float64)

    def mask(polygon: Floats) -> Grey:
        cells = (mapped(polygon, to_patch) + 1) / 2 * (PATCH_WIDTH, PATCH_HEIGHT)
        return _coverage([cells], PATCH_WIDTH, PATCH_HEIGHT)

    whole, tooth = mask(label.outline), label.kind is Kind.TOOTH
    left, right = label.points[:, REFERENCE]
    neck = unit(right - left) * 200
    coronal = np.array(
        [left - neck, right + neck, right + neck - 600 * axis, left - neck - 600 * axis]
    )
    return {
        "patch_map": patch_map.astype(np.float32),
        "masks": np.stack([whole, np.minimum(whole, mask(coronal))]),
        "masks_known": np.array([1, tooth and label.visibility[:, REFERENCE].all()], np.float32),
        "points": mapped(label.points, to_patch).reshape(-1, 2).astype(np.float32),
        "visibility": label.visibility.ravel().astype(np.float32),
        "implant": np.array(not tooth, np.float32),
        "upper": np.array(label.arch is Arch.UPPER if label.arch else UNKNOWN, np.int64),
        "unassessable": np.array(not label.assessable, np.float32),
        "tooth_type": np.array(
            list(ToothType).index(label.tooth_type) if label.tooth_type else UNKNOWN
        ),
        "mesial": np.array(posed.mesial),
    }
