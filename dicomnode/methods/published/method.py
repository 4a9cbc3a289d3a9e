"""What the four methods share: each starts from the detector's boxes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.analysis.terms import View
from dicomnode.methods.fused.method import hardware_name
from dicomnode.methods.published.detector import Detector, Thing
from dicomnode.methods.published.enhancing import median_clahe, untreated
from dicomnode.methods.published.parts import Part
from dicomnode.methods.published.upright import Upright, opposed, stand_upright

DETECTOR_TREATMENTS = {Part.DETECTOR: untreated, Part.CLAHE_DETECTOR: median_clahe}


class Published(ABC):
    def __init__(self, algorithm: Algorithm, files: Mapping[Part, Path], device: torch.device):
        self.algorithm, self._device = algorithm, device
        self.device_name = hardware_name(device)
        (part,) = files.keys() & DETECTOR_TREATMENTS.keys()
        self._detector = Detector(files[part], DETECTOR_TREATMENTS[part], device)
        self._load(files)

    def _load(self, files: Mapping[Part, Path]) -> None:  # noqa: B027
        """The networks beside the detector."""

    @abstractmethod
    def _anatomy(self, picture: Upright) -> Anatomy: ...

    @torch.inference_mode()
    def locate(self, radiograph: Radiograph) -> Anatomy:
        picture = stand_upright(radiograph.pixels, self._detector)
        bites = opposed(picture.boxes(Thing.TOOTH))
        both_arches = min(bites.count(True), bites.count(False)) >= 2
        return replace(self._anatomy(picture), view=View.BITEWING if both_arches else None)
