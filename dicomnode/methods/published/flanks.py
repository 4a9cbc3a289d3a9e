"""The flanks of a screw that hangs tip down, and the bone and crown points along them."""

from dataclasses import dataclass

import cv2
import numpy as np

from dicomnode.methods.fused.canvas import Floats, Grey

PEAKS = 16
LEAST_SLOPE_DEGREES = 30
ABRUPT_DROP = 24.0
"""In grey levels, between the stretches before and after a place on the flank."""
BRIGHTER = 25.0
IN_A_ROW = 5
_STRETCH = 0.12
"""Of the flank's length."""
_BESIDE = np.arange(8, 20)
_WITHIN = np.arange(4, 9)


@dataclass(frozen=True, eq=False)
class Walk:
    tip: Floats
    bone: Floats | None
    crown: Floats


def fit_flanks(pixels: Grey, box: Floats) -> list[Floats | None]:
    """For left and right, the coefficients of x = cy² + by + a, from the edges inside `box`."""
    left, top, right, bottom = np.round(box).astype(int).clip(0)
    # Smoothing along the screw merges its threads into one edge.
    smooth = cv2.GaussianBlur(pixels, (0, 0), sigmaX=1.5, sigmaY=4)
    gradient = cv2.Sobel(smooth, cv2.CV_32F, 1, 0)
    inside = np.zeros(pixels.shape, bool)
    inside[top:bottom, left:right] = True
    strong = max(float(np.percentile(np.abs(gradient[inside]), 90)), 8)
    edges = (cv2.Canny(smooth, strong / 3, strong) > 0) & inside
    # The metal is bright, so an edge's direction tells which flank's group it belongs to.
    return [_flank(edges & (gradient * way > 0), bottom - top) for way in (1, -1)]


def _flank(edges: np.ndarray, length: int) -> Floats | None:
    peaks = cv2.HoughLines(edges.astype(np.uint8), 2, np.pi / 180, max(length // 8, 8))
    lines = np.reshape([] if peaks is None else peaks, (-1, 2))[: PEAKS // 2]
    lines = lines[np.abs(np.cos(lines[:, 1])) > np.sin(np.radians(LEAST_SLOPE_DEGREES))]
    ys, xs = np.nonzero(edges)
    on_lines = (lines[:, :1] - np.outer(np.sin(lines[:, 1]), ys)) / np.cos(lines[:, 1:])
    near = np.abs(on_lines - xs) <= 2.5  # the line dilated by 1×5
    if not len(lines):
        return None
    # Lines that stray from the strongest one belong to a neighbour, or to the screw's bore.
    grouped = np.median(np.abs(on_lines - on_lines[0])[:, near[0]], axis=1) < 0.04 * length
    kept = near[grouped].any(axis=0)
    if len(np.unique(ys[kept])) < 0.25 * length:
        return None
    return np.polyfit(ys[kept] + 0.5, xs[kept] + 0.5, 2)


def walk_flank(pixels: Grey, flank: Floats, tip: float, end: float, outward: int) -> Walk:
    """From the row of the tip up to the row where the screw's box ends."""
    stretch = max(round(_STRETCH * (tip - end)), 2)
    ys = np.arange(tip, end - stretch, -1)
    points = np.c_[np.polyval(flank, ys), ys]
    outside = _grey_beside(pixels, points, outward * _BESIDE)
    inside = _grey_beside(pixels, points, -outward * _WITHIN)
    last = len(ys) - 1 - stretch
    means = np.convolve(outside, np.full(stretch, 1 / stretch), "valid")
    drops = np.pad(means[:-stretch] - means[stretch:], (stretch, 0))[: last + 1]
    drops[: len(ys) // 3] = 0  # the tip's own rounding, and the sinus or the canal
    at = int(drops.argmax())
    if drops[at] < ABRUPT_DROP:
        return Walk(points[0], None, points[last])
    brighter = inside[at:] > inside[at] + BRIGHTER
    runs = np.flatnonzero(np.convolve(brighter, np.ones(IN_A_ROW))[IN_A_ROW - 1 :] == IN_A_ROW)
    return Walk(points[0], points[at], points[min(at + int(runs[0]), last) if len(runs) else last])


def _grey_beside(pixels: Grey, points: Floats, offsets: np.ndarray) -> Floats:
    rows = points[:, 1:].astype(int).clip(0, pixels.shape[0] - 1)
    columns = (points[:, :1] + offsets).astype(int).clip(0, pixels.shape[1] - 1)
    return np.asarray(pixels[rows, columns].mean(axis=1))
