"""Defects of known depth and angle, carved into the labelled pictures, since real ones are few."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dicomnode.analysis.findings import Findings
from dicomnode.training.carving import Cut, carvable_sites, carve
from dicomnode.training.coco import LabelledImage
from dicomnode.training.evaluation.matching import Reading, found_reading, labelled_reading
from dicomnode.training.evaluation.observations import Observation, angles
from dicomnode.training.examples import SAME_SITE_MM, prepare


@dataclass(frozen=True)
class CarvedSite:
    path: Path
    cut: Cut
    truth: Reading
    mm_per_pixel: float

    def observe(self, findings: Findings | None) -> Iterator[Observation]:
        found, name = self._reading_in(findings), f"carved_{self.cut.name.lower()}"
        yield f"{name}_coverage", found is not None
        if self.cut is Cut.ANGULAR:
            yield "carved_defect_recall", bool(found and found.crest)
        if found:
            yield f"{name}_bias_mm", (found.level - self.truth.level) * self.mm_per_pixel
            yield from ((f"carved_{key}", value) for key, value in angles(self.truth, found))

    def _reading_in(self, findings: Findings | None) -> Reading | None:
        """By position: the side's name is no help, as a carved picture keeps no sides."""
        sites = (
            site for finding in (findings.objects if findings else ()) for site in finding.sites
        )
        centre = self.truth.reference
        near = [
            reading
            for reading in filter(None, map(found_reading, sites))
            if math.dist(reading.reference, centre) * self.mm_per_pixel < SAME_SITE_MM
        ]
        return min(near, key=lambda reading: math.dist(reading.reference, centre), default=None)


def carve_sites(image: LabelledImage, number: int, folder: Path) -> list[CarvedSite]:
    """One picture for each kind of cut that has room at some site, written into `folder`."""
    example, rng = prepare(image), np.random.default_rng(number)
    sites, made = carvable_sites(example), []
    for cut in Cut:
        for choice in rng.permutation(len(sites)):
            index, side = sites[choice]
            carved = carve(example, (index, side), cut, rng)
            truth = labelled_reading(carved.structures[index].label, side)
            if carved is not example and truth:
                path = folder / f"{number}-{cut.name}.png"
                cv2.imwrite(str(path), carved.pixels)
                made.append(CarvedSite(path, cut, truth, example.mm_per_pixel))
                break
    return made
