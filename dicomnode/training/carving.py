"""More disease from healthy pictures: slide the bone's margin down the root.

The gap between reference and crest is stretched along the tooth and the bone below it is
squeezed, so the new margin has a real margin's texture and every label moves with its pixels.
A wide slide is horizontal loss; one that fades out beside the root is an angular defect.
A sham slide stretches the bone below the margin instead: it leaves the same traces and the same
level, so the traces tell the network nothing.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import cv2
import numpy as np

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats, Grey, unit
from dicomnode.methods.fused.frames import across
from dicomnode.methods.fused.network import APEX, BONE, CREST, REFERENCE
from dicomnode.training.examples import Example, Posed


class Cut(Enum):
    HORIZONTAL = auto()
    ANGULAR = auto()
    SHAM = auto()


@dataclass(frozen=True, eq=False)
class Slide:
    origin: Floats
    down: Floats
    outward: Floats
    knots: tuple[float, float, float]
    """Along the root: where the stretch begins, where it ends, and where the squeeze ends."""
    depth: float
    profile: tuple[float, float, float, float]
    """Outward from the root: the slide grows from the first to the second, and fades from the
    third to the fourth."""

    def _depths(self, points: Floats) -> tuple[Floats, Floats]:
        offsets = points - self.origin.astype(points.dtype)
        x, y = offsets[..., 0], offsets[..., 1]
        beside = x * float(self.outward[0]) + y * float(self.outward[1])
        along = x * float(self.down[0]) + y * float(self.down[1])
        return along, self.depth * _trapezoid(beside, *self.profile)

    def forward(self, points: Floats) -> Floats:
        along, depth = self._depths(points)
        start, peak, end = self.knots
        return points + (depth * _trapezoid(along, start, peak, peak, end))[..., None] * self.down

    def applied(self, pixels: Grey, opacity: float, rng: np.random.Generator) -> Grey:
        start, peak, end = self.knots
        corners = np.array(
            [
                self.origin + along * self.down + beside * self.outward
                for along in (start, end)
                for beside in self.profile[::3]
            ]
        )
        limits = np.clip([corners.min(axis=0), corners.max(axis=0) + 1], 0, pixels.shape[::-1])
        (left, top), (right, bottom) = limits.astype(int)
        if left >= right or top >= bottom:
            return pixels
        grid = np.stack(np.meshgrid(np.arange(left, right), np.arange(top, bottom)), axis=-1)
        grid = grid.astype(np.float32)
        along, depth = self._depths(grid + 0.5)
        shift = depth * _trapezoid(along, start, peak + depth, peak + depth, end)
        xs, ys = (np.float32(grid[..., i] - shift * float(self.down[i])) for i in (0, 1))
        slid = cv2.remap(pixels, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        before = pixels[top:bottom, left:right].astype(np.float32)
        # Stretching combs the grain into streaks; fresh grain of the old strength hides them.
        grain = np.median(np.abs(before - cv2.blur(before, (3, 3)))[::3, ::3]) + 0.3
        fresh = rng.standard_normal(before.shape, np.float32) * grain * (shift > 1)
        result = pixels.copy()
        result[top:bottom, left:right] = np.clip(
            before + opacity * (slid - before) + fresh + 0.5, 0, 255
        )
        return result


def _trapezoid(x: Floats, a: float, b: float | Floats, c: float | Floats, d: float) -> Floats:
    return np.clip(np.minimum((x - a) / (b - a), (d - x) / (d - c)), 0, 1)


def carvable_sites(example: Example) -> list[tuple[int, int]]:
    """The structure's index and the side, for each tooth site that has a gap to stretch."""
    return [
        (index, side)
        for index, posed in enumerate(example.structures)
        for side, level in enumerate(posed.levels())
        if posed.label.kind is Kind.TOOTH
        and level * example.mm_per_pixel > 1
        and not posed.label.visibility[side, CREST]
    ]


def carve(example: Example, site: tuple[int, int], cut: Cut, rng: np.random.Generator) -> Example:
    """The example with this site carved, or itself if the site has no room for the cut."""
    index, side = site
    slide = _plan(example, example.structures[index], side, cut, rng)
    if slide is None:
        return example
    # A wall of bone before or behind a real defect often lets the old margin show through.
    opacity = rng.uniform(0.6, 1) if cut is Cut.ANGULAR else 1
    carved = example.moved(slide.applied(example.pixels, opacity, rng), slide.forward)
    if cut is not Cut.ANGULAR:
        return carved
    structures = list(carved.structures)
    label = structures[index].label
    points, visibility = label.points.copy(), label.visibility.copy()
    points[side, CREST] = slide.origin + slide.outward * slide.profile[3]
    visibility[side, CREST] = 2
    label = replace(label, points=points, visibility=visibility)
    structures[index] = replace(structures[index], label=label)
    return replace(carved, structures=tuple(structures))


def _plan(
    example: Example, posed: Posed, side: int, cut: Cut, rng: np.random.Generator
) -> Slide | None:
    mm, label = 1 / example.mm_per_pixel, posed.label
    bone = label.points[side, BONE]
    level = float((bone - label.points[side, REFERENCE]) @ posed.axis)
    root = float(((label.outline - bone) @ posed.axis).max())
    depth = min(rng.uniform(1.7 if cut is Cut.ANGULAR else 0.8, 5) * mm, 2.5 * level, 0.6 * root)
    if depth < (1.7 if cut is Cut.ANGULAR else 0.5) * mm:
        return None
    down = posed.axis
    if cut is Cut.ANGULAR:  # follow the root's surface, which tapers
        on_root = label.outline[np.hypot(*(label.outline - bone - depth * down).T).argmin()]
        down = unit(unit(on_root - bone) + 0.2 * down)
    outward = across(down) * (1 if side else -1)
    end = max(root if label.visibility[side, APEX] else root + 4 * mm, 2.2 * depth)
    knots = (-0.8 * level, -0.15 * level, end)
    if cut is Cut.SHAM:
        knots = (0.8 * mm, 0.8 * mm + 0.65 * level, end + mm + level)
    if cut is Cut.ANGULAR or (cut is Cut.SHAM and rng.random() < 0.4):
        width = min(rng.uniform(1, 3.5) * mm, _room(example, posed, bone, outward))
        if width < 0.9 * mm:
            return None
        profile = (-3 * mm, -0.3 * mm, 0.15 * mm, width)
    else:
        inner, outer = rng.uniform(1, 9, 2) * mm
        profile = (-inner - 7 * mm, -inner, outer + mm, outer + 8 * mm)
    return Slide(bone, down, outward, knots, depth, profile)


def _room(example: Example, posed: Posed, bone: Floats, outward: Floats) -> float:
    """How far it is from a bone point to the neighbour's root."""
    others = [s.label.outline for s in example.structures if s is not posed]
    offsets = np.concatenate([np.empty((0, 2)), *others]) - bone
    beside, along = offsets @ outward, offsets @ posed.axis
    near = (np.abs(along) < 1.5 / example.mm_per_pixel) & (beside > -1 / example.mm_per_pixel)
    return 0.85 * float(beside[near].min(initial=np.inf))
