"""Bringing any radiograph onto the network's fixed canvas, and points back from it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 512, 384

Floats = NDArray[np.float64]
Grey = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Canvas:
    pixels: Grey
    size: tuple[int, int]
    """Width and height of the part that the picture fills, from the top left."""
    to_stored: Floats
    """The 2×3 map to the picture's own grid."""

    def stored(self, points: Floats) -> Floats:
        return mapped(np.clip(points, 0, self.size), self.to_stored)


def mapped(points: Floats, affine: Floats) -> Floats:
    return np.asarray(points @ affine[:2, :2].T + affine[:2, 2])


def cell_centres(stride: int) -> Floats:
    """Rows by columns by x and y, for a map that covers the canvas at this stride."""
    return np.dstack(np.meshgrid(*(np.arange(stride / 2, n, stride) for n in (WIDTH, HEIGHT))))


def unit(vector: Floats) -> Floats:
    return vector / max(float(np.hypot(*vector)), 1e-6)


def resized(pixels: Grey, width: int, height: int) -> Grey:
    smoothing = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=smoothing))


def scaled_to(pixels: Grey, long_side: int) -> Grey:
    scale = long_side / max(pixels.shape)
    return resized(pixels, *(max(round(side * scale), 1) for side in pixels.shape[::-1]))


def box_round(points: Floats) -> Floats:
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def stretched(pixels: Grey) -> Grey:
    """Spread the grey values over the full range, ignoring a few outliers."""
    share = np.cumsum(cv2.calcHist([pixels], [0], None, [256], [0, 256]))
    low, high = np.searchsorted(share, share[-1] * np.array([0.005, 0.995]))
    table = np.clip((np.arange(256) - low) * 255 / max(high - low, 1), 0, 255)
    return np.asarray(cv2.LUT(pixels, table.round().astype(np.uint8)))


def padded(pixels: Grey) -> Grey:
    return np.pad(pixels, ((0, HEIGHT - pixels.shape[0]), (0, WIDTH - pixels.shape[1])))


def fit(pixels: Grey, pixel_aspect: float = 1.0) -> Canvas:
    """Scale the picture, and turn and mirror it into a pose that its content alone decides.

    Landscape, with the brighter half left and on top: however a sensor's software turned or
    mirrored the picture, the network sees the same canvas and so gives the same findings.
    `pixel_aspect` is a pixel's width over its height.
    """
    rows, columns = pixels.shape
    extent = np.array([columns * pixel_aspect, rows])
    scale = min(WIDTH / extent.max(), HEIGHT / extent.min())
    width, height = (max(round(side * scale), 1) for side in extent)
    small = stretched(resized(pixels, width, height))
    to_stored = np.diag([columns / width, rows / height, 1.0])

    lean_x, lean_y = _lean(small.mean(axis=0)), _lean(small.mean(axis=1))
    if lean_x > 0:
        small, to_stored = small[:, ::-1], to_stored @ [[-1, 0, width], [0, 1, 0], [0, 0, 1]]
    if lean_y > 0:
        small, to_stored = small[::-1], to_stored @ [[1, 0, 0], [0, -1, height], [0, 0, 1]]
    if (height, abs(lean_y)) > (width, abs(lean_x)):
        small, to_stored = small.T, to_stored[:, [1, 0, 2]]
    return Canvas(np.ascontiguousarray(padded(small)), small.shape[::-1], to_stored[:2])


def _lean(profile: Floats) -> float:
    return float(profile @ np.linspace(-1, 1, len(profile)))
