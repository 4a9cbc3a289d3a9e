"""The picture as the papers expect it: of one size, with its teeth standing, and its boxes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dicomnode.analysis.terms import Arch, Box, Point, Polygon
from dicomnode.methods.fused.canvas import Floats, Grey, box_round, mapped, scaled_to
from dicomnode.methods.published.detector import Detection, Detector, Thing

LONG_SIDE = 640
BORDER = 0.012
"""Of the long side."""


@dataclass(frozen=True, eq=False)
class Upright:
    pixels: Grey
    detections: list[Detection]
    to_stored: Floats
    turned: bool = False

    def boxes(self, *things: Thing) -> list[Floats]:
        return [found.box for found in self.detections if found.thing in things]

    def arch(self, crown_on_top: bool) -> Arch | None:
        """A picture that lay sideways does not tell which way was up."""
        return None if self.turned else Arch.LOWER if crown_on_top else Arch.UPPER

    def shows(self, point: Floats, border: float = BORDER) -> bool:
        """A landmark on the border is only where the picture cuts the tooth off."""
        return bool(min(*point, *(self.pixels.shape[::-1] - point)) > border * LONG_SIDE)

    def point(self, point: Floats) -> Point:
        x, y = mapped(point, self.to_stored).tolist()
        return x, y

    def polygon(self, points: Floats) -> Polygon:
        return tuple(map(self.point, points))

    def box(self, box: Floats) -> Box:
        left, top, right, bottom = box_round(mapped(box.reshape(2, 2), self.to_stored)).tolist()
        return left, top, right, bottom


def stand_upright(stored: Grey, detector: Detector) -> Upright:
    pixels = scaled_to(stored, LONG_SIDE)
    x, y = np.divide(stored.shape, pixels.shape)[::-1]
    picture = Upright(pixels, detector.detect(pixels), np.array([[x, 0, 0], [0, y, 0]]))
    if not lie_sideways(picture.boxes(Thing.TOOTH, Thing.SCREW)):
        return picture
    pixels = np.ascontiguousarray(np.rot90(pixels, -1))  # the lower side becomes the left
    to_stored = np.array([[0, x, 0], [-y, 0, len(stored)]])
    return Upright(pixels, detector.detect(pixels), to_stored, turned=True)


def shared_span(a: Floats, b: Floats) -> Floats:
    """Along x and y: the share of the smaller box that the other one spans too."""
    shared = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    return np.asarray(shared.clip(0) / np.minimum(a[2:] - a[:2], b[2:] - b[:2]))


def lie_sideways(boxes: list[Floats]) -> bool:
    """Standing teeth are taller than wide, and share their rows more than their columns."""
    wide = sum(np.log((box[2] - box[0]) / (box[3] - box[1])) for box in boxes)
    stacked = sum(shared_span(a, b) @ (1, -1) for a, b in combinations(boxes, 2))
    return bool(wide + stacked > 0)


def opposed(boxes: list[Floats]) -> list[bool | None]:
    """For each tooth, whether the one that it bites on lies above it; None without one."""

    def bites_upward(box: Floats) -> bool | None:
        for other in boxes:
            columns, rows = shared_span(box, other)
            if columns > 0.3 and rows < 0.3:
                return bool(other[1] < box[1])
        return None

    return list(map(bites_upward, boxes))
