"""A radiograph as analysis sees it, whatever file it came from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dicomnode.analysis.terms import Arch, View


@dataclass(frozen=True)
class Spacing:
    x_mm: float
    y_mm: float
    source: str
    """The DICOM keyword that gave it."""
    calibrated: bool = False
    """False where it holds at the detector, so that lengths include magnification."""


@dataclass(frozen=True)
class Hints:
    """What the header says of the anatomy; most headers say nothing."""

    view: View | None = None
    arch: Arch | None = None
    teeth: tuple[int, ...] = ()
    """FDI numbers."""
    laterality: str | None = None
    """The patient's side: L, R or B."""
    orientation: tuple[str, str] | None = None
    """Patient Orientation: where the picture's x and y axes point."""
    age_years: int | None = None


@dataclass(frozen=True, eq=False)
class Radiograph:
    pixels: NDArray[np.uint8]
    """Rows by columns as stored, windowed for display: enamel and metal are bright."""
    spacing: Spacing | None = None
    hints: Hints = Hints()
