"""The size of a pixel, where the header gives one that can be believed."""

from pydicom import Dataset

from dicomnode.analysis.radiograph import Spacing
from dicomnode.dicom.values import number, numbers, text

_KEYWORDS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_PIXEL_MM = (0.004, 0.2)
"""Sensors and plates lie well inside; the 96 and 72 dpi that scans claim do not."""
_MADE_UP_MM = (1.0, 25.4 / 96, 25.4 / 72)
_LONG_SIDE_MM = (12.0, 90.0)
"""From a crop of one tooth to an occlusal plate of 57 × 76 mm."""


def read_spacing(header: Dataset) -> Spacing | None:
    for keyword in _KEYWORDS:
        pair = _pair(header, keyword)
        if pair and _plausible(header, pair):
            y_mm, x_mm = pair
            return Spacing(x_mm, y_mm, keyword, keyword == "PixelSpacing" and _calibrated(header))
    return None


def detector_field_mm(header: Dataset) -> float | None:
    """The long side of the field, by a spacing that a detector states and no scan made up."""
    pair = _pair(header, "ImagerPixelSpacing")
    if pair is None and text(header, "Modality") in {"DX", "CR"}:
        pair = _pair(header, "PixelSpacing")
    if pair is None or any(abs(pair[0] - made_up) < 0.005 for made_up in _MADE_UP_MM):
        return None
    return _long_side_mm(header, pair)


def _pair(header: Dataset, keyword: str) -> tuple[float, float] | None:
    """Between rows, then between columns; some senders give one value for both."""
    found = numbers(header, keyword)
    return (found[0], found[-1]) if len(found) in {1, 2} and min(found) > 0 else None


def _long_side_mm(header: Dataset, pair: tuple[float, float]) -> float:
    return max(pair[0] * number(header, "Rows"), pair[1] * number(header, "Columns"))


def _plausible(header: Dataset, pair: tuple[float, float]) -> bool:
    return (
        all(_PIXEL_MM[0] <= side <= _PIXEL_MM[1] for side in pair)
        and _LONG_SIDE_MM[0] <= _long_side_mm(header, pair) <= _LONG_SIDE_MM[1]
    )


def _calibrated(header: Dataset) -> bool:
    """PS3.3 10.7.1.1: the header says so, or the spacing differs from the detector's."""
    if text(header, "PixelSpacingCalibrationType") in {"GEOMETRY", "FIDUCIAL"}:
        return True
    own, detector = _pair(header, "PixelSpacing"), _pair(header, "ImagerPixelSpacing")
    if own is None or detector is None or not _plausible(header, detector):
        return False
    return abs(own[0] / detector[0] - 1) > 0.005
