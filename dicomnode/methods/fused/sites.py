"""From a patch's heatmaps to the landmarks of one site, with a confidence."""

from dataclasses import dataclass

import numpy as np

from dicomnode.analysis.anatomy import Landmarks
from dicomnode.analysis.terms import Point, Side
from dicomnode.methods.fused.canvas import Canvas, Floats
from dicomnode.methods.fused.network import APEX, BONE, REFERENCE

LEAST_PRESENCE = np.array([0.5, 0.5, 0.6, 0.5])
"""For reference, bone point, apex and crest."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """One site's four landmarks on the canvas."""

    points: Floats
    spreads: Floats
    """Their standard deviations along the tooth."""
    presence: Floats

    def gives_a_level(self) -> bool:
        return bool((self.presence >= LEAST_PRESENCE)[[REFERENCE, BONE]].all())

    def doubts(self) -> Floats:
        """What predicts a wrong level, led by a constant: the terms of the calibration."""
        seen = np.clip(self.presence[[REFERENCE, BONE]].min(), 1e-3, 1 - 1e-3)
        return np.array([1, *np.log(self.spreads[[REFERENCE, BONE]]), np.log(seen / (1 - seen))])

    def landmarks(self, side: Side, canvas: Canvas, calibration: tuple[float, ...]) -> Landmarks:
        seen = (self.presence >= LEAST_PRESENCE).tolist()
        seen[APEX] &= bool(np.all((self.points[APEX] > 0) & (self.points[APEX] < canvas.size)))
        reference, bone, apex, crest = (
            point if shown else None
            for point, shown in zip(as_points(canvas.stored(self.points)), seen, strict=True)
        )
        if not self.gives_a_level():
            return Landmarks(side, reference, bone, apex)
        confidence = 1 / (1 + np.exp(-self.doubts() @ calibration))
        return Landmarks(side, reference, bone, apex, crest, round(float(confidence), 3))


def as_points(points: Floats) -> tuple[Point, ...]:
    return tuple(map(tuple, points.tolist()))
