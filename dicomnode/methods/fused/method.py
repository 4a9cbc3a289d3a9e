"""Running the networks on a device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.methods.fused.canvas import Canvas, Floats, Grey, fit
from dicomnode.methods.fused.closeup import CloseUp, finished, oversampled, window_map
from dicomnode.methods.fused.decoding import Patch, Sight, decode
from dicomnode.methods.fused.detection import Detection, detect
from dicomnode.methods.fused.frames import patch_to_canvas
from dicomnode.methods.fused.network import APEX, Survey
from dicomnode.methods.fused.precision import Networks
from dicomnode.methods.fused.sampling import expected_points
from dicomnode.methods.fused.sites import Sighting
from dicomnode.methods.fused.weights import Model

GPU_BATCH_SIZE = 16


def hardware_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


class Fused:
    def __init__(self, model: Model, device: torch.device, weights_digest: str = "") -> None:
        self.networks = Networks(model, device)
        self.device_name = f"{hardware_name(device)} ({self.networks.precision})"
        self.algorithm = Algorithm("fused", weights_digest, model.notice)
        self.batch_size = GPU_BATCH_SIZE if device.type == "cuda" else 1
        self._device, self._calibration = device, model.calibration
        self._network, self._close_up = self.networks.first_look, self.networks.close_up

    def locate(self, radiograph: Radiograph) -> Anatomy:
        return self.locate_all([radiograph])[0]

    def locate_all(self, radiographs: Sequence[Radiograph]) -> list[Anatomy]:
        canvases = [
            fit(each.pixels, each.spacing.x_mm / each.spacing.y_mm if each.spacing else 1.0)
            for each in radiographs
        ]
        return [decode(sight, self._calibration) for sight in self.see(canvases)]

    @torch.inference_mode()
    def see(self, canvases: Sequence[Canvas]) -> list[Sight]:
        survey = self._network.survey(self._stacked([canvas.pixels for canvas in canvases]))
        detections = list(map(detect, _floats(survey.cores.sigmoid()), _floats(survey.frames)))
        scenes, regions = _floats(survey.scene.softmax(dim=1)), _floats(survey.regions)
        sights = list(map(Sight, canvases, scenes, regions, self._look(survey, detections)))
        if self._close_up:
            self._look_closer(self._close_up, sights)
        return sights

    def _look(self, survey: Survey, detections: list[list[Detection]]) -> list[list[Patch]]:
        most = max(map(len, detections))
        if not most:
            return [[] for _ in detections]
        frames = np.zeros((len(detections), most, 6))
        for row, found in zip(frames, detections, strict=True):
            row[: len(found)] = np.reshape([each.frame for each in found], (-1, 6))
        maps = patch_to_canvas(frames)
        look = self._network.look(survey, torch.from_numpy(maps).float().to(self._device))
        points, spreads = _placed(look.heatmaps, maps.reshape(-1, 2, 3))
        masks, presence = _floats(look.masks), _floats(look.present.sigmoid())
        upper, unassessable, tooth_type, mesial = map(_floats, look[3:])

        def patch(i: int, detection: Detection) -> Patch:
            sides = (slice(0, 4), slice(4, 8))
            sightings = [Sighting(points[i, s], spreads[i, s], presence[i, s]) for s in sides]
            traits = upper[i].item(), unassessable[i].item(), tooth_type[i], mesial[i]
            return Patch(detection, masks[i], sightings, *traits)

        return [
            [patch(i, detection) for i, detection in enumerate(found, number * most)]
            for number, found in enumerate(detections)
        ]

    def _look_closer(self, close_up: CloseUp, sights: list[Sight]) -> None:
        """Refines every sighting that gives a level."""
        sites, maps, windows = [], [], []
        for sight in sights:
            for patch in sight.patches:
                for side, sighting in enumerate(patch.sightings):
                    if sighting.gives_a_level():
                        middle = sighting.points[:APEX].mean(axis=0)
                        sites.append((patch.sightings, side))
                        maps.append(window_map(middle, patch.detection.frame[2:4], side))
                        windows.append(finished(oversampled(sight.canvas.pixels, maps[-1])))
        if not sites:
            return
        detail = close_up(self._stacked(windows))
        points, spreads = _placed(detail.heatmaps, np.array(maps))
        defects = _floats(detail.defect.sigmoid())
        for i, (sightings, side) in enumerate(sites):
            sightings[side] = sightings[side].refined(points[i], spreads[i], defects[i])

    def _stacked(self, pictures: list[Grey]) -> Tensor:
        return torch.from_numpy(np.stack(pictures)).to(self._device)


def _placed(heatmaps: Tensor, maps: Floats) -> tuple[Floats, Floats]:
    """Each heatmap's point on the canvas, and its standard deviation along the tooth."""
    points, spreads = map(_floats, expected_points(heatmaps))
    on_canvas = points @ maps[..., :2].swapaxes(1, 2) + maps[:, None, :, 2]
    return on_canvas, spreads[..., 1] * np.linalg.norm(maps[:, None, :, 1], axis=2)


def _floats(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy().astype(np.float64)
