"""Finding a method's weights and putting it on a device."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.terms import Pipeline
from dicomnode.errors import ModelError
from dicomnode.memory import keep_freed_memory
from dicomnode.methods.method import Method
from dicomnode.methods.per_pipeline import PerPipeline
from dicomnode.methods.published.parts import PARTS, Part, require_libraries

if TYPE_CHECKING:
    import torch

METHODS = ("fused", *PARTS)

_PACKAGE = Path(__file__).parents[1]
_SHIPPED = (_PACKAGE / "models", _PACKAGE.parent / "models")  # in the wheel; in a checkout


def _find(file: str, models_dir: Path | None) -> Path | None:
    """The file in `models_dir` wins over the shipped one."""
    if models_dir and not models_dir.is_dir():
        raise ModelError(f"models_dir: {models_dir} is not a folder; create it or drop the setting")
    paths = (folder / file for folder in filter(None, (models_dir, *_SHIPPED)))
    return next((path for path in paths if path.is_file()), None)


def check_name(name: str) -> None:
    if name not in METHODS:
        raise ModelError(f"there is no method {name!r}; choose from: {', '.join(METHODS)}")


def find_weights(name: str, models_dir: Path | None = None) -> Path:
    if path := _find(f"{name}.safetensors", models_dir):
        return path
    raise ModelError(f"{name}.safetensors is missing; reinstall dicomnode or set models_dir")


def find_parts(name: str, models_dir: Path | None = None) -> dict[Part, Path]:
    """A published method's weights, which are in a checkout but not in the wheel."""
    files = {}
    for part in PARTS[name]:
        if not (path := _find(part.file_name, models_dir)):
            raise ModelError(
                f"{name} needs {part.file_name}; in the checkout, run:"
                f' export DICOMNODE_MODELS_DIR="$PWD/models" (or train it: dicomnode train'
                f" --method {name} LABELS)"
            )
        files[part] = path
    return files


def named_weights(model: str, models_dir: Path | None) -> Path:
    """The weights that a user means by a method's name, a file or a folder of weights."""
    if model == "fused":
        return find_weights(model, models_dir)
    path = Path(model) / "fused.safetensors" if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise ModelError(f"{path} is neither a weights file nor a method (fused)")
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
    per_pipeline: Mapping[Pipeline, str] | None = None,
) -> Method:
    others = {pipeline: other for pipeline, other in (per_pipeline or {}).items() if other != name}
    # Every choice is checked before the first is loaded, which takes seconds.
    loaders = {each: _loader(each, models_dir) for each in (name, *others.values())}

    import cv2
    import torch

    keep_freed_memory()
    if threads:
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
    methods = {each: load(choose_device(device)) for each, load in loaders.items()}
    if not others:
        return methods[name]
    return PerPipeline(methods[name], {pipeline: methods[o] for pipeline, o in others.items()})


def _loader(name: str, models_dir: Path | None) -> Callable[["torch.device"], Method]:
    check_name(name)
    if name == "fused":
        return partial(_load_fused, find_weights(name, models_dir))
    require_libraries(name)
    return partial(_load_published, name, find_parts(name, models_dir))


def _digest(*paths: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _load_fused(path: Path, device: "torch.device") -> Method:
    from dicomnode.methods.fused.method import Fused
    from dicomnode.methods.fused.weights import load_model

    return Fused(load_model(path), device, _digest(path))


def _load_published(name: str, files: dict[Part, Path], device: "torch.device") -> Method:
    from dicomnode.methods.fused.weights import NOTICE
    from dicomnode.methods.published.classes import CLASSES

    return CLASSES[name](Algorithm(name, _digest(*files.values()), NOTICE), files, device)
