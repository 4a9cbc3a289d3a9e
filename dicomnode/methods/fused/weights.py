"""The weights file: safetensors in half precision, with all that is needed to use them."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from dicomnode.errors import ModelError
from dicomnode.methods.fused.closeup import CloseUp
from dicomnode.methods.fused.encoder import Shape
from dicomnode.methods.fused.int8 import Span
from dicomnode.methods.fused.network import Network

FORMAT = 3
"""Format 1 had no close-up, and so no last term in its calibration. Formats 1 and 2 had no spans,
and other names for some layers."""
NOTICE = "AI, unreviewed, research use"
_CLOSE_UP = "close_up."
_RENAMED_IN_3 = {
    r"gather\.0\.0\.": "narrow.",
    r"gather\.2\.": "gather.",
    r"(blend|detect\.0|down\.\d\.\d)\.0\.": r"\1.",
}


@dataclass(frozen=True)
class Model:
    network: Network
    close_up: CloseUp | None = None
    calibration: tuple[float, ...] = (5.0, -1.5, -1.5, 0.0, 0.0)
    """Logistic coefficients from a site's doubts to its confidence; training fits them."""
    notice: str = NOTICE
    spans: Mapping[str, Span] = field(default_factory=dict)
    """By layer. Without them the networks cannot run in 8 bits."""


def save_model(model: Model, path: Path) -> None:
    state = model.network.state_dict()
    if model.close_up:
        state |= model.close_up.state_dict(prefix=_CLOSE_UP)
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in state.items()
    }
    about = {
        "format": FORMAT,
        "shape": asdict(model.network.shape),
        "calibration": model.calibration,
        "notice": model.notice,
        "spans": model.spans,
    }
    path.write_bytes(save(tensors, {"dicomnode": json.dumps(about)}))


def load_model(path: Path) -> Model:
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["dicomnode"])
        if about["format"] > FORMAT:
            raise ModelError(f"{path} comes from a newer dicomnode; upgrade to use it")
        state = load_file(path)
        if about["format"] < 3:
            state = with_todays_names(state)
        network = Network(Shape(**about["shape"])).eval()
        close_up = CloseUp().eval() if any(n.startswith(_CLOSE_UP) for n in state) else None
        if close_up:
            close_up.load_state_dict({n: state.pop(_CLOSE_UP + n) for n in close_up.state_dict()})
        network.load_state_dict(state)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path} holds no weights from `dicomnode train`: {error}") from error
    calibration = about["calibration"] + ([0.0] if about["format"] == 1 else [])
    spans = {name: tuple(ends) for name, ends in about.get("spans", {}).items()}
    return Model(network, close_up, tuple(calibration), about["notice"], spans)


def with_todays_names(state: dict[str, Tensor]) -> dict[str, Tensor]:
    for pattern, replacement in _RENAMED_IN_3.items():
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    return state
