"""Labelled pictures in the form that augmentation moves about: every tooth with its own axis."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dicomnode.analysis.terms import Arch, View
from dicomnode.methods.fused.canvas import Floats, Grey, scaled_to, unit
from dicomnode.methods.fused.frames import across, picture_right
from dicomnode.methods.fused.network import APEX, BONE, NOT_INTRAORAL, REFERENCE
from dicomnode.training.coco import LabelledImage, LabelledStructure

LONG_SIDE = 640
SENSOR_MM = 36
"""The long side of a size 2 sensor: the scale assumed where the labels give none."""
DEEP_MM = 4.0
SAME_SITE_MM = 2.0
"""Points of a label and a finding that lie nearer than this mean the same site."""
UNKNOWN = -1
MIDLINE = 2


@dataclass(frozen=True, eq=False)
class Posed:
    """A structure whose sides are ordered as in its patch, not as in the picture."""

    label: LabelledStructure
    axis: Floats
    mesial: int
    """The index of the mesial side, MIDLINE or UNKNOWN."""

    def mirrored(self) -> "Posed":
        points, visibility = self.label.points[::-1], self.label.visibility[::-1]
        label = replace(self.label, points=points, visibility=visibility)
        return Posed(label, self.axis, {0: 1, 1: 0}.get(self.mesial, self.mesial))

    def measured(self) -> Floats:
        """Per side: 1 where the level is labelled."""
        return np.asarray(self.label.visibility[:, [REFERENCE, BONE]].all(axis=1), float)

    def levels(self) -> Floats:
        points = self.label.points
        return np.asarray(np.hypot(*(points[:, BONE] - points[:, REFERENCE]).T) * self.measured())


@dataclass(frozen=True, eq=False)
class Example:
    pixels: Grey
    scene: int = NOT_INTRAORAL
    """The index of the view, NOT_INTRAORAL, or UNKNOWN for an intraoral one without a view."""
    mm_per_pixel: float = SENSOR_MM / LONG_SIDE
    structures: tuple[Posed, ...] = ()
    bone: tuple[Floats, ...] = ()
    implant_crowns: tuple[Floats, ...] = ()

    def moved(self, pixels: Grey, move: Callable[[Floats], Floats]) -> "Example":
        """The labels carried along by `move`; axes stay as they are."""
        structures = tuple(
            replace(
                s,
                label=replace(s.label, outline=move(s.label.outline), points=move(s.label.points)),
            )
            for s in self.structures
        )
        bone, crowns = tuple(map(move, self.bone)), tuple(map(move, self.implant_crowns))
        return replace(self, pixels=pixels, structures=structures, bone=bone, implant_crowns=crowns)


def shrunk(pixels: Grey) -> Grey:
    return scaled_to(pixels, LONG_SIDE)


def prepare(image: LabelledImage) -> Example:
    pixels, long_side = shrunk(image.read()), max(image.width, image.height)
    step = long_side / 64
    up = _up(image.structures)
    mesial = {"left": 0, "right": 1, "mid": MIDLINE}.get(image.mesial or "", UNKNOWN)
    structures = []
    for label in image.structures:
        dense = replace(label, outline=_densified(label.outline, step))
        posed = Posed(dense, _axis(dense, up), mesial)
        in_order = across(posed.axis) @ _rightward(label, up) >= 0
        structures.append(posed if in_order else posed.mirrored())
    example = Example(
        pixels,
        list(View).index(image.view) if image.view else UNKNOWN,
        (image.mm_per_pixel or SENSOR_MM / long_side) * long_side / LONG_SIDE,
        tuple(structures),
        tuple(_densified(polygon, step) for polygon in image.bone),
        image.implant_crowns,
    )
    scale = np.divide(pixels.shape[::-1], (image.width, image.height))
    return example.moved(pixels, lambda points: points * scale)


def _densified(polygon: Floats, step: float) -> Floats:
    """The same outline with corners at most `step` apart, so that it can bend."""
    edges = zip(polygon, np.roll(polygon, -1, axis=0), strict=True)
    return np.concatenate(
        [np.linspace(a, b, int(np.hypot(*(b - a)) / step) + 1, endpoint=False) for a, b in edges]
    )


def _rootward(label: LabelledStructure) -> Floats:
    """The sum of all labelled steps from a reference toward the apex; zero without any."""
    seen = (label.visibility[:, [BONE, APEX]] > 0) & (label.visibility[:, [REFERENCE]] > 0)
    steps = label.points[:, [BONE, APEX]] - label.points[:, [REFERENCE]]
    return np.asarray(steps[seen].sum(axis=0))


def _up(labels: tuple[LabelledStructure, ...]) -> Floats:
    """The edge that the upper arch's roots point to, or all roots if arches are unknown."""
    votes = sum(
        (_rootward(label) * (-1 if label.arch is Arch.LOWER else 1) for label in labels),
        start=np.array([0, -1e-3]),
    )
    return np.asarray(np.sign(votes) * (np.arange(2) == np.abs(votes).argmax()))


def _rightward(label: LabelledStructure, up: Floats) -> Floats:
    """From the side labelled left to the other, by the points themselves where they tell."""
    both = (label.visibility[:, :APEX] > 0).all(axis=0)
    if both.any():
        return unit((label.points[1, :APEX] - label.points[0, :APEX])[both].sum(axis=0))
    return picture_right(sideways=bool(up[0]))


def _axis(label: LabelledStructure, up: Floats) -> Floats:
    """Blend every cue there is, since the picture's edge may cut any one of them off."""
    rough = -up if label.arch is Arch.LOWER else up
    rootward = _rootward(label)
    if label.arch is None and rootward @ rough < 0:
        rough = -rough
    neck = across(_rightward(label, up))
    spreads, directions = np.linalg.eigh(np.cov(label.outline.T))
    slender = np.clip(np.sqrt(spreads[1] / max(spreads[0], 1e-6)) - 1.4, 0, 1)
    longest = directions[:, 1] * slender * (directions[:, 1] @ rough)
    rootward_weight = 2 if label.visibility[:, APEX].any() else 0.5
    cues = 0.3 * rough + neck * np.sign(neck @ rough) + 2 * longest
    return unit(cues + rootward_weight * unit(rootward))
