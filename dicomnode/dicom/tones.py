"""Stored values to the 8-bit picture that a viewer would show, with enamel and metal bright."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from dicomnode.dicom.values import MALFORMED, number, text

Curve = NDArray[np.float64]
"""A brightness from 0 to 1 for each stored value from the picture's least to its greatest."""

_MOST_CLIPPED = 0.25
"""A window that flattens more of the picture than this hides anatomy, and is ignored."""
_USUAL_MEDIAN = 0.53
_ORDINARY_MEDIAN_UP_TO = 0.66
"""Nine in ten display-ready radiographs have their median below this share of their range."""
_FOR_PROCESSING = {
    uid.DigitalIntraOralXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
}


@dataclass(frozen=True)
class Window:
    """The straight line from stored values to brightness that comes nearest to the picture."""

    centre: float
    width: float
    inverted: bool


def display_pixels(
    stored: NDArray[np.integer], header: Dataset
) -> tuple[NDArray[np.uint8], Window]:
    """`stored` is grey or RGB of up to 16 bits; a plain picture has an empty header."""
    if text(header, "PhotometricInterpretation") == "PALETTE COLOR":
        stored, header = apply_color_lut(stored, header)[..., :3], Dataset()
    if stored.ndim == 3:
        stored = np.asarray(cv2.cvtColor(stored, cv2.COLOR_RGB2GRAY), stored.dtype)
    least, greatest = int(stored.min()), int(stored.max())
    levels = np.arange(least, greatest + 1)
    offsets = (stored - stored.dtype.type(least)).view(f"u{stored.itemsize}")
    counts = np.bincount(offsets[::3, ::3].ravel(), minlength=len(levels))
    curve = _curve(levels, counts / counts.sum(), header)
    table = np.rint(255 * curve).astype(np.uint8)
    if stored.itemsize == 1:
        pixels = np.asarray(cv2.LUT(offsets, np.resize(table, 256)), np.uint8)
    else:
        pixels = table.take(offsets)
    return pixels, _nearest_window(least, curve)


def _nearest_window(least: int, curve: Curve) -> Window:
    changes = np.flatnonzero(np.diff(curve))
    first, last = (changes[0], changes[-1] + 1) if len(changes) else (0, 0)
    rise = curve[last] - curve[first]
    if not rise:
        return Window(least, 256, False)
    slope = rise / (last - first)
    centre = least + first + (0.5 - curve[first]) / slope + 0.5
    return Window(float(centre), float(1 / abs(slope) + 1), bool(slope < 0))


def _curve(levels: NDArray[np.int64], shares: Curve, header: Dataset) -> Curve:
    raw = (
        text(header, "SOPClassUID") in _FOR_PROCESSING
        or text(header, "PresentationIntentType") == "FOR PROCESSING"
    )
    curve = None if raw else _stated_curve(levels, shares, header)
    if curve is None:
        curve = _whole_range(levels, header)
    if _is_inverted(header, raw):
        curve = 1 - curve
    curve = _spread(curve)
    if raw and text(header, "PixelIntensityRelationship") != "LOG":
        curve = _attenuation(curve, shares)
    return curve


def _is_inverted(header: Dataset, raw: bool) -> bool:
    if raw and (sign := number(header, "PixelIntensityRelationshipSign")):
        return sign > 0  # Higher values mean more X-rays, which is air (PS3.3 C.8.11.3.1.2).
    # Both say the same thing, so together they invert once.
    return (
        text(header, "PhotometricInterpretation") == "MONOCHROME1"
        or text(header, "PresentationLUTShape") == "INVERSE"
    )


def _modality_values(levels: NDArray[np.int64], header: Dataset) -> Curve:
    if "ModalityLUTSequence" in header:
        try:
            return np.asarray(apply_modality_lut(levels, header), np.float64)
        except (*MALFORMED, AttributeError):
            pass
    slope = number(header, "RescaleSlope") or 1.0
    return levels.astype(np.float64) * slope + number(header, "RescaleIntercept")


