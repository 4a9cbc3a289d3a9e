"""The words that every step shares."""

from enum import StrEnum

Point = tuple[float, float]
"""x and y in the pixels as stored; (0, 0) is the top left corner of the top left pixel."""

Polygon = tuple[Point, ...]
Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""


class View(StrEnum):
    PERIAPICAL = "periapical"
    BITEWING = "bitewing"


class Pipeline(StrEnum):
    PERIAPICAL = "periapical"
    BITEWING = "bitewing"
    IMPLANT = "implant"


class Kind(StrEnum):
    TOOTH = "tooth"
    IMPLANT = "implant"


class Arch(StrEnum):
    UPPER = "upper"
    LOWER = "lower"


class ToothType(StrEnum):
    INCISOR = "incisor"
    CANINE = "canine"
    PREMOLAR = "premolar"
    MOLAR = "molar"
    PRIMARY = "primary"


class Side(StrEnum):
    """The picture's side; for a tooth lying sideways, left is the lower one."""

    LEFT = "left"
    RIGHT = "right"


class Surface(StrEnum):
    MESIAL = "mesial"
    DISTAL = "distal"


class DefectClass(StrEnum):
    NARROW = "narrow"
    WIDE = "wide"


class Band(StrEnum):
    """How much bone is gone; a range of a measurement, not a stage."""

    NORMAL = "normal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
