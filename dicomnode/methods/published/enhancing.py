"""The papers' preprocessing."""

from collections.abc import Callable

import cv2
import numpy as np

from dicomnode.methods.fused.canvas import Grey

Treatment = Callable[[Grey], Grey]


def untreated(pixels: Grey) -> Grey:
    return pixels


def median(pixels: Grey) -> Grey:
    return np.asarray(cv2.medianBlur(pixels, 5))


def median_clahe(pixels: Grey) -> Grey:
    return np.asarray(cv2.createCLAHE(2.0, (8, 8)).apply(cv2.medianBlur(pixels, 3)))


def edge_chain(crop: Grey) -> Grey:
    """The outline of the dark gap between two teeth, whose floor is the bone's margin."""
    rows, columns = crop.shape
    smooth = cv2.bilateralFilter(crop, 7, 30, 5)
    middle = np.s_[rows // 7 : -(rows // 7), columns // 8 : -(columns // 8)]
    # The window holds tooth and gap alike. Otsu's offset then parts the gap from the bone too.
    darkness = cv2.subtract(cv2.blur(smooth, (columns | 1,) * 2), smooth)[middle]
    darker = darkness[darkness > 0]
    offset = cv2.threshold(darker, 0, 255, cv2.THRESH_OTSU)[0] if darker.size else 0
    kept = np.zeros_like(crop)
    kept[middle] = np.where(darkness > offset, 255 - smooth[middle], 0)
    edges = cv2.Canny(cv2.equalizeHist(cv2.GaussianBlur(kept, (5, 5), 0)), 30, 90)
    closed = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    regions, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros_like(crop)
    if regions:
        cv2.drawContours(filled, [max(regions, key=cv2.contourArea)], 0, (255,), cv2.FILLED)
    return np.asarray(cv2.Canny(filled, 50, 150))
