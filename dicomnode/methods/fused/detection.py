"""From the survey's cells to one frame per tooth or implant."""

from dataclasses import dataclass

import numpy as np

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats, unit
from dicomnode.methods.fused.frames import across
from dicomnode.methods.fused.network import CORE_STRIDE, FRAME_UNIT

LEAST_VOTE = 0.25
LEAST_SCORE = 0.55
MOST_STRUCTURES = 20


@dataclass(frozen=True, eq=False)
class Detection:
    kind: Kind
    score: float
    frame: Floats


def detect(cores: Floats, frames: Floats) -> list[Detection]:
    """Every core cell votes for a frame; votes for the same centre are one structure."""
    chances = cores.sum(axis=0)
    rows, columns = np.nonzero(chances > LEAST_VOTE)
    votes, strength = frames[:, rows, columns].T, chances[rows, columns]
    votes[:, :2] = votes[:, :2] * FRAME_UNIT + (np.c_[columns, rows] + 0.5) * CORE_STRIDE
    votes[:, 4:] = np.exp(votes[:, 4:]) * FRAME_UNIT
    found: list[Detection] = []
    while len(found) < MOST_STRUCTURES and strength.max(initial=0) >= LEAST_SCORE:
        best = strength.argmax()
        axis, offsets = unit(votes[best, 2:4]), votes[:, :2] - votes[best, :2]
        apart = np.hypot(*(np.c_[offsets @ across(axis), offsets @ axis] / (votes[best, 4:] + 4)).T)
        weights = strength**2 * (apart < 0.4) * (votes[:, 2:4] @ axis >= 0)
        frame = weights @ votes / weights.sum()
        frame[2:4] = unit(frame[2:4])
        kind = list(Kind)[(cores[:, rows, columns] @ weights).argmax()]
        found.append(Detection(kind, float(strength[best]), frame))
        strength = strength * (apart > 0.7)
    return found
