"""`keypoint-cnn`: six landmarks regressed from a small crop of each tooth."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.terms import Kind, Side
from dicomnode.methods.fused.canvas import Floats
from dicomnode.methods.published.crops import TOOTH_MARGIN, as_batch, cropped, enlarged, from_crop
from dicomnode.methods.published.detector import Thing
from dicomnode.methods.published.method import Published
from dicomnode.methods.published.networks import TOOTH_SIZE, Regressor
from dicomnode.methods.published.parts import Part
from dicomnode.methods.published.upright import Upright
from dicomnode.methods.published.weights import loaded


class KeypointCnn(Published):
    def _load(self, files: Mapping[Part, Path]) -> None:
        self._regressor = loaded(Regressor(), files[Part.REGRESSOR], self._device)

    def _anatomy(self, picture: Upright) -> Anatomy:
        boxes = picture.boxes(Thing.TOOTH)
        return Anatomy(structures=tuple(self._structure(picture, box) for box in boxes))

    def _structure(self, picture: Upright, box: Floats) -> Structure:
        window = enlarged(box, TOOTH_MARGIN)
        crop = as_batch([cropped(picture.pixels, window, TOOTH_SIZE)], self._device)
        found, logits = (answer[0].cpu().numpy() for answer in self._regressor(crop))
        points = from_crop(found + 1, window, (2, 2))
        sites = []
        for side, own, seen in zip(Side, points, logits > 0, strict=True):
            reference, bone, apex = (
                picture.point(point) if shown else None
                for point, shown in zip(own, seen, strict=True)
            )
            sites.append(Landmarks(side, reference, bone, apex))
        neck, _, tip = np.mean(points[..., 1], axis=0)
        arch = picture.arch(bool(neck < tip))
        return Structure(Kind.TOOTH, picture.box(box), arch=arch, sites=tuple(sites))
