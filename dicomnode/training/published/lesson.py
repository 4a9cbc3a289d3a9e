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
        self._limits = np.cumsum(weights or [1.0] * len(samples))

    def __getitem__(self, number: int) -> Sample:
        draw = np.random.default_rng(number).random() * self._limits[-1]
        return self.samples[int(self._limits.searchsorted(draw))]
