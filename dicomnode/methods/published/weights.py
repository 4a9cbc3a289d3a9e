"""A part's weights file: safetensors, so that loading one runs no code."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from dicomnode.errors import ModelError


def save_weights(network: torch.nn.Module, path: Path) -> None:
    # Vectors stay whole: they weigh nothing, and a variance can leave half precision's range.
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(save(tensors))
    unfinished.replace(path)


def loaded[Network: torch.nn.Module](network: Network, path: Path, device: torch.device) -> Network:
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise ModelError(f"{path} holds no weights from `dicomnode train`: {error}") from error
    return network.to(device).eval().requires_grad_(False)
