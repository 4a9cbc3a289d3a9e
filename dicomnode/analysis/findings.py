"""What was measured: all that a report, a picture or a JSON line is made from."""

from dataclasses import dataclass

from dicomnode.analysis.radiograph import Spacing
from dicomnode.analysis.terms import (
    Arch,
    Band,
    Box,
    DefectClass,
    Kind,
    Pipeline,
    Point,
    Polygon,
    Side,
    Surface,
    ToothType,
    View,
)


@dataclass(frozen=True)
class Algorithm:
    """Who measured; results name it, and their UIDs derive from it."""

    method: str
    weights_digest: str
    notice: str
    """The warning that every result carries, from the model's card."""


@dataclass(frozen=True)
class Site:
    """One side of a tooth or implant; with `not_measurable` set it holds no number."""

    side: Side
    surface: Surface | None = None
    reference: Point | None = None
    bone: Point | None = None
    apex: Point | None = None
    crest: Point | None = None
    level_mm: float | None = None
    loss_percent: float | None = None
    defect_angle: float | None = None
    defect_depth_mm: float | None = None
    defect_class: DefectClass | None = None
    band: Band | None = None
    confidence: float | None = None
    not_measurable: str | None = None


@dataclass(frozen=True)
class Finding:
    """A tooth or implant with its sites."""

    kind: Kind
    name: str
    """In words: "tooth 36", or "lower, 2nd from left"."""
    label: str
    """The same in a few characters, for overlays: "36", or "L2"."""
    box: Box
    outline: Polygon | None = None
    crown: Polygon | None = None
    arch: Arch | None = None
    tooth_type: ToothType | None = None
    fdi: int | None = None
    sites: tuple[Site, ...] = ()
    sideways: bool = False
    """True where the teeth lie across the picture, so that a site's `left` is its lower side."""
    assessable: bool = True
    """False for an unerupted tooth or a root remnant."""


@dataclass(frozen=True)
class Findings:
    view: View
    pipelines: tuple[Pipeline, ...]
    routing_reason: str
    algorithm: Algorithm
    spacing: Spacing | None = None
    objects: tuple[Finding, ...] = ()
    bone: tuple[Polygon, ...] = ()
    age_years: int | None = None