def _stated_curve(levels: NDArray[np.int64], shares: Curve, header: Dataset) -> Curve | None:
    """By the VOI LUT or else the window, unless it is of no use for this picture."""
    values = _modality_values(levels, header)
    for curve in (_voi_table(values, header), _window(values, header)):
        if curve is not None and np.ptp(curve) > 0:
            # One value at each end may be flat already: air, metal or the sensor's corners.
            ends = (shares[curve == curve.min()], shares[curve == curve.max()])
            if sum(end.sum() - end.max() for end in ends) <= _MOST_CLIPPED:
                return curve
    return None


def _voi_table(values: Curve, header: Dataset) -> Curve | None:
    try:
        bits = header.VOILUTSequence[0].LUTDescriptor[2]
        output = apply_voi(np.rint(values).astype(np.int64), header)
    except (*MALFORMED, AttributeError):
        return None
    return np.asarray(output / max(2**bits - 1, int(output.max())), np.float64)


def _window(values: Curve, header: Dataset) -> Curve | None:
    """PS3.3 C.11.2.1.2 and C.11.2.1.3."""
    centre, width = number(header, "WindowCenter", np.nan), number(header, "WindowWidth")
    if np.isnan(centre) or width <= 1:
        return None
    if text(header, "VOILUTFunction") == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    return np.clip((values - centre + 0.5) / (width - 1) + 0.5, 0, 1)


def _whole_range(levels: NDArray[np.int64], header: Dataset) -> Curve:
    """The range of the bits in use, since Bits Stored often claims more."""
    least, greatest = int(levels[0]), int(levels[-1])
    bits = max(8, (greatest if least >= 0 else 2 * max(greatest, -least - 1)).bit_length())
    curve = (levels + (2 ** (bits - 1) if least < 0 else 0)) / (2**bits - 1)
    values = _modality_values(levels, header)
    if "ModalityLUTSequence" in header and np.ptp(values) > 0:
        return np.asarray((values - values.min()) / np.ptp(values), np.float64)
    return np.asarray(1 - curve if values[0] > values[-1] else curve, np.float64)


def _spread(curve: Curve) -> Curve:
    """Keep the detail of a picture that fills little of its range, without inflating noise."""
    used, deserved = float(np.ptp(curve)), min(1.0, (len(curve) - 1) / 255)
    if not 0 < used < deserved / 2:
        return curve
    return np.asarray((curve - curve.min()) * (deserved / used), np.float64)


def _attenuation(curve: Curve, shares: Curve) -> Curve:
    """A logarithm, which turns a detector's intensities into what displays show.

    Linear data crowd all tissue into the brightest tones. The detector's offset is not stated,
    and much that is labelled linear is processed already, so its strength is what brings the
    median down to that of an ordinary radiograph, which may be none at all.
    """
    order = np.argsort(curve)
    cumulative = np.cumsum(shares[order])
    dark, median, bright = curve[order][np.searchsorted(cumulative, (0.005, 0.5, 0.995))]
    if bright - dark < 0.1 or median - dark <= _ORDINARY_MEDIAN_UP_TO * (bright - dark):
        return curve
    share = (median - dark) / (bright - dark)
    # The surer the data are linear, the nearer to the usual; there is no step in between.
    wanted = max(_USUAL_MEDIAN, _ORDINARY_MEDIAN_UP_TO - 2 * (share - _ORDINARY_MEDIAN_UP_TO))
    gains = np.geomspace(0.05, 100, 200)
    medians = 1 - np.log1p(gains * (1 - share)) / np.log1p(gains)
    gain = gains[np.abs(medians - wanted).argmin()]
    intensity = np.clip((bright - curve) / (bright - dark), 0, 1)
    return np.asarray(1 - np.log1p(gain * intensity) / np.log1p(gain), np.float64)
