"""Points as OpenCV draws them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dicomnode.analysis.terms import Point

SHIFT = 4
"""Bits of a coordinate that are a fraction of a pixel."""


def fixed_point(points: Sequence[Point]) -> NDArray[np.int32]:
    """OpenCV counts from the first pixel's centre, and DICOM from its corner."""
    return np.asarray(np.rint((np.array(points) - 0.5) * 2**SHIFT), np.int32)
