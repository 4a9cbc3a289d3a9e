"""Random looks of other sensors and their software: tone, sharpness, noise and borders."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from dicomnode.methods.fused.canvas import HEIGHT, WIDTH, Grey, resized, stretched


@cache
def _noise() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((2 * HEIGHT, 2 * WIDTH), np.float32)


def restyle(pixels: Grey, rng: np.random.Generator, *, corners: bool = True) -> Grey:
    rows, columns = pixels.shape
    if rng.random() < 0.15:
        return stretched(pixels)
    if rng.random() < 0.15:
        tiles = int(rng.integers(2, 9))
        pixels = np.asarray(cv2.createCLAHE(rng.uniform(1, 3), (tiles, tiles)).apply(pixels))
    steps = np.cumsum([0, *np.exp(rng.normal(0, 0.3, 5))])
    tones = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    curve = np.interp(tones, np.linspace(0, 1, 6), steps / steps[-1] * rng.uniform(255, 280))
    x = cv2.LUT(pixels, curve.astype(np.float32))
    if rng.random() < 0.4:
        uneven = rng.normal(1, 0.1, (3, 4)).astype(np.float32)
        x = x * cv2.resize(uneven, (columns, rows))
    if rng.random() < 0.6:
        top, left = rng.integers(HEIGHT), rng.integers(WIDTH)
        x = x + _noise()[top : top + rows, left : left + columns] * float(rng.uniform(0, 3) ** 2)
    if rng.random() < 0.55:
        blurred = cv2.GaussianBlur(x, (0, 0), rng.uniform(0.6, 2.5))
        sharpening = rng.uniform(-0.9, 1.8)
        x = cv2.addWeighted(x, 1 + sharpening, blurred, -sharpening, 0)
    pixels = np.clip(x, 0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        pixels = coarsened(pixels, rng.uniform(0.4, 0.9))
    if corners and rng.random() < 0.25:
        _mask_corners(pixels, rng)
    if rng.random() < 0.15:
        _, packed = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))]
        )
        pixels = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return stretched(pixels)


def coarsened(pixels: Grey, share: float) -> Grey:
    rows, columns = pixels.shape
    small = resized(pixels, max(int(columns * share), 1), max(int(rows * share), 1))
    return resized(small, columns, rows)


def _mask_corners(pixels: Grey, rng: np.random.Generator) -> None:
    """A plate's round corners, a sensor's bevelled ones, or the collimator's shadow."""
    reach = min(int(rng.integers(15, 70)), *pixels.shape)
    y, x = 1 - np.indices((reach, reach)) / reach
    hidden = np.hypot(x, y) > 1 if rng.random() < 0.6 else x + y > 1.2
    grey = rng.choice([0, 255])
    for corner in (pixels, pixels[::-1], pixels[:, ::-1], pixels[::-1, ::-1]):
        if rng.random() < 0.7:
            corner[:reach, :reach][hidden] = grey
