"""Starting the encoder from an ImageNet checkpoint."""

import re
from collections.abc import Callable

from safetensors.torch import load_file

from dicomnode.errors import ModelError
from dicomnode.methods.fused.encoder import Encoder

RESNET = "timm/resnet34.a1_in1k"

_OUR_NAMES: dict[str, str | Callable[[re.Match[str]], str]] = {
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


def start_pretrained(encoder: Encoder) -> None:
    from huggingface_hub import hf_hub_download

    try:
        state = load_file(hf_hub_download(RESNET, "model.safetensors"))
    except OSError as error:
        raise ModelError(f"cannot download {RESNET}, but --from needs none: {error}") from error
    for pattern, replacement in _OUR_NAMES.items():
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    # Grey is the three colours alike.
    state["stem.conv.weight"] = state["stem.conv.weight"].sum(dim=1, keepdim=True)
    encoder.load_state_dict(state, strict=False)
