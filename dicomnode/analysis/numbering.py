"""FDI numbers and the mesial side, where header and picture support them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dicomnode.analysis.anatomy import Structure
from dicomnode.analysis.radiograph import Hints
from dicomnode.analysis.terms import Arch, Side, ToothType

_TYPE_AT = dict(
    enumerate(
        [ToothType.INCISOR] * 2
        + [ToothType.CANINE]
        + [ToothType.PREMOLAR] * 2
        + [ToothType.MOLAR] * 3,
        start=1,
    )
)
_PLACES = (*range(-8, 0), *range(1, 9))
"""An arch from the patient's right to left, counted from the midline."""
_QUADRANTS = {Arch.UPPER: (1, 2), Arch.LOWER: (4, 3)}
_FRONT_PLACES = 3
_PRIMARY_PLACES = 5


@dataclass(frozen=True)
class Identity:
    fdi: int | None = None
    mesial: Side | None = None


def identify(
    row: Sequence[Structure], arch: Arch | None, hints: Hints, sideways: bool
) -> list[Identity]:
    """For the teeth and implants of one arch, in order from the picture's left.

    Every way to lay the row on an arch is tried. A number is given if the header lists it and
    all the ways that fit both header and picture agree on it.
    """
    by_header = {"A": Side.RIGHT, "P": Side.LEFT}.get(_rightward(hints, sideways))
    if by_header and any(s.mesial not in (None, by_header) for s in row):
        return [Identity() for _ in row]
    readings = []
    listed = {fdi for fdi in hints.teeth if arch and (fdi // 10 - 1) % 4 + 1 in _QUADRANTS[arch]}
    if arch and listed:
        for way in _ways(listed, hints, sideways):
            for reading in _readings(row, _PLACES[::way], way, arch, by_header):
                shared = listed.intersection(identity.fdi for identity in reading)
                if len(shared) == min(len(listed), len(row)):
                    readings.append(reading)
    identities = []
    for index, structure in enumerate(row):
        numbers = {reading[index].fdi for reading in readings}
        sides = {reading[index].mesial for reading in readings}
        fdi = numbers.pop() if len(numbers) == 1 else None
        if fdi in listed and _on_side(fdi, hints.laterality):
            identities.append(Identity(fdi, sides.pop() if len(sides) == 1 else None))
        else:
            identities.append(Identity(None, structure.mesial))
    return identities


def _rightward(hints: Hints, sideways: bool) -> str:
    """The patient's direction in which the row runs, as Patient Orientation spells it."""
    if not hints.orientation:
        return ""
    x, y = (axis[:1] for axis in hints.orientation)
    return y.translate(str.maketrans("APLR", "PARL")) if sideways else x


def _ways(listed: set[int], hints: Hints, sideways: bool) -> tuple[int, ...]:
    """1 where the row may run toward the patient's left, and -1 toward the right."""
    # Back teeth run forward or back; L there is what software writes when it does not know.
    if any(fdi % 10 > _FRONT_PLACES for fdi in listed):
        return 1, -1
    return {"L": (1,), "R": (-1,)}.get(_rightward(hints, sideways), (1, -1))


def _readings(
    row: Sequence[Structure], places: Sequence[int], way: int, arch: Arch, by_header: Side | None
) -> Iterator[tuple[Identity, ...]]:
    if not row:
        yield ()
        return
    first = row[0]
    primary = first.tooth_type is ToothType.PRIMARY
    for index, place in enumerate(places[: len(places) - len(row) + 1]):
        mesial = Side.RIGHT if place * way < 0 else Side.LEFT
        if primary:
            fits = abs(place) <= _PRIMARY_PLACES
        else:
            fits = first.tooth_type in (None, _TYPE_AT[abs(place)])
        if fits and (first.mesial or by_header) in (None, mesial):
            quadrant = _QUADRANTS[arch][place > 0] + 4 * primary
            identity = Identity(10 * quadrant + abs(place), mesial)
            for rest in _readings(row[1:], places[index + 1 :], way, arch, by_header):
                yield identity, *rest


def _on_side(fdi: int | None, laterality: str | None) -> bool:
    if fdi is None or laterality not in ("L", "R"):
        return True
    return (fdi // 10 in (2, 3, 6, 7)) == (laterality == "L")
