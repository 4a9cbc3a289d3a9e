"""The shapes of teeth and implants, in millimetres: x runs distally and y toward the apex.

The origin is the middle of the neck, where the enamel ends.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dicomnode.analysis.terms import Arch, Kind, ToothType
from dicomnode.demo.curves import Curve, spline, strip


@dataclass(frozen=True)
class Tooth:
    """A tooth, or an implant with its crown."""

    kind: Kind
    tooth_type: ToothType | None
    outline: Curve
    """The whole tooth, or the implant's fixture."""
    crown: Curve
    flanks: tuple[Curve, ...]
    """The mesial and the distal surface, each from its reference to its apex."""
    dentine: tuple[Curve, ...] = ()
    """The crown without its enamel."""
    pulp: tuple[Curve, ...] = ()
    shadows: tuple[Curve, ...] = ()
    """What adds a fainter shadow: a palatal root, overlapping cusps, a porcelain crown."""
    fillings: tuple[Curve, ...] = ()
    metal: tuple[Curve, ...] = ()

    def moved(self, move: Callable[[Curve], Curve]) -> Self:
        def each(curves: tuple[Curve, ...]) -> tuple[Curve, ...]:
            return tuple(map(move, curves))

        return replace(
            self,
            outline=move(self.outline),
            crown=move(self.crown),
            flanks=each(self.flanks),
            dentine=each(self.dentine),
            pulp=each(self.pulp),
            shadows=each(self.shadows),
            fillings=each(self.fillings),
            metal=each(self.metal),
        )


def premolar(arch: Arch, rng: np.random.Generator) -> Tooth:
    neck, length = rng.uniform(2.5, 2.8), rng.uniform(13, 14.8)
    width, height = neck + rng.uniform(0.9, 1.15), rng.uniform(6.6, 7.3)
    cusps = [(-0.72, 0.84), (-0.38, 0.95), (-0.05, 1.0), (0.36, 0.94), (0.72, 0.82)]
    crown = _crown(neck, width, height, cusps, rng)
    mesial, distal, canal = _root(-neck, neck, 0, 0.2, length, rng)
    chamber = spline([(0, -2.6), (0.55, -1.6), (0.62, 0.3), (0.4, 2.5), (-0.4, 2.5)])
    chamber = np.vstack([chamber, spline([(-0.4, 2.5), (-0.62, 0.3), (-0.55, -1.6), (0, -2.6)])])
    tooth = Tooth(
        Kind.TOOTH,
        ToothType.PREMOLAR,
        outline=np.vstack([crown, distal, mesial[::-1]]),
        crown=crown,
        flanks=(mesial, distal),
        dentine=(_dentine(crown, neck, height),),
        pulp=(chamber, strip(canal, 1.05, 0.15)),
        shadows=(_cusp_overlap(width, height * (0.72 if arch is Arch.UPPER else 0.64), rng),),
    )
    return _restored(tooth, width, height, (canal,), rng)


def molar(arch: Arch, size: float, rng: np.random.Generator) -> Tooth:
    upper = arch is Arch.UPPER
    neck = size * (rng.uniform(4.0, 4.4) if upper else rng.uniform(4.5, 4.9))
    width, height = neck + rng.uniform(0.95, 1.25), rng.uniform(6.3, 6.9)
    length, trunk = size * rng.uniform(12.2, 13.8), rng.uniform(3.4, 4.4)
    cusps = [(-0.8, 0.9), (-0.5, 1.02), (-0.08, 0.9), (0.33, 1.0), (0.6, 0.93), (0.82, 0.86)]
    crown = _crown(neck, width, height, cusps, rng)
    spread = neck * (rng.uniform(0.35, 0.5) if upper else rng.uniform(0.45, 0.62))
    mesial, inner_mesial, first = _root(-neck, 0, -spread, -0.3, length, rng)
    inner_distal, distal, second = _root(0, neck, spread, 0.2, length - 0.6, rng)
    inner = [side[side[:, 1] > trunk + 1.2] for side in (inner_distal, inner_mesial)]
    middle = (inner[0][0, 0] + inner[1][0, 0]) / 2
    fork = spline([inner[0][0], (middle, trunk), inner[1][0]])
    chamber = spline(
        np.array(
            [(-1, 0.9), (-1, -0.5), (-0.85, -1.9), (-0.4, -0.9), (0.35, -0.8), (0.8, -1.5),
             (0.98, -0.3), (1, 0.9), (0.8, 1.6), (0, 1.1), (-0.8, 1.6), (-1, 0.9)]
        )
        * (neck * rng.uniform(0.36, 0.46), rng.uniform(0.8, 1.1))
    )  # fmt: skip
    canals = tuple(_from_chamber(canal, neck) for canal in (first, second))
    shadows = [_cusp_overlap(width, height * 0.74, rng)]
    if upper:
        left, right, _ = _root(-2.3, 2.3, 0, 0, length + 0.8, rng)
        shadows.append(np.vstack([right, left[::-1], (0, -4)]) * (1, 0.85) + (0, 2))
    tooth = Tooth(
        Kind.TOOTH,
        ToothType.MOLAR,
        outline=np.vstack([crown, distal, inner[0][::-1], fork, inner[1], mesial[::-1]]),
        crown=crown,
        flanks=(mesial, distal),
        dentine=(_dentine(crown, neck, height),),
        pulp=(chamber, *(strip(canal, 0.75, 0.12) for canal in canals)),
        shadows=tuple(shadows),
    )
    return _restored(tooth, width, height, canals, rng)


