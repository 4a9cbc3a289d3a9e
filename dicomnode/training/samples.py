"""The endless stream of augmented samples; each follows from its number and the seed alone."""

from dataclasses import replace

import numpy as np
from torch.utils.data import Dataset

from dicomnode.analysis.terms import Kind, View
from dicomnode.methods.fused.canvas import Grey
from dicomnode.training.carving import Cut, carvable_sites, carve
from dicomnode.training.decoys import decoy
from dicomnode.training.examples import DEEP_MM, Example
from dicomnode.training.posing import place
from dicomnode.training.sensors import restyle
from dicomnode.training.targets import Targets, targets

DECOY_SHARE = 0.06
CUT_SHARES = {Cut.HORIZONTAL: 0.2, Cut.ANGULAR: 0.2, Cut.SHAM: 0.15}


class Samples(Dataset[Targets]):
    def __init__(self, examples: list[Example], not_intraoral: list[Grey], seed: int) -> None:
        self._examples, self._not_intraoral, self._seed = examples, not_intraoral, seed
        rarity = np.array([_rarity(example) for example in examples])
        self._chances = rarity / rarity.sum()

    def __getitem__(self, number: int) -> Targets:
        rng = np.random.default_rng([self._seed, number])
        if rng.random() < DECOY_SHARE:
            example = decoy(self._not_intraoral, rng)
        else:
            example = self._examples[rng.choice(len(self._examples), p=self._chances)]
            for cut, share in CUT_SHARES.items():
                if rng.random() < share and (sites := carvable_sites(example)):
                    example = carve(example, sites[rng.integers(len(sites))], cut, rng)
        placed = place(example, rng)
        return targets(replace(placed, pixels=restyle(placed.pixels, rng)), rng)


def _rarity(example: Example) -> float:
    """Pictures with deep sites or implants are drawn more often."""
    levels = [level for posed in example.structures for level in posed.levels()]
    deep = sum(level * example.mm_per_pixel >= DEEP_MM for level in levels)
    implants = any(posed.label.kind is Kind.IMPLANT for posed in example.structures)
    on_a_bitewing = example.scene == list(View).index(View.BITEWING)  # the rarest of all
    return 1 + 0.25 * min(deep, 4) + implants * (3 if on_a_bitewing else 0.7)
