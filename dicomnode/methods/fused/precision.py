"""A model's networks in the fastest arithmetic that a device has."""

import copy

import torch
from torch import nn

from dicomnode.methods.fused import int8
from dicomnode.methods.fused.layers import Convolution
from dicomnode.methods.fused.weights import Model


def fastest_float(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    # Emulated bfloat16 is slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Networks(nn.Module):
    """Copies that can only be run, no longer trained."""

    def __init__(self, model: Model, device: torch.device) -> None:
        super().__init__()
        self.first_look, self.close_up = copy.deepcopy((model.network, model.close_up))
        for module in list(self.eval().modules()):
            if isinstance(module, Convolution):
                module.fold_norm()
        dtype = fastest_float(device)
        self.precision = str(dtype).removeprefix("torch.")
        if model.spans and int8.runs_on(device):
            int8.quantise(self, model.spans)
            self.precision = "int8"
        self.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
