"""A method that answers what a test tells it to, and teeth with round numbers."""

from dataclasses import dataclass, field

import numpy as np

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Hints, Radiograph, Spacing
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import Arch, Kind, Side, ToothType, View

PIXELS = np.tile(np.linspace(0, 255, 600).astype(np.uint8), (400, 1))
TENTH_MM = Spacing(0.1, 0.1, "PixelSpacing")
NO_HINTS = Hints()


@dataclass
class Scripted:
    anatomy: Anatomy
    algorithm: Algorithm = field(default_factory=lambda: Algorithm("scripted", "0", "Test only"))
    device_name: str = "none"
    calls: int = 0

    def locate(self, radiograph):
        self.calls += 1
        return self.anatomy


def tooth(x=100, level=30, root=150, *, crest=None, confidence=None, **changes):
    """A lower molar, 100 pixels wide with its neck at y = 100; `crest` is on its left."""
    sites = tuple(
        Landmarks(
            side,
            reference=(edge, 100),
            bone=None if level is None else (edge, 100 + level),
            apex=None if root is None else (edge, 100 + root),
            crest=crest if side is Side.LEFT else None,
            confidence=confidence,
        )
        for side, edge in zip(Side, (x, x + 100), strict=True)
    )
    usual = {
        "kind": Kind.TOOTH,
        "box": (x, 30, x + 100, 100 + (root or 300)),
        "arch": Arch.LOWER,
        "tooth_type": ToothType.MOLAR,
        "sites": sites,
    }
    return Structure(**usual | changes)


def implant(x=100, level=30, root=100, **changes):
    box = (x, 100, x + 100, 100 + (root or 300))
    return tooth(x, level, root, kind=Kind.IMPLANT, tooth_type=None, box=box, **changes)


def findings_of(
    *structures, spacing=TENTH_MM, hints=NO_HINTS, view=View.PERIAPICAL, settings=None, **options
):
    method = Scripted(Anatomy(view=view, structures=structures))
    analyser = Analyser(method, settings or AnalysisSettings())
    return analyser.analyse(Radiograph(PIXELS, spacing, hints), **options)


def site_of(structure, **options):
    return findings_of(structure, **options).objects[0].sites[0]
