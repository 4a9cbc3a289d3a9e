"""From the network's coarse masks to outlines on the canvas."""

import cv2
import numpy as np

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats, cell_centres, mapped
from dicomnode.methods.fused.frames import across
from dicomnode.methods.fused.network import REGION_STRIDE

_FINER = 4


def _contours(logits: Floats, finer: int) -> list[Floats]:
    """The outline of each blob in cell units, the largest first."""
    fine = cv2.resize(logits.astype(np.float32), None, fx=finer, fy=finer)
    # A contour runs through the centres of its last pixels; growing the blob by one pixel to the
    # right and down puts it on their outer edges instead.
    mask = cv2.dilate(np.pad(fine > 0, (0, 1)).astype(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    ordered = sorted(contours, key=cv2.contourArea, reverse=True)
    simplified = (cv2.approxPolyDP(contour, 0.8, closed=True)[:, 0] for contour in ordered)
    return [points.astype(float) / finer for points in simplified if len(points) >= 3]


def area(outline: Floats) -> float:
    return cv2.contourArea(outline.astype(np.float32))


def patch_outline(logits: Floats, patch_map: Floats) -> Floats | None:
    contours = _contours(logits, _FINER)
    return mapped(contours[0] / logits.shape[::-1] * 2 - 1, patch_map) if contours else None


def region_outlines(logits: Floats, least_area: float) -> list[Floats]:
    outlines = (contour * REGION_STRIDE for contour in _contours(logits, 2))
    return [outline for outline in outlines if area(outline) >= least_area]


def implant_crowns(logits: Floats, frames: list[Floats]) -> list[Floats | None]:
    """Share the crown region out among the implants, so that a bridge is split between them."""
    if not frames:
        return []
    cells = cell_centres(REGION_STRIDE)
    distances = []
    for frame in frames:
        axis, offsets = frame[2:4], cells - (frame[:2] - frame[2:4] * frame[5])
        beside, above = np.abs(offsets @ across(axis)), -(offsets @ axis)
        near = (above > -frame[4]) & (above < 9 * frame[4]) & (beside < 4 * frame[4])
        distances.append(np.where(near, beside + 0.2 * np.abs(above), np.inf))
    nearest = np.min(distances, axis=0)
    shares = (np.where((own == nearest) & np.isfinite(own), logits, -4) for own in distances)
    return [next(iter(region_outlines(share, 100)), None) for share in shares]


def without_doubles(outlines: list[Floats | None], kinds: list[Kind]) -> list[int]:
    """Which outlines to keep, of a list in order of trust: those mostly on new ground."""
    (taken, by_implants), kept = np.zeros((2, 128, 128), bool), []
    for index, (outline, kind) in enumerate(zip(outlines, kinds, strict=True)):
        if outline is None:
            continue
        corners = [np.round(outline / 4).astype(np.int32)]
        mask = cv2.fillPoly(np.zeros(taken.shape, np.uint8), corners, (1,)) > 0
        if (mask & taken).sum() >= 0.6 * mask.sum():
            continue
        if kind is Kind.IMPLANT:
            # Crowded teeth overlap; implants are set apart, so this is one seen in two parts.
            if by_implants[mask].mean() >= 0.3:
                continue
            by_implants |= mask
        taken |= mask
        kept.append(index)
    return kept
