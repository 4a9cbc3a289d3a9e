"""Finding a method's weights and putting it on a device."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from dicomnode.errors import ModelError
from dicomnode.methods.method import Method

if TYPE_CHECKING:
    import torch

METHODS = ("fused",)

_PACKAGE = Path(__file__).parents[1]
_SHIPPED = (_PACKAGE / "models", _PACKAGE.parent / "models")  # in the wheel; in a checkout


def find_weights(name: str, models_dir: Path | None = None) -> Path:
    """The file in `models_dir` wins over the shipped one."""
    if name not in METHODS:
        raise ModelError(f"there is no method {name!r}; choose from: {', '.join(METHODS)}")
    if models_dir and not models_dir.is_dir():
        raise ModelError(f"models_dir: {models_dir} is not a folder; create it or drop the setting")
    for folder in filter(None, (models_dir, *_SHIPPED)):
        if (path := folder / f"{name}.safetensors").is_file():
            return path
    raise ModelError(f"{name}.safetensors is missing; reinstall dicomnode or set models_dir")


def named_weights(model: str, models_dir: Path | None) -> Path:
    """The weights that a user means by a method's name, a file or a folder of weights."""
    if model in METHODS:
        return find_weights(model, models_dir)
    path = Path(model) / "fused.safetensors" if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise ModelError(f"{path} is neither a weights file nor a method ({', '.join(METHODS)})")
    return path


def choose_device(device: str) -> "torch.device":
    import torch

    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if device == "cuda":
        raise ModelError('torch finds no GPU; install a CUDA build of torch or use device "auto"')
    return torch.device("cpu")


def load_method(
    name: str = "fused",
    *,
    models_dir: Path | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Method:
    path = find_weights(name, models_dir)

    import cv2
    import torch

    from dicomnode.methods.fused.method import Fused
    from dicomnode.methods.fused.weights import load_model

    if threads:
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return Fused(load_model(path), choose_device(device), digest)
