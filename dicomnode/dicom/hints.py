"""What a header says of the anatomy. Statements that contradict each other count as none."""

import re
from collections.abc import Iterable

from pydicom import Dataset

from dicomnode.analysis.radiograph import Hints
from dicomnode.analysis.terms import Arch, View
from dicomnode.dicom.teeth import fdi_number
from dicomnode.dicom.values import items, text

_VIEW_CODES = {
    "241046008": View.BITEWING,
    **{f"D027{digit}": View.BITEWING for digit in "012347"},
    "D0220": View.PERIAPICAL,
    "D0230": View.PERIAPICAL,
}
_VIEW_WORDS = {
    View.BITEWING: re.compile(r"(?<![A-Z])([HV]?BWX?|BITE[ -]?WINGS?)(?![A-Z])", re.IGNORECASE),
    View.PERIAPICAL: re.compile(r"(?<![A-Z])(PA|PERI[ -]?APICALS?)(?![A-Z])", re.IGNORECASE),
}
_ARCH_CODES = {
    "70925003": Arch.UPPER,
    "T-11170": Arch.UPPER,
    "91609006": Arch.LOWER,
    "T-11180": Arch.LOWER,
}


def read_hints(header: Dataset) -> Hints:
    """`header` is a repaired one, whose dates are valid or empty."""
    teeth = tuple(
        dict.fromkeys(
            fdi
            for code in _codes(header, "PrimaryAnatomicStructureSequence")
            if (fdi := fdi_number(code))
        )
    )
    arches = [_ARCH_CODES.get(code) for code in _codes(header, "AnatomicRegionSequence")]
    arches += [Arch.UPPER if fdi // 10 in {1, 2, 5, 6} else Arch.LOWER for fdi in teeth]
    laterality = text(header, "ImageLaterality") or text(header, "Laterality")
    orientation = re.fullmatch(
        r"([APRLHF]{1,3})\\([APRLHF]{1,3})", text(header, "PatientOrientation")
    )
    return Hints(
        view=_view(header),
        arch=_only(arches),
        teeth=teeth,
        laterality=laterality if laterality in {"L", "R", "B"} else None,
        orientation=(orientation[1], orientation[2]) if orientation else None,
        age_years=_age_years(header),
    )


def _only[T](statements: Iterable[T | None]) -> T | None:
    distinct = set(statements) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _codes(header: Dataset, *keywords: str) -> list[str]:
    return [text(item, "CodeValue") for keyword in keywords for item in items(header, keyword)]


def _view(header: Dataset) -> View | None:
    """What is said of the image or its series outranks what is said of the study."""
    levels = (
        (("ViewCodeSequence",), ("ImageComments",)),
        (("PerformedProtocolCodeSequence",), ("SeriesDescription", "ProtocolName")),
        (("ProcedureCodeSequence",), ("StudyDescription",)),
    )
    for sequences, descriptions in levels:
        words = " ".join(text(header, keyword) for keyword in descriptions)
        views = [_VIEW_CODES[code] for code in _codes(header, *sequences) if code in _VIEW_CODES]
        views += [view for view, pattern in _VIEW_WORDS.items() if pattern.search(words)]
        if views:
            return _only(views)
    return None


def _age_years(header: Dataset) -> int | None:
    born = text(header, "PatientBirthDate")
    taken = text(header, "StudyDate") or text(header, "ContentDate")
    if born and taken and born < taken:
        years = (int(taken) - int(born)) // 10_000
        if years <= 120:
            return years
    stated = re.fullmatch(r"(\d{1,3})([DWMY])", text(header, "PatientAge"))
    if stated and int(stated[1]):
        return int(stated[1]) // {"D": 365, "W": 52, "M": 12, "Y": 1}[stated[2]]
    return None
