"""`yolo-maskrcnn`: CEJ and crest from tooth, crown and bone masks."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.terms import Kind, Point, Polygon, Side
from dicomnode.methods.fused.canvas import Floats, Grey
from dicomnode.methods.published import overlaying
from dicomnode.methods.published.crops import TOOTH_MARGIN, as_batch, cropped, enlarged, from_crop
from dicomnode.methods.published.detector import Thing
from dicomnode.methods.published.enhancing import median_clahe
from dicomnode.methods.published.method import Published
from dicomnode.methods.published.networks import TOOTH_SIZE
from dicomnode.methods.published.overlaying import Mask
from dicomnode.methods.published.parts import Part
from dicomnode.methods.published.segmenter import CROP_SIZE, Tissue, mask_network
from dicomnode.methods.published.upright import BORDER, Upright
from dicomnode.methods.published.weights import loaded
from dicomnode.methods.published.yolo import classification_network

APEX_BORDER = 0.03
"""The mask of a root that the picture cuts off ends short of the edge."""


class YoloMaskRcnn(Published):
    def _load(self, files: Mapping[Part, Path]) -> None:
        self._filter = loaded(classification_network(2), files[Part.TOOTH_FILTER], self._device)
        self._segmenter = loaded(mask_network(), files[Part.SEGMENTER], self._device)

    def _anatomy(self, picture: Upright) -> Anatomy:
        pixels, structures, bone = median_clahe(picture.pixels), [], []
        for box in picture.boxes(Thing.TOOTH):
            window = enlarged(box, TOOTH_MARGIN)
            masks = self._masks(pixels, window) if self._assessable(pixels, window) else None
            if masks and masks[Tissue.TOOTH].any():
                structures.append(_structure(picture, box, window, *masks))
                bone.append(_outline(picture, window, masks[Tissue.BONE]))
            else:
                structures.append(Structure(Kind.TOOTH, picture.box(box)))
        return Anatomy(structures=tuple(structures), bone=tuple(filter(None, bone)))

    def _assessable(self, pixels: Grey, window: Floats) -> bool:
        chances, _ = self._filter(as_batch([cropped(pixels, window, TOOTH_SIZE)], self._device))
        return bool(chances.argmax())

    def _masks(self, pixels: Grey, window: Floats) -> list[Mask]:
        """The largest tooth, and the surest crown and bone; empty where there is none."""
        (crop,) = as_batch([cropped(pixels, window, CROP_SIZE)], self._device)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "torch.meshgrid")
            found = self._segmenter([{"image": crop}])[0]["instances"].to("cpu")
        masks = []
        for tissue in Tissue:
            candidates = list(found.pred_masks[found.pred_classes == tissue].numpy())
            if tissue is Tissue.TOOTH:
                candidates.sort(key=lambda mask: -mask.sum())
            masks.append(candidates[0] if candidates else np.zeros(CROP_SIZE[::-1], bool))
        masks[Tissue.TOOTH] = overlaying.largest_blob(masks[Tissue.TOOTH])
        return masks


def _outline(picture: Upright, window: Floats, mask: Mask) -> Polygon | None:
    points = overlaying.outline(mask)
    return None if points is None else picture.polygon(from_crop(points, window, CROP_SIZE))


def _structure(
    picture: Upright, box: Floats, window: Floats, tooth: Mask, crown: Mask, bone: Mask
) -> Structure:
    outline, crown_outline = (_outline(picture, window, mask) for mask in (tooth, crown & tooth))
    if not crown_outline:
        return Structure(Kind.TOOTH, picture.box(box), outline)
    crown_on_top = bool(crown.nonzero()[0].mean() < tooth.nonzero()[0].mean())
    if not crown_on_top:
        tooth, crown, bone, window = tooth[::-1], crown[::-1], bone[::-1], window[[0, 3, 2, 1]]

    def placed(point: Floats | None, border: float = BORDER) -> Point | None:
        if point is None or not picture.shows(point := from_crop(point, window, CROP_SIZE), border):
            return None
        return picture.point(point)

    sites = tuple(
        Landmarks(
            side,
            placed(overlaying.junction(tooth, crown, right)),
            placed(overlaying.bone_point(tooth, bone, right)),
            placed(overlaying.apex(tooth, right), APEX_BORDER),
        )
        for side, right in ((Side.LEFT, False), (Side.RIGHT, True))
    )
    arch = picture.arch(crown_on_top)
    return Structure(Kind.TOOTH, picture.box(box), outline, crown_outline, arch, sites=sites)
