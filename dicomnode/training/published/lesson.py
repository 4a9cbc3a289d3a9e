"""What one network learns from. Its losses vary the samples, a whole batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from dicomnode.errors import LabelError
from dicomnode.training.trainer import Losses

Sample = dict[str, Any]
"""Arrays, of one shape under each name."""


class Lesson(Dataset[Sample]):
    """An endless stream of the samples, each drawn as often as its weight says."""

    def __init__(
        self,
        network: torch.nn.Module,
        samples: Sequence[Sample],
        losses: Losses,
        weights: Sequence[float] | None = None,
    ) -> None:
        if not samples:
            raise LabelError("the labels hold nothing that this method can learn from")
        self.network, self.samples, self.losses = network, samples, losses
        shares = np.array(weights or [1.0] * len(samples))
        self._chances = shares / shares.sum()

    def __getitem__(self, number: int) -> Sample:
        rng = np.random.default_rng(number)
        return self.samples[rng.choice(len(self.samples), p=self._chances)]
