"""How many millimetres a pixel is: from the header, from an implant, or roughly from the teeth."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from dicomnode.analysis.anatomy import Structure
from dicomnode.analysis.geometry import Scale, mean_point
from dicomnode.analysis.radiograph import Spacing
from dicomnode.analysis.terms import Arch, Kind, ToothType
from dicomnode.errors import UnreadableError

IMPLANT_SOURCE = "implant length"
SENSOR_LENGTH_MM = 36.0
EQUAL_IMPLANTS = 1.05
"""Implants come in steps of about 15%, so lengths within this ratio are the same size."""

# From one cemento-enamel junction to the other, as radiographs show it.
_NECK_MM = {
    (ToothType.INCISOR, Arch.UPPER): 6.1,
    (ToothType.INCISOR, Arch.LOWER): 4.3,
    (ToothType.CANINE, Arch.UPPER): 6.3,
    (ToothType.CANINE, Arch.LOWER): 6.2,
    (ToothType.PREMOLAR, Arch.UPPER): 5.5,
    (ToothType.PREMOLAR, Arch.LOWER): 5.9,
    (ToothType.MOLAR, Arch.UPPER): 8.8,
    (ToothType.MOLAR, Arch.LOWER): 10.0,
}
_SHOULDER_MM = 5.0


def scale_of(
    spacing: Spacing | None, structures: Sequence[Structure], shape: tuple[int, ...]
) -> Scale:
    if spacing:
        return Scale(spacing.x_mm, spacing.y_mm, known=True)
    estimates = [mm for structure in structures if (mm := _mm_per_pixel(structure))]
    mm = median(estimates) if estimates else SENSOR_LENGTH_MM / max(shape)
    return Scale(mm, mm, known=False)


def _mm_per_pixel(structure: Structure) -> float | None:
    references = [site.reference for site in structure.sites if site.reference]
    if len(references) != 2 or references[0] == references[1]:
        return None
    if structure.kind is Kind.IMPLANT:
        return _SHOULDER_MM / math.dist(*references)
    if structure.tooth_type and structure.arch:
        typical = _NECK_MM.get((structure.tooth_type, structure.arch))
        return typical / math.dist(*references) if typical else None
    return None


def spacing_from_implant(
    length_mm: float,
    spacing: Spacing | None,
    structures: Sequence[Structure],
    least_confidence: float,
) -> Spacing:
    """The spacing at which the fixture, from shoulder to tip, has its known length."""
    if not 0 < length_mm < math.inf:
        raise UnreadableError(f"an implant cannot be {length_mm} mm long")
    scale = Scale(spacing.x_mm, spacing.y_mm, True) if spacing else Scale(1, 1, False)
    lengths = []
    for implant in (s for s in structures if s.kind is Kind.IMPLANT):
        shoulder = mean_point(site.reference for site in implant.sites)
        tip = mean_point(site.apex for site in implant.sites)
        doubted = [site.doubted(least_confidence) for site in implant.sites if site.reference]
        if shoulder and tip and shoulder != tip and not any(doubted):
            lengths.append(scale.length(shoulder, tip))
    if not lengths:
        raise UnreadableError(
            "the implant's length cannot give the scale: no implant is seen from shoulder to tip"
        )
    if max(lengths) > EQUAL_IMPLANTS * min(lengths):
        raise UnreadableError(
            "the implant's length cannot give the scale: the implants differ in length"
        )
    factor = length_mm / fmean(lengths)
    return Spacing(scale.x_mm * factor, scale.y_mm * factor, IMPLANT_SOURCE, calibrated=True)
