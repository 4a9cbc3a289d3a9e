"""What a method finds in a radiograph. Methods differ, so nearly every part is optional."""

from dataclasses import dataclass

from dicomnode.analysis.terms import (
    Arch,
    Box,
    DefectClass,
    Kind,
    Point,
    Polygon,
    Side,
    ToothType,
    View,
)


@dataclass(frozen=True)
class Landmarks:
    """The points of one site; None where the method does not see one."""

    side: Side
    reference: Point | None = None
    bone: Point | None = None
    apex: Point | None = None
    crest: Point | None = None
    """The top of the bone wall, where the method sees an angular defect."""
    confidence: float | None = None
    """The chance that the level from these points is right."""
    classed: bool = False
    """True from a method that gives no points, and only says which defect is here, if any."""
    defect_class: DefectClass | None = None

    def doubted(self, least_confidence: float) -> bool:
        return self.confidence is not None and self.confidence < least_confidence


@dataclass(frozen=True)
class Structure:
    """A tooth or an implant's fixture."""

    kind: Kind
    box: Box
    outline: Polygon | None = None
    crown: Polygon | None = None
    arch: Arch | None = None
    tooth_type: ToothType | None = None
    mesial: Side | None = None
    assessable: bool = True
    """False for an unerupted tooth or a root remnant."""
    sites: tuple[Landmarks, ...] = ()


@dataclass(frozen=True)
class Anatomy:
    intraoral: bool = True
    view: View | None = None
    structures: tuple[Structure, ...] = ()
    bone: tuple[Polygon, ...] = ()
