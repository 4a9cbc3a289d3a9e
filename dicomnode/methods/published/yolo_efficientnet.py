"""`yolo-efficientnet`: the class of the defect in each interdental region, and no angle."""

from collections.abc import Mapping
from pathlib import Path

import torch

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.terms import DefectClass, Kind, Side
from dicomnode.methods.fused.canvas import Floats
from dicomnode.methods.published.crops import as_batch, cropped
from dicomnode.methods.published.detector import Thing
from dicomnode.methods.published.enhancing import edge_chain
from dicomnode.methods.published.method import Published
from dicomnode.methods.published.networks import REGION_SIZE, Verdict, angle_network
from dicomnode.methods.published.parts import Part
from dicomnode.methods.published.upright import Upright, opposed, shared_span
from dicomnode.methods.published.weights import loaded

_CLASSES = {Verdict.NARROW: DefectClass.NARROW, Verdict.WIDE: DefectClass.WIDE}


class YoloEfficientNet(Published):
    def _load(self, files: Mapping[Part, Path]) -> None:
        self._classifier = loaded(angle_network(), files[Part.ANGLE_CLASSIFIER], self._device)

    def _anatomy(self, picture: Upright) -> Anatomy:
        teeth, regions = picture.boxes(Thing.TOOTH), picture.boxes(Thing.INTERDENTAL)
        sites: list[dict[Side, Landmarks]] = [{} for _ in teeth]
        for region, verdict in zip(regions, self._verdicts(picture, regions), strict=True):
            # The class is the gap's; the method cannot tell which of its two teeth has the defect.
            for side, edge in ((Side.RIGHT, region[0]), (Side.LEFT, region[2])):
                if (index := _tooth_at(edge, region, teeth)) is not None:
                    site = Landmarks(side, classed=True, defect_class=_CLASSES.get(verdict))
                    sites[index].setdefault(side, site)
        arches = (None if up is None else picture.arch(up) for up in opposed(teeth))
        return Anatomy(
            structures=tuple(
                Structure(Kind.TOOTH, picture.box(box), arch=arch, sites=tuple(own.values()))
                for box, arch, own in zip(teeth, arches, sites, strict=True)
            )
        )

    def _verdicts(self, picture: Upright, regions: list[Floats]) -> list[Verdict]:
        if not regions:
            return []
        crops = [edge_chain(cropped(picture.pixels, region, REGION_SIZE)) for region in regions]
        logits: torch.Tensor = self._classifier(as_batch(crops, self._device))
        return [Verdict(index) for index in logits.argmax(dim=1).tolist()]


def _tooth_at(x: float, region: Floats, teeth: list[Floats]) -> int | None:
    """Of the teeth in the region's row that reach `x`, the one whose middle is nearest to it."""
    near = [
        (abs((box[0] + box[2]) / 2 - x), index)
        for index, box in enumerate(teeth)
        if box[0] - 4 <= x <= box[2] + 4 and shared_span(box, region)[1] > 0.5
    ]
    return min(near)[1] if near else None
