"""A method's answer made fit to report: plain numbers, rounded, and inside the picture."""

import math
from dataclasses import replace

import numpy as np

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.terms import Point, Polygon


def tidy(anatomy: Anatomy, shape: tuple[int, ...]) -> Anatomy:
    """Points are rounded before they are measured, so that the numbers follow from them."""
    rows, columns = shape

    def clip(*points: Point) -> Polygon:
        inside = np.clip(np.array(points, float), 0, (columns, rows)).round(1)
        return tuple(map(tuple, inside.tolist()))

    def polygon(points: Polygon | None) -> Polygon | None:
        return clip(*points) if points is not None and len(points) > 2 else None

    def seen(point: Point | None) -> Point | None:
        if point is None or not (0 <= point[0] <= columns and 0 <= point[1] <= rows):
            return None
        return clip(point)[0]

    def landmarks(site: Landmarks) -> Landmarks:
        confidence = site.confidence
        if confidence is not None:
            confidence = round(float(confidence), 3) if math.isfinite(confidence) else 0.0
        points = (seen(p) for p in (site.reference, site.bone, site.apex, site.crest))
        reference, bone, apex, crest = points
        return replace(
            site, reference=reference, bone=bone, apex=apex, crest=crest, confidence=confidence
        )

    def structure(found: Structure) -> Structure:
        return replace(
            found,
            box=(*clip(found.box[:2])[0], *clip(found.box[2:])[0]),
            outline=polygon(found.outline),
            crown=polygon(found.crown),
            sites=tuple(landmarks(site) for site in found.sites),
        )

    return replace(
        anatomy,
        structures=tuple(structure(found) for found in anatomy.structures),
        bone=tuple(outline for points in anatomy.bone if (outline := polygon(points))),
    )
