"""A quadrant's back teeth in their bone, in millimetres: x runs distally, y toward the apices."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from dicomnode.analysis.terms import Arch, Kind
from dicomnode.demo import teeth
from dicomnode.demo.curves import Curve, point_at, spline, turned
from dicomnode.demo.teeth import Tooth

FIRST_PLACE = 4
"""The row starts at the first premolar, the fourth tooth from the midline."""
FAR_MM = 60.0
"""Beyond the edge of any picture."""


class Condition(StrEnum):
    """The state of the bone between two teeth."""

    HEALTHY = "healthy"
    HORIZONTAL_LOSS = "horizontal loss"
    ANGULAR_DEFECT = "angular defect"


@dataclass(frozen=True)
class Contact:
    """Where bone meets one flank."""

    bone: Curve
    crest: Curve | None = None


@dataclass(frozen=True)
class Jaw:
    arch: Arch
    teeth: tuple[Tooth, ...]
    contacts: tuple[tuple[Contact, Contact], ...]
    """For each tooth, mesial and distal."""
    margin: Curve
    """The coronal edge of the bone."""
    walls: Curve
    """The same across the defects, where a thin plate of bone is left before and behind."""


def grow_jaw(
    arch: Arch,
    conditions: Sequence[Condition],
    rng: np.random.Generator,
    *,
    with_implant: bool = False,
    deepest_mm: float,
) -> Jaw:
    """Two premolars and two molars with the biting plane at y = 0; a condition for each gap."""
    first_molar = teeth.implant(rng) if with_implant else teeth.molar(arch, 1.0, rng)
    shapes = (teeth.premolar(arch, rng), teeth.premolar(arch, rng), first_molar)
    row = _line_up((*shapes, teeth.molar(arch, 0.95, rng)), rng)
    contacts = [_level(row[0], 0, rng.uniform(1.0, 1.5))]
    for before, after, condition in zip(row[:-1], row[1:], conditions, strict=True):
        contacts += _gap(before, after, condition, deepest_mm, rng)
    contacts.append(_level(row[-1], 1, rng.uniform(1.0, 1.5)))
    pairs = tuple(zip(contacts[::2], contacts[1::2], strict=True))
    rise = -1.0 if arch is Arch.LOWER else 0.4  # the ramus climbs, the tuberosity falls away
    first, last = contacts[0].bone, contacts[-1].bone
    start = np.array([(-FAR_MM, first[1])])
    end = last + spline([(0, 0), (2, 0.2 * rise), (5, 1.4 * rise), (9, 5 * rise), (30, 12 * rise)])
    margin, walls = [start], [start]
    for mesial, distal in pairs:
        across = spline([mesial.bone, (mesial.bone + distal.bone) / 2 + (0, 0.5), distal.bone])
        tops = [c.bone if c.crest is None else c.crest for c in (mesial, distal)]
        margin += [tops[0], across, tops[1]]
        walls += tops
    return Jaw(arch, row, pairs, np.vstack([*margin, end]), np.vstack([*walls, end]))


def _line_up(shapes: Sequence[Tooth], rng: np.random.Generator) -> tuple[Tooth, ...]:
    row, x = [], 0.0
    for index, shape in enumerate(shapes):
        lean = -rng.uniform(0, 3) - 1.8 * index

        def place(curve: Curve, lean: float = lean, shape: Tooth = shape, x: float = x) -> Curve:
            corner: Curve = turned(shape.crown, lean).min(axis=0)
            return turned(curve, lean) - corner + (x, 0)

        row.append(shape.moved(place))
        x = row[-1].crown[:, 0].max() - rng.uniform(0, 0.2)
    return tuple(row)


def _level(tooth: Tooth, flank: int, level_mm: float) -> Contact:
    return Contact(point_at(tooth.flanks[flank], level_mm))


def _gap(
    before: Tooth, after: Tooth, condition: Condition, deepest_mm: float, rng: np.random.Generator
) -> list[Contact]:
    sides = (before, 1), (after, 0)
    if condition is Condition.HORIZONTAL_LOSS:
        level = rng.uniform(3.2, deepest_mm - 0.6)
    else:
        level = rng.uniform(1.0, 1.5)
    # A fixture's shoulder already lies below its neighbours' enamel.
    levels = [max(level - 1.6, 0.5) if t.kind is Kind.IMPLANT else level for t, _ in sides]
    contacts = [
        _level(tooth, flank, mm + rng.uniform(-0.15, 0.15))
        for (tooth, flank), mm in zip(sides, levels, strict=True)
    ]
    if condition is Condition.ANGULAR_DEFECT:
        kinds = [tooth.kind for tooth, _ in sides]
        hit = kinds.index(Kind.IMPLANT) if Kind.IMPLANT in kinds else int(rng.integers(2))
        top, neighbour = contacts[hit].bone, contacts[1 - hit].bone
        share = min(0.8, rng.uniform(1.6, 3.0) / np.linalg.norm(neighbour - top))
        crest = top + share * (neighbour - top) + (0, 0.3)
        depth = rng.uniform(2.9, deepest_mm - 1.7)
        contacts[hit] = Contact(_level(*sides[hit], levels[hit] + depth).bone, crest)
    return contacts
