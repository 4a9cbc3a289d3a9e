"""Which networks each published method is made of, and which library each needs."""

from enum import StrEnum
from importlib.util import find_spec

from dicomnode.errors import ModelError


class Part(StrEnum):
    """One network with its own weights file."""

    DETECTOR = "yolo-plain"
    CLAHE_DETECTOR = "yolo-clahe"
    TOOTH_FILTER = "yolo-tooth-filter"
    SEGMENTER = "mask-rcnn"
    REGRESSOR = "keypoint-regressor"
    ANGLE_CLASSIFIER = "efficientnet-angle"

    @property
    def file_name(self) -> str:
        return f"{self}.safetensors"


PARTS = {
    "yolo-maskrcnn": (Part.CLAHE_DETECTOR, Part.TOOTH_FILTER, Part.SEGMENTER),
    "keypoint-cnn": (Part.CLAHE_DETECTOR, Part.REGRESSOR),
    "yolo-efficientnet": (Part.DETECTOR, Part.ANGLE_CLASSIFIER),
    "yolo-edges": (Part.DETECTOR,),
}

_EXTRA = 'pip install ".[published]"'
_CONDA = "micromamba create -y -f environment.yml && micromamba activate dicomnode"


def require_libraries(method: str) -> None:
    needs = [
        ("detectron2", _CONDA, Part.SEGMENTER in PARTS[method]),
        ("ultralytics", _EXTRA, True),
        ("timm", _EXTRA, Part.ANGLE_CLASSIFIER in PARTS[method]),
    ]
    for library, command, needed in needs:
        if needed and not find_spec(library):
            raise ModelError(f"{method} needs {library}; in the checkout, run: {command}")
