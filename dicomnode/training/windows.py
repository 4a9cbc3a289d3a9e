"""The close-up's endless stream of windows; each follows from its number and the seed alone."""

import cv2
import numpy as np
from torch.utils.data import Dataset

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import WIDTH, mapped, unit
from dicomnode.methods.fused.closeup import STEP, finished, oversampled, window_map
from dicomnode.methods.fused.frames import across
from dicomnode.methods.fused.network import APEX, CREST
from dicomnode.methods.fused.sites import REFINED
from dicomnode.training.carving import Cut, carvable_sites, carve
from dicomnode.training.examples import DEEP_MM, LONG_SIDE, Example
from dicomnode.training.sensors import restyle
from dicomnode.training.targets import Targets

CARVED_SHARE = 0.3
_TO_CANVAS = WIDTH / LONG_SIDE


class Windows(Dataset[Targets]):
    def __init__(self, examples: list[Example], seed: int) -> None:
        self.sites = [
            (example, index, int(side))
            for example in examples
            for index, posed in enumerate(example.structures)
            for side in np.flatnonzero(posed.measured())
        ]
        rarity = np.array([_rarity(*site) for site in self.sites])
        self._chances, self._seed = rarity / rarity.sum(), seed

    def __getitem__(self, number: int) -> Targets:
        rng = np.random.default_rng([self._seed, number])
        example, index, side = self.sites[rng.choice(len(self.sites), p=self._chances)]
        if rng.random() < CARVED_SHARE and (index, side) in carvable_sites(example):
            example = carve(example, (index, side), list(Cut)[rng.integers(len(Cut))], rng)
        posed = example.structures[index]
        # Far more than the first look errs, so that the close-up cannot lean on the middle.
        axis = unit(posed.axis + across(posed.axis) * rng.normal(0, 0.12))
        shift = across(axis) * rng.normal(0, 6) + axis * rng.uniform(-26, 26)
        step = STEP / _TO_CANVAS * np.exp(rng.normal(0, 0.13) + rng.normal(0, 0.05, 2))
        middle = posed.label.points[side, :APEX].mean(axis=0)
        to_picture = window_map(middle + shift, axis, side, step)
        to_window = np.asarray(cv2.invertAffineTransform(to_picture), np.float64)
        points = mapped(posed.label.points[side, REFINED], to_window)
        inside = np.abs(points).max(axis=1) < 1
        large = oversampled(example.pixels, to_picture)
        return {
            "window": finished(restyle(large, rng, corners=False)),
            "points": points.astype(np.float32),
            "visibility": (posed.label.visibility[side, REFINED] * inside).astype(np.float32),
            "reach": (np.linalg.norm(to_picture[:, :2], axis=0) * _TO_CANVAS).astype(np.float32),
            "mm_per_pixel": np.array(example.mm_per_pixel / _TO_CANVAS, np.float32),
        }


def _rarity(example: Example, index: int, side: int) -> float:
    """Deep sites, defects and implants are drawn more often."""
    posed = example.structures[index]
    beyond = np.clip(posed.levels()[side] * example.mm_per_pixel - DEEP_MM + 1, 0, 2)
    defect, implant = posed.label.visibility[side, CREST] > 0, posed.label.kind is Kind.IMPLANT
    return float(1 + 0.75 * beyond + 2 * defect + 0.5 * implant)
