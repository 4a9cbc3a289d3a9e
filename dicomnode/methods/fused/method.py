"""Running the network on a device."""

import copy

import numpy as np
import torch
from torch import Tensor

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.methods.fused.canvas import Canvas, Floats, fit, mapped
from dicomnode.methods.fused.decoding import Patch, Sight, decode
from dicomnode.methods.fused.detection import Detection, detect
from dicomnode.methods.fused.encoder import Convolution
from dicomnode.methods.fused.frames import patch_to_canvas
from dicomnode.methods.fused.network import Survey, expected_points
from dicomnode.methods.fused.sites import Sighting
from dicomnode.methods.fused.weights import Model


def fastest_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    # Emulated bfloat16 is slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Fused:
    def __init__(self, model: Model, device: torch.device, weights_digest: str = "") -> None:
        precision = fastest_precision(device)
        hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
        self.device_name = f"{hardware} ({str(precision).removeprefix('torch.')})"
        self.algorithm = Algorithm("fused", weights_digest, model.notice)
        self._device, self._calibration = device, model.calibration
        self._network = copy.deepcopy(model.network).eval()
        for module in list(self._network.modules()):
            if isinstance(module, Convolution):
                module.fold_norm()
        self._network.to(device, precision, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def locate(self, radiograph: Radiograph) -> Anatomy:
        spacing = radiograph.spacing
        canvas = fit(radiograph.pixels, spacing.x_mm / spacing.y_mm if spacing else 1.0)
        return decode(self.see(canvas), self._calibration)

    @torch.inference_mode()
    def see(self, canvas: Canvas) -> Sight:
        survey = self._network.survey(torch.from_numpy(canvas.pixels)[None].to(self._device))
        detections = detect(_floats(survey.cores[0].sigmoid()), _floats(survey.frames[0]))
        return Sight(
            canvas,
            _floats(survey.scene[0].softmax(dim=0)),
            _floats(survey.regions[0]),
            self._look(survey, detections) if detections else [],
        )

    def _look(self, survey: Survey, detections: list[Detection]) -> list[Patch]:
        maps = patch_to_canvas(np.array([detection.frame for detection in detections]))
        look = self._network.look(survey, torch.from_numpy(maps)[None].float().to(self._device))
        points, spreads = map(_floats, expected_points(look.heatmaps))
        masks, presence = _floats(look.masks), _floats(look.present.sigmoid())
        upper, unassessable, tooth_type, mesial = map(_floats, look[3:])
        return [
            Patch(
                detection,
                masks[i],
                tuple(
                    Sighting(
                        mapped(points[i, side], maps[i]),
                        spreads[i, side, 1] * np.hypot(*maps[i, :, 1]),
                        presence[i, side],
                    )
                    for side in (slice(0, 4), slice(4, 8))
                ),
                upper[i].item(),
                unassessable[i].item(),
                tooth_type[i],
                mesial[i],
            )
            for i, detection in enumerate(detections)
        ]


def _floats(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy().astype(np.float64)
