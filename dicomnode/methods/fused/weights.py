"""The weights file: safetensors in half precision, with all that is needed to use them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from dicomnode.errors import ModelError
from dicomnode.methods.fused.encoder import Shape
from dicomnode.methods.fused.network import Network

FORMAT = 1
NOTICE = "AI, unreviewed, research use"


@dataclass(frozen=True)
class Model:
    network: Network
    calibration: tuple[float, ...] = (5.0, -1.5, -1.5, 0.0)
    """Logistic coefficients from a site's doubts to its confidence; training fits them."""
    notice: str = NOTICE


def save_model(model: Model, path: Path) -> None:
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in model.network.state_dict().items()
    }
    about = {
        "format": FORMAT,
        "shape": asdict(model.network.shape),
        "calibration": model.calibration,
        "notice": model.notice,
    }
    path.write_bytes(save(tensors, {"dicomnode": json.dumps(about)}))


def load_model(path: Path) -> Model:
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["dicomnode"])
        if about["format"] > FORMAT:
            raise ModelError(f"{path} comes from a newer dicomnode; upgrade to use it")
        network = Network(Shape(**about["shape"]))
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path} holds no weights from `dicomnode train`: {error}") from error
    return Model(network.eval(), tuple(about["calibration"]), about["notice"])
