"""Starting a network from an ImageNet checkpoint."""

import re
from collections.abc import Callable, Mapping

from safetensors.torch import load_file
from torch import Tensor

from dicomnode.errors import ModelError
from dicomnode.methods.fused.encoder import Encoder

RESNET = "timm/resnet34.a1_in1k"

Renames = Mapping[str, str | Callable[[re.Match[str]], str]]

_OUR_NAMES: Renames = {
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


def grey_checkpoint(model: str, renames: Renames, stem: str) -> dict[str, Tensor]:
    """The public weights under new names, with the first convolution, `stem`, on one channel."""
    from huggingface_hub import hf_hub_download

    try:
        state = load_file(hf_hub_download(model, "model.safetensors"))
    except OSError as error:
        raise ModelError(f"cannot download {model}, which training starts from: {error}") from error
    for pattern, replacement in renames.items():
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    return state | {stem: state[stem].sum(dim=1, keepdim=True)}  # grey is the three colours alike


def start_pretrained(encoder: Encoder) -> None:
    encoder.load_state_dict(grey_checkpoint(RESNET, _OUR_NAMES, "stem.conv.weight"), strict=False)
