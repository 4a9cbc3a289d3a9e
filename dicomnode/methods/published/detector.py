"""One YOLOv8 finds all that the four methods look for."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import batched_nms, box_convert

from dicomnode.methods.fused.canvas import Floats, Grey, scaled_to
from dicomnode.methods.published.crops import as_batch
from dicomnode.methods.published.enhancing import Treatment
from dicomnode.methods.published.weights import loaded
from dicomnode.methods.published.yolo import detection_network

SIDE = 320
LEAST_SCORE = 0.5
_STRIDE = 32
_SAME_OVERLAP = 0.5


class Thing(IntEnum):
    TOOTH = 0
    INTERDENTAL = 1
    SCREW = 2
    CROWN = 3
    """An implant's."""


@dataclass(frozen=True, eq=False)
class Detection:
    thing: Thing
    box: Floats
    score: float


class Detector:
    def __init__(self, path: Path, treat: Treatment, device: torch.device) -> None:
        network: Any = loaded(detection_network(len(Thing)), path, device)
        self._network = network.fuse(verbose=False)
        self._treat, self._device = treat, device

    def detect(self, pixels: Grey, least_score: float = LEAST_SCORE) -> list[Detection]:
        """The surest first."""
        small = self._treat(scaled_to(pixels, SIDE))
        padded = np.pad(small, [(0, -side % _STRIDE) for side in small.shape])
        cells = self._network(as_batch([padded], self._device))[0][0].T.cpu()
        scores, things = cells[:, 4:].max(dim=1)
        sure = scores > least_score
        boxes = box_convert(cells[sure, :4], "cxcywh", "xyxy")
        scores, things = scores[sure], things[sure]
        extent = np.tile(pixels.shape[::-1], 2)
        stored = np.clip(boxes.numpy() / np.tile(small.shape[::-1], 2), 0, 1) * extent
        return [
            Detection(Thing(int(things[i])), stored[i], float(scores[i]))
            for i in batched_nms(boxes, scores, things, _SAME_OVERLAP).tolist()
            if min(stored[i, 2:] - stored[i, :2]) >= 2
        ]
