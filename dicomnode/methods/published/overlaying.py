"""Landmarks from overlaid masks, for a tooth that stands crown up."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dicomnode.methods.fused.canvas import Floats

Mask = NDArray[np.bool_]

_WINDOW = (5, 5)
_CROWN_GROWTH = (1, 7)
"""Sideways only, since growing the crown toward the root would move the CEJ."""


def _grown(mask: Mask, shape: tuple[int, int]) -> Mask:
    return np.asarray(cv2.dilate(mask.astype(np.uint8), np.ones(shape, np.uint8)) > 0)


def largest_blob(mask: Mask) -> Mask:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.asarray(labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else mask


def _meetings(tooth: Mask, cover: Mask, right: bool) -> list[Floats]:
    """From the top, each stretch of one edge where a window holds both bare and covered tooth."""
    both = _grown(tooth & ~cover, _WINDOW) & _grown(tooth & cover, _WINDOW)
    rows = np.flatnonzero(tooth.any(axis=1))
    columns = tooth.shape[1] - 1 - tooth[rows, ::-1].argmax(1) if right else tooth[rows].argmax(1)
    points = np.c_[columns + right, rows + 0.5][both[rows, columns]]
    runs = np.split(points, np.flatnonzero(np.diff(points[:, 1]) > 1) + 1)
    return [run for run in runs if len(run)]


def junction(tooth: Mask, crown: Mask, right: bool) -> Floats | None:
    meetings = _meetings(tooth, _grown(crown, _CROWN_GROWTH), right)
    # A long stretch follows a mask that falls short of the edge; the crown ends where it ends.
    return meetings[-1][-4:].mean(axis=0) if meetings else None


def bone_point(tooth: Mask, bone: Mask, right: bool) -> Floats | None:
    # Only the margin counts: a bone mask may stop short of the apex, or have holes.
    meetings = _meetings(tooth, np.logical_or.accumulate(bone), right)
    return meetings[0][:8].mean(axis=0) if meetings else None


def apex(tooth: Mask, right: bool) -> Floats:
    """The apical end of the root on that side."""
    rows = np.flatnonzero(tooth.any(axis=1))
    start = int(rows[-1] - 0.22 * (rows[-1] - rows[0]))
    _, labels, stats, centres = cv2.connectedComponentsWithStats(tooth[start:].astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    roots = sorted(1 + np.flatnonzero(areas >= 0.15 * areas.max()), key=lambda i: centres[i, 0])
    ys, xs = np.nonzero(labels == roots[-1 if right else 0])
    return np.array([xs[ys >= ys.max() - 1].mean() + 0.5, start + ys.max() + 1])


def outline(mask: Mask) -> Floats | None:
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.8, closed=True)
    return np.asarray(corners[:, 0] + 0.5, float)
