"""Starting the encoder from public checkpoints."""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from dicomnode.methods.fused.encoder import Encoder

RESNET, DINO = "timm/resnet34.a1_in1k", "facebook/dinov2-small"

_RESNET_NAMES = {
    r"^conv1": "stem.conv",
    r"^bn1": "stem.norm",
    r"^layer(\d)": lambda match: f"stages.{int(match[1]) - 1}",
    r"conv1": "first.conv",
    r"bn1": "first.norm",
    r"conv2": "second.conv",
    r"bn2": "second.norm",
    r"downsample\.0": "shortcut.conv",
    r"downsample\.1": "shortcut.norm",
}
_DINO_NAMES = {
    r"^encoder\.layer": "context.blocks",
    r"^embeddings\.patch_embeddings\.projection": "context.embed",
    r"attention\.output\.dense": "out",
    r"layer_(scale\d)\.lambda1": r"\1",
    r"mlp\.": "",
}


def fetch(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "model.safetensors"))


def start_pretrained(encoder: Encoder) -> None:
    state = renamed(load_file(fetch(RESNET)), _RESNET_NAMES)
    if encoder.tokens:
        state |= _dino(encoder.tokens)
    for name in {"stem.conv.weight", "context.embed.weight"} & state.keys():
        state[name] = state[name].sum(dim=1, keepdim=True)  # grey is the three colours alike
    encoder.load_state_dict(state, strict=False)


def renamed(state: dict[str, Tensor], names: dict) -> dict[str, Tensor]:  # type: ignore[type-arg]
    for pattern, replacement in names.items():
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    return state


def _dino(grid: tuple[int, int]) -> dict[str, Tensor]:
    state = renamed(load_file(fetch(DINO)), _DINO_NAMES)
    for name in [name for name in state if ".query." in name]:
        parts = [state[name.replace("query", part)] for part in ("query", "key", "value")]
        state[name.replace("attention.attention.query", "qkv")] = torch.cat(parts)
    positions = state["embeddings.position_embeddings"].float()
    square = positions[:, 1:].reshape(1, 37, 37, -1).permute(0, 3, 1, 2)
    fitted = functional.interpolate(square, grid, mode="bicubic", antialias=True)
    state["context.position"] = fitted.flatten(2).transpose(1, 2)
    state["context.summary"] = state["embeddings.cls_token"] + positions[:, :1]
    return state
