"""Pairing what was found in a picture with what is labelled in it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from dicomnode.analysis.findings import Finding, Findings, Site
from dicomnode.analysis.geometry import Scale
from dicomnode.analysis.terms import Point, Side
from dicomnode.methods.fused.canvas import Floats, box_round
from dicomnode.training.coco import LabelledImage, LabelledStructure

LEAST_OVERLAP = 0.5
_RASTER = 400
_PIXELS = Scale(1, 1, known=False)


@dataclass(frozen=True)
class Reading:
    """A site's points, labelled or found, and the numbers that follow from them."""

    reference: Point
    bone: Point
    apex: Point | None
    crest: Point | None

    @property
    def level(self) -> float:
        return math.dist(self.reference, self.bone)

    @property
    def percent(self) -> float | None:
        return self.apex and 100 * self.level / max(math.dist(self.reference, self.apex), 1e-6)

    @property
    def angle(self) -> float | None:
        return self.crest and _PIXELS.angle(self.reference, self.bone, self.crest)


@dataclass(frozen=True)
class SitePair:
    structure: LabelledStructure
    side: Side
    truth: Reading
    found: Reading | None
    site: Site | None


@dataclass(frozen=True)
class Match:
    structure: LabelledStructure
    finding: Finding
    overlap: float

    @property
    def dice(self) -> float:
        return 2 * self.overlap / (1 + self.overlap)


@dataclass(frozen=True)
class Comparison:
    image: LabelledImage
    findings: Findings | None
    matches: list[Match]
    sites: list[SitePair]
    """Every labelled site, found or not."""


def found_reading(site: Site) -> Reading | None:
    return (
        site.reference and site.bone and Reading(site.reference, site.bone, site.apex, site.crest)
    )


def labelled_reading(structure: LabelledStructure, side: int) -> Reading | None:
    reference, bone, apex, crest = (
        (float(x), float(y)) if visible else None
        for (x, y), visible in zip(structure.points[side], structure.visibility[side], strict=True)
    )
    return reference and bone and Reading(reference, bone, apex, crest)


def compare(image: LabelledImage, findings: Findings | None) -> Comparison:
    candidates = [
        Match(structure, finding, _overlap(structure, finding, image))
        for structure in image.structures
        for finding in (findings.objects if findings else ())
        if finding.kind is structure.kind
    ]
    matches: dict[LabelledStructure, Match] = {}
    for match in sorted(candidates, key=lambda match: -match.overlap):
        taken = any(match.finding is other.finding for other in matches.values())
        if match.overlap >= LEAST_OVERLAP and not taken:
            matches.setdefault(match.structure, match)
    sites = []
    for structure in image.structures:
        answers = matches[structure].finding.sites if structure in matches else ()
        for index, side in enumerate(Side):
            site = next((site for site in answers if site.side is side), None)
            if truth := labelled_reading(structure, index):
                found = found_reading(site) if site else None
                sites.append(SitePair(structure, side, truth, found, site))
    return Comparison(image, findings, list(matches.values()), sites)


def _overlap(structure: LabelledStructure, finding: Finding, image: LabelledImage) -> float:
    """Intersection over union of the outlines, or of the boxes where only a box was found."""
    if finding.outline:
        polygons = structure.outline, np.array(finding.outline)
    else:
        polygons = _corners(box_round(structure.outline)), _corners(np.array(finding.box))
    eighths = 8 * _RASTER / max(image.width, image.height)
    masks = np.zeros((2, _RASTER, _RASTER), np.uint8)
    for mask, polygon in zip(masks, polygons, strict=True):
        cv2.fillPoly(mask, [np.round(polygon * eighths).astype(np.int32)], (1,), shift=3)
    return int(masks.all(axis=0).sum()) / max(int(masks.any(axis=0).sum()), 1)


def _corners(box: Floats) -> Floats:
    return box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
