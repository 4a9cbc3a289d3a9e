"""The convolutions that the networks are made of, and what passes between them.

Each takes its sum and its ReLU as part of itself, so that `int8` can swap it for one kernel.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Coded(NamedTuple):
    """Feature maps in bytes, each of which stands for `(byte - zero) * step`."""

    codes: Tensor
    step: float
    zero: int


Features = Tensor | Coded


def decoded(x: Features, dtype: torch.dtype) -> Tensor:
    """`dtype` applies to codes; floats stay as they are."""
    if not isinstance(x, Coded):
        return x
    values = x.codes.to(dtype)
    return (values.sub_(x.zero) if x.zero else values).mul_(x.step)


def as_bytes(x: Tensor) -> Tensor:
    """Rounded down. The direct cast takes over twice as long."""
    return x.int().byte()


def enlarged(x: Features) -> Features:
    if isinstance(x, Coded):
        return x._replace(codes=as_bytes(_doubled(x.codes.float().add_(0.5))))
    return _doubled(x)


def _doubled(x: Tensor) -> Tensor:
    # Autocast would do this in single precision, at twice the memory traffic.
    with torch.autocast(x.device.type, enabled=False):
        return functional.interpolate(x, scale_factor=2, mode="bilinear")


def pooled(x: Features) -> Features:
    if isinstance(x, Coded):
        # The plain kernel also works out where each maximum lay.
        codes = torch.ops.quantized.max_pool2d(x.codes, [3, 3], [2, 2], [1, 1], [1, 1], False)
        return x._replace(codes=codes)
    return functional.max_pool2d(x, 3, 2, 1)


class Entry(nn.Module):
    """Where floats enter convolutions, and take on their precision. They may be overwritten."""

    sample: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sample", torch.empty(0), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        # In training, autocast chooses the precision.
        return x if self.training else x.to(self.sample.dtype)


class Convolution(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, size: int = 3, stride: int = 1, *, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor, plus: Tensor | None = None, drop_chance: float = 0) -> Tensor:
        """`plus` may be overwritten."""
        y: Tensor = self.norm(self.conv(x))
        if plus is not None:
            y = dropped(y, drop_chance, self.training).add_(plus)
        return y.relu_() if self.relu else y

    def fold_norm(self) -> None:
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.conv, self.norm = nn.utils.fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class Projection(nn.Conv2d):
    """From channels to channels, cell by cell."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """`plus` may be overwritten."""
        y = super().forward(x)
        return y if plus is None else y.add_(plus)


class Head(Projection):
    """A network's answer, which is never coded."""


def dropped(branch: Tensor, chance: float, training: bool) -> Tensor:
    """Stochastic depth: leave a residual branch out for some pictures of the batch."""
    if not training:
        return branch
    keep = branch.new_ones((len(branch),) + (1,) * (branch.ndim - 1))
    return branch * functional.dropout(keep, chance)


class Merge(nn.Module):
    """One step up a feature pyramid."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = Projection(coarse, outputs), Projection(fine, outputs)
        self.blend = Convolution(outputs, outputs)

    def forward(self, coarse: Features, fine: Features) -> Features:
        return self.blend(self.fine(fine, enlarged(self.coarse(coarse))))  # type: ignore[no-any-return]
