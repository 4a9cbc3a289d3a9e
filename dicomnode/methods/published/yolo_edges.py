"""`yolo-edges`: marginal bone loss at implants, from edges and grey values along each screw."""

import cv2
import numpy as np

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.terms import Kind, Side
from dicomnode.methods.fused.canvas import Floats, Grey
from dicomnode.methods.published.crops import cropped, enlarged, from_crop, to_crop
from dicomnode.methods.published.detector import Thing
from dicomnode.methods.published.flanks import fit_flanks, walk_flank
from dicomnode.methods.published.method import Published
from dicomnode.methods.published.upright import Upright, shared_span

LEAST_CROWN_SHARE = 0.3
_SCREW_ROWS = 240
"""Every screw is brought to this length, so that one set of distances in pixels fits all."""
_MARGIN = 30


class YoloEdges(Published):
    def _anatomy(self, picture: Upright) -> Anatomy:
        return Anatomy(structures=tuple(implant(picture, b) for b in picture.boxes(Thing.SCREW)))


def implant(picture: Upright, screw: Floats) -> Structure:
    on_top = crown_on_top(picture.pixels, screw, picture.boxes(Thing.CROWN))
    scale = _SCREW_ROWS / (screw[3] - screw[1])
    size = round((screw[2] - screw[0]) * scale) + 2 * _MARGIN, _SCREW_ROWS + 2 * _MARGIN
    window = screw + np.array([-1, -1, 1, 1]) * _MARGIN / scale
    window = window if on_top else window[[0, 3, 2, 1]]
    pixels = cropped(picture.pixels, window, size, cv2.BORDER_REPLICATE)
    box = np.sort(to_crop(screw.reshape(2, 2), window, size), axis=0).ravel()
    sites = []
    for side, outward, flank in zip(
        Side, (-1, 1), fit_flanks(pixels, enlarged(box, 1.1)), strict=True
    ):
        if flank is not None:
            walk = walk_flank(pixels, flank, box[3], box[1], outward)
            crown, tip = (from_crop(point, window, size) for point in (walk.crown, walk.tip))
            bone = None if walk.bone is None else picture.point(from_crop(walk.bone, window, size))
            apex = picture.point(tip) if picture.shows(tip) else None
            sites.append(Landmarks(side, picture.point(crown), bone, apex))
    arch = picture.arch(on_top)
    return Structure(Kind.IMPLANT, picture.box(screw), arch=arch, sites=tuple(sites))


def crown_on_top(pixels: Grey, screw: Floats, crowns: list[Floats]) -> bool:
    middle = (screw[1] + screw[3]) / 2
    # The screw's box, extended toward a crown, covers the same share of it as of its columns.
    own = [
        (crown[1] + crown[3]) / 2 - middle
        for crown in crowns
        if min(crown[2], screw[2]) - max(crown[0], screw[0])
        > LEAST_CROWN_SHARE * (crown[2] - crown[0])
        or shared_span(crown, screw)[0] > 0.8  # a bridge is many screws wide
    ]
    if own:
        return bool(min(own, key=abs) < 0)
    # Without a crown, the end that stands in the mouth has the darker surroundings.
    left, top, right, bottom = enlarged(screw, (1.8, 1.5)).clip(0).astype(int)
    around = pixels[top:bottom, left:right]
    quarter = max(len(around) // 4, 1)
    return bool(np.percentile(around[:quarter], 30) < np.percentile(around[-quarter:], 30))