def implant(rng: np.random.Generator) -> Tooth:
    """A bone-level screw under a molar's crown of porcelain on metal."""
    radius, length = rng.uniform(2.2, 2.6), rng.uniform(10, 12)
    shoulder, pitch = rng.uniform(2.0, 2.6), rng.uniform(0.75, 0.95)
    y = np.linspace(0, length, 160)
    taper = 1 - rng.uniform(0.1, 0.25) * (y / length) ** 2
    tip = np.sqrt(1 - np.clip((y - length + 1.1) / 1.1, 0, 1) ** 2.5)
    flanks, threads = [], []
    for side in (-1, 1):
        core = radius * taper * tip
        groove = np.clip(np.abs((y / pitch + side / 4) % 1 - 0.5) * 2.6 - 0.15, 0, 1)
        depth = 0.3 * groove * np.clip((y - 1.2) * 3, 0, 1) * tip
        flanks.append(np.column_stack([side * core, y + shoulder]))
        threads.append(np.column_stack([side * (core - depth), y + shoulder]))
    width, height = rng.uniform(4.6, 5.1), rng.uniform(6.4, 6.9)
    cusps = [(-0.8, 0.9), (-0.45, 1.0), (0, 0.92), (0.45, 1.0), (0.8, 0.9)]
    crown = _crown(radius + 0.5, width, height, cusps, rng)
    stem = spline([(radius - 0.8, shoulder), (radius - 0.55, shoulder / 2), (radius + 0.5, 0)])
    abutment = np.vstack([stem, (stem * (-1, 1))[::-1]])
    bore = np.array([(-0.7, 4.2), (0.7, 4.2), (0.7, 5.6), (0, 6), (-0.7, 5.6)])
    return Tooth(
        Kind.IMPLANT,
        None,
        outline=np.vstack([threads[0], threads[1][::-1]]),
        crown=np.vstack([stem * (-1, 1), crown, stem[::-1]]),
        flanks=tuple(flanks),
        pulp=(bore + np.array([0, shoulder]),),
        shadows=(crown,),
        fillings=(abutment,),
        metal=(_dentine(crown, radius + 0.5, height)[:-2],),
    )


def _crown(
    neck: float,
    width: float,
    height: float,
    cusps: list[tuple[float, float]],
    rng: np.random.Generator,
) -> Curve:
    """From the mesial end of the enamel over the cusps to the distal one; widths are halves."""
    flare = width - neck
    side = np.array(
        [(neck, 0), (neck + 0.55 * flare, -0.18 * height), (neck + 0.95 * flare, -0.45 * height),
         (width - 0.05, -0.7 * height)]
    )  # fmt: skip
    top = (np.array(cusps) + rng.normal(0, 0.018, (len(cusps), 2))) * (width, -height)
    return spline(np.vstack([side * (-1, 1), top, side[::-1]]))


def _dentine(crown: Curve, neck: float, height: float) -> Curve:
    """The enamel thins to nothing at the neck, and that edge is what a reader looks for."""
    x, y = crown.T
    rise = np.clip(-y / height, 0, 1)
    inward = 1.3 * np.minimum(rise / 0.6, 1) ** 0.6 / np.abs(x).max()
    inner = np.column_stack([x * (1 - inward), y * (1 - 0.24 * rise**2)])
    return np.vstack([inner, [(neck, 1), (-neck, 1)]])


def _root(
    left: float, right: float, tip_x: float, bow: float, length: float, rng: np.random.Generator
) -> tuple[Curve, Curve, Curve]:
    """The two sides and the middle of a root, each from the neck to the apex."""
    t = np.array([0, 0.15, 0.35, 0.55, 0.75, 0.9, 0.975, 1])
    girth = np.array([1, 0.9, 0.81, 0.71, 0.57, 0.41, 0.23, 0]) * (right - left) / 2
    start = (left + right) / 2
    middle = start + (tip_x - start) * t**2 + bow * np.sin(np.pi * t)
    middle += rng.uniform(0.2, 1.6) * t**3
    sides = (spline(np.column_stack([middle + way * girth, t * length])) for way in (-1, 1, 0))
    first, second, canal = sides
    return first, second, canal[canal[:, 1] < length - 0.4]


def _from_chamber(canal: Curve, neck: float) -> Curve:
    x, y = canal[canal[:, 1] > 0.6].T
    return np.column_stack([x - np.sign(x[0]) * 0.2 * neck * np.exp(-(y - 0.6) / 1.8), y])


def _cusp_overlap(width: float, height: float, rng: np.random.Generator) -> Curve:
    """The beam runs along the enamel of the biting surface, which shows as a bright band."""
    x = np.linspace(-0.78, 0.78, 7) * width
    top = np.column_stack([x, -height - 0.55 + rng.normal(0, 0.22, 7)])
    bottom = np.column_stack([x, -height + 0.9 * np.cos(x / width * 2) + rng.normal(0, 0.15, 7)])
    return spline(np.vstack([top, bottom[::-1], top[:1]]))


def _restored(
    tooth: Tooth, width: float, height: float, canals: tuple[Curve, ...], rng: np.random.Generator
) -> Tooth:
    luck = rng.random()
    if luck < 0.12:
        root_fillings = tuple(strip(canal, 1.0, 0.3) for canal in canals)
        return replace(tooth, metal=(tooth.crown,), fillings=root_fillings, pulp=())
    if luck > 0.55:
        return tooth
    corners = [(0, 0.85), (0.4, 0.85), (0.53, 0.68), (0.25, 0.52), (-0.15, 0.6), (-0.5, 0.6),
               (-0.44, 0.84)]  # fmt: skip
    cavity = (np.array(corners) + rng.normal(0, 0.035, (7, 2))) * (width, -height)
    filling = (spline(np.vstack([cavity, cavity[:1]])),)
    return replace(tooth, metal=filling) if luck < 0.38 else replace(tooth, fillings=filling)
