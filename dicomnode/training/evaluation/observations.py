"""What one picture contributes to each figure: a value to average, or a pair to correlate."""

import math
from collections.abc import Iterator

from dicomnode.analysis.measuring import NARROW_UP_TO_DEGREES
from dicomnode.analysis.terms import Kind, Side, Surface, ToothType
from dicomnode.training.coco import LabelledImage
from dicomnode.training.evaluation.matching import Comparison, Reading, SitePair, found_reading
from dicomnode.training.examples import DEEP_MM

A_THIRD = 33.0

Observation = tuple[str, float | tuple[float, float]]


def observe(comparison: Comparison) -> Iterator[Observation]:
    image, findings = comparison.image, comparison.findings
    yield "analysed", findings is not None
    if image.view:
        yield "view_accuracy", findings is not None and findings.view is image.view
    yield from _structures(comparison)
    for pair in comparison.sites:
        yield from _coverage(pair, image)
        if pair.found:
            yield from _lengths(pair, pair.found, image)
            yield from _percentages(pair, pair.found)
            yield from angles(pair.truth, pair.found)


def _structures(comparison: Comparison) -> Iterator[Observation]:
    matches = comparison.matches
    for structure in comparison.image.structures:
        yield f"{structure.kind}_recall", any(m.structure is structure for m in matches)
    labelled_sites = {id(pair.site) for pair in comparison.sites}
    for finding in comparison.findings.objects if comparison.findings else ():
        yield f"{finding.kind}_precision", any(m.finding is finding for m in matches)
        for site in filter(found_reading, finding.sites):
            yield f"{finding.kind}_site_precision", id(site) in labelled_sites
    for match in matches:
        if match.finding.outline:
            yield f"{match.finding.kind}_dice", match.dice
        if match.structure.arch:
            yield "arch_accuracy", match.finding.arch is match.structure.arch
        if match.structure.tooth_type:
            yield "tooth_type_accuracy", match.finding.tooth_type is match.structure.tooth_type


def _coverage(pair: SitePair, image: LabelledImage) -> Iterator[Observation]:
    """Declining to answer is a miss in each of these."""
    truth, found = pair.truth, pair.found
    yield f"{pair.structure.kind}_site_coverage", found is not None
    if truth.crest:
        yield "defect_recall", bool(found and found.crest)
    if pair.structure.kind is Kind.TOOTH:
        if truth.level * (image.mm_per_pixel or 0) >= DEEP_MM:
            yield "deep_site_coverage", found is not None
        if (truth.percent or 0) >= A_THIRD:
            yield "third_sensitivity", found is not None and (found.percent or 0) >= A_THIRD
    if found and pair.site and pair.site.surface and image.mesial in tuple(Side):
        yield (
            "surface_accuracy",
            (pair.site.surface is Surface.MESIAL) == (pair.side == image.mesial),
        )


def _lengths(pair: SitePair, found: Reading, image: LabelledImage) -> Iterator[Observation]:
    truth, mm = pair.truth, image.mm_per_pixel
    misses = math.dist(truth.reference, found.reference), math.dist(truth.bone, found.bone)
    if pair.structure.kind is Kind.IMPLANT:
        if truth.apex:
            yield (
                "implant_point_error_percent",
                50 * sum(misses) / math.dist(truth.reference, truth.apex),
            )
    elif mm:
        error = (found.level - truth.level) * mm
        yield "cej_error_mm", misses[0] * mm
        yield "bone_error_mm", misses[1] * mm
        yield f"level_error_mm_{image.view}" if image.view else "level_error_mm", abs(error)
        yield "level_icc", (truth.level * mm, found.level * mm)
        if truth.level * mm >= DEEP_MM:
            yield "deep_site_bias_mm", error


def _percentages(pair: SitePair, found: Reading) -> Iterator[Observation]:
    yield "apex_coverage" if pair.truth.apex else "invented_apex_rate", found.apex is not None
    labelled, measured = pair.truth.percent, found.percent
    if labelled is None or measured is None:
        return
    tooth = pair.structure.kind is Kind.TOOTH
    prefix = "" if tooth else "implant_"
    yield f"{prefix}percent_error", abs(measured - labelled)
    yield f"{prefix}percent_icc", (labelled, measured)
    if pair.structure.tooth_type is ToothType.MOLAR:
        yield "molar_percent_icc", (labelled, measured)
    if tooth and labelled < A_THIRD:
        yield "third_specificity", measured < A_THIRD


def angles(truth: Reading, found: Reading) -> Iterator[Observation]:
    if found.angle is not None:
        yield "defect_precision", truth.angle is not None
        if truth.angle is not None:
            yield "angle_error_degrees", abs(found.angle - truth.angle)
            narrow = truth.angle <= NARROW_UP_TO_DEGREES, found.angle <= NARROW_UP_TO_DEGREES
            yield "angle_37_accuracy", narrow[0] == narrow[1]
