"""From a patch's heatmaps to the landmarks of one site, with a confidence."""

import math
from dataclasses import dataclass

import numpy as np

from dicomnode.analysis.anatomy import Landmarks
from dicomnode.analysis.terms import Point, Side
from dicomnode.methods.fused.canvas import Canvas, Floats
from dicomnode.methods.fused.network import APEX, BONE, CREST, REFERENCE

LEAST_PRESENCE = np.array([0.5, 0.5, 0.7, 0.5])
"""For reference, bone point, apex and crest."""
REFINED = [REFERENCE, BONE, CREST]
"""The landmarks that the close-up looks at again."""
CLOSE_UP_SHARE = 0.5
"""Its say in their places. The two networks err differently, so a blend beats either."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """One site's four landmarks on the canvas."""

    points: Floats
    spreads: Floats
    """Their standard deviations along the tooth."""
    presence: Floats
    disagreement: float = 0.0
    """Between the first look's level and the close-up's."""

    def refined(self, points: Floats, spreads: Floats, defect: float) -> "Sighting":
        """Blended with what the close-up saw of the `REFINED` landmarks."""

        def blend(first: Floats, indices: list[int], second: Floats | float) -> Floats:
            blended = first.copy()
            blended[indices] += CLOSE_UP_SHARE * (second - first[indices])
            return blended

        levels = [math.dist(each[REFERENCE], each[BONE]) for each in (self.points, points)]
        return Sighting(
            blend(self.points, REFINED, points),
            blend(self.spreads, REFINED, spreads),
            blend(self.presence, [CREST], defect),
            abs(levels[1] - levels[0]),
        )

    def gives_a_level(self) -> bool:
        return bool((self.presence >= LEAST_PRESENCE)[[REFERENCE, BONE]].all())

    def doubts(self) -> Floats:
        """What predicts a wrong level, led by a constant: the terms of the calibration."""
        seen = np.clip(self.presence[[REFERENCE, BONE]].min(), 1e-3, 1 - 1e-3)
        spreads, odds = self.spreads[[REFERENCE, BONE]], seen / (1 - seen)
        return np.array([1, *np.log([*spreads, odds, 1 + self.disagreement])])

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
