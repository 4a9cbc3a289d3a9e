"""Smooth random warps, so that the network cannot learn the training pictures' shapes by heart."""

from collections.abc import Callable

import cv2
import numpy as np

from dicomnode.methods.fused.canvas import Floats, Grey


def bent(
    pixels: Grey, spacing: float, strain: float, rng: np.random.Generator
) -> tuple[Grey, Callable[[Floats], Floats]]:
    """The warped picture, and what carries its points along.

    Knots that lie `spacing` pixels apart each move by about `strain` times that.
    """
    rows, columns = pixels.shape
    knots = (max(round(rows / spacing), 2), max(round(columns / spacing), 2), 2)
    shifts = rng.normal(0, strain * spacing, knots).astype(np.float32)
    field = cv2.resize(shifts, (columns, rows), interpolation=cv2.INTER_CUBIC)
    xs = field[..., 0] + np.arange(columns, dtype=np.float32)
    ys = field[..., 1] + np.arange(rows, dtype=np.float32)[:, None]

    def move(points: Floats) -> Floats:
        """The field says where a pixel comes from; where it goes takes a few guesses."""
        moved = points
        for _ in range(5):
            cells = np.clip(moved, 0, (columns - 1, rows - 1)).astype(int)
            moved = points - field[cells[..., 1], cells[..., 0]]
        return moved

    warped = cv2.remap(pixels, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped), move
