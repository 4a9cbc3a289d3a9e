"""Convolutions in 8-bit integers, on the oneDNN kernels that torch carries for x86 processors."""

import platform
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from dicomnode.methods.fused.layers import (
    Coded,
    Convolution,
    Entry,
    Features,
    Head,
    Projection,
    as_bytes,
)

LARGEST_WEIGHT = 63
"""Without VNNI, two products of a byte and a weight must fit 16 bits."""


Span = tuple[float, float]
"""The least and the most that a layer gave on the training pictures."""


def runs_on(device: torch.device) -> bool:
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and x86 and hasattr(torch.ops.onednn, "qconv2d_pointwise")


def layers(networks: nn.Module) -> dict[str, Entry | Convolution | Projection]:
    """Those that need a span."""
    named = networks.named_modules()
    return {
        name: each for name, each in named if isinstance(each, Entry | Convolution | Projection)
    }


def quantise(networks: nn.Module, spans: Mapping[str, Span]) -> None:
    """In place; the norms must be folded."""
    for name, layer in layers(networks).items():
        span = spans[name]
        networks.set_submodule(
            name, _Coder(span) if isinstance(layer, Entry) else _Kernel(layer, span)
        )


def _step_and_zero(span: Span) -> tuple[float, int]:
    least, most = min(span[0], 0), max(span[1], 1e-6)
    step = (most - least) / 255
    return step, round(-least / step)


def _rounded(weight: Tensor) -> Tensor:
    """Each to a neighbouring whole number, such that every kernel keeps its sum.

    Adjacent cells hold much the same values, so errors that cancel within a kernel do little harm.
    """
    kernels = weight.flatten(2)
    below = kernels.floor()
    remainders = kernels - below
    ranks = remainders.argsort(descending=True, stable=True).argsort()
    raised = ranks < remainders.sum(dim=2, keepdim=True).round()
    return (below + raised).view(weight.shape).to(torch.int8).contiguous()


class _Coder(nn.Module):
    def __init__(self, span: Span) -> None:
        super().__init__()
        self._step, self._zero = _step_and_zero(span)

    def forward(self, x: Tensor) -> Coded:
        codes = x.float().mul_(1 / self._step).add_(self._zero + 0.5).clamp_(0, 255)
        return Coded(as_bytes(codes), self._step, self._zero)


class _Kernel(nn.Module):
    def __init__(self, layer: Convolution | Projection, span: Span) -> None:
        super().__init__()
        conv = layer.conv if isinstance(layer, Convolution) else layer
        assert conv.bias is not None
        weight, self._bias = conv.weight.detach(), conv.bias.detach()
        self._steps = weight.abs().amax(dim=(1, 2, 3)).clamp_min(1e-12) / LARGEST_WEIGHT
        self._codes = _rounded(weight / self._steps[:, None, None, None])
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._geometry = list(conv.stride), list(conv.padding), [1, 1], 1
        self._scale = (1.0, 0) if isinstance(layer, Head) else _step_and_zero(span)
        self._floats = torch.float32 if isinstance(layer, Head) else None
        self._activation = "relu" if isinstance(layer, Convolution) and layer.relu else "none"
        self._packed: Tensor | None = None

    def forward(self, x: Coded, plus: Coded | None = None, _: float = 0) -> Features:
        if self._packed is None:  # the best layout depends on the input's size
            self._packed = torch.ops.onednn.qconv_prepack(
                self._codes, self._steps, x.step, x.zero, *self._geometry, list(x.codes.shape)
            )
        operands = *x, self._packed, self._steps, self._zeros
        settings = self._bias, *self._geometry, *self._scale, self._floats
        kernel = torch.ops.onednn.qconv2d_pointwise
        if plus is None:
            y: Tensor = kernel.default(*operands, *settings, self._activation, [], "")
        else:
            summing = plus.step, plus.zero, "sum", None
            y = kernel.binary(*operands, plus.codes, *settings, *summing, self._activation, [], "")
        return y if self._floats else Coded(y, *self._scale)
