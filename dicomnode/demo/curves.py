"""Smooth lines through a few points, in millimetres."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Curve = NDArray[np.float64]
"""Rows of x and y; a single point is one such row alone."""


def spline(points: ArrayLike, steps: int = 6) -> Curve:
    """A Catmull-Rom spline, which passes through every point."""
    given = np.asarray(points, float)
    p = np.vstack([2 * given[0] - given[1], given, 2 * given[-1] - given[-2]])
    a, b, c, d = (p[i : len(p) - 3 + i, None] for i in range(4))
    t = np.linspace(0, 1, steps, endpoint=False)[:, None]
    cubic = 3 * (b - c) + d - a
    curve = b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * cubic)) / 2
    return np.vstack([curve.reshape(-1, 2), given[-1]])


def strip(middle: Curve, first_width: float, last_width: float) -> Curve:
    """The outline of a tapering band along a line that runs roughly along y."""
    half = np.linspace((first_width / 2, 0), (last_width / 2, 0), len(middle))
    return np.vstack([middle - half, (middle + half)[::-1]])


def point_at(curve: Curve, distance: float) -> Curve:
    """The point of the curve at this straight distance from its start."""
    distances = np.maximum.accumulate(np.linalg.norm(curve - curve[0], axis=1))
    return np.array([np.interp(distance, distances, values) for values in curve.T])


def turned(curve: Curve, degrees: float) -> Curve:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(curve @ np.array([[cos, sin], [-sin, cos]]))
