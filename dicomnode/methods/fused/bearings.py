"""Which way is up and which toward the midline, agreed among all structures of a picture."""

from dataclasses import dataclass

import numpy as np

from dicomnode.analysis.terms import Arch, Side
from dicomnode.methods.fused.canvas import Floats
from dicomnode.methods.fused.frames import picture_right

UPRIGHT_ODDS = 5.0
"""Log odds that a picture with standing teeth is not upside down, before looking at it."""
LEAST_MESIAL_CHANCE = 0.8


@dataclass(frozen=True)
class Bearing:
    arch: Arch
    sides: tuple[Side, Side]
    """What the patch's left and right are in the picture."""
    mesial: Side | None


def bearings(axes: Floats, acrosses: Floats, upper: Floats, mesial: Floats) -> list[Bearing]:
    """Directions are in the stored picture; `upper` and `mesial` are each patch's logits."""
    extent = np.abs(axes).sum(axis=0)
    sideways = bool(extent[0] > extent[1])
    # An apex points to the top of the head in the upper arch, and away from it in the lower.
    rising = np.where(axes[:, 0 if sideways else 1] < 0, 1, -1)
    evidence = np.mean(rising * upper) + (0 if sideways else UPRIGHT_ODDS)
    is_upper = rising * (1 if evidence >= 0 else -1) > 0

    mirrored = acrosses @ picture_right(sideways) < 0
    votes = np.where(mirrored[:, None], mesial[:, [1, 0, 2]], mesial).mean(axis=0)
    chances = np.exp(votes - votes.max())
    sure = chances[:2].max() >= LEAST_MESIAL_CHANCE * chances.sum()
    return [
        Bearing(
            Arch.UPPER if up else Arch.LOWER,
            (Side.RIGHT, Side.LEFT) if mirror else (Side.LEFT, Side.RIGHT),
            list(Side)[chances.argmax()] if sure else None,
        )
        for up, mirror in zip(is_upper, mirrored, strict=True)
    ]
