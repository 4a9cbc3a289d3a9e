"""Radiographs made from a seed and from no real image, with their true anatomy."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.geometry import bounds
from dicomnode.analysis.radiograph import Radiograph, Spacing
from dicomnode.analysis.terms import Arch, Point, Polygon, Side, View
from dicomnode.demo.curves import Curve, turned
from dicomnode.demo.exposure import SPACING_MM, Pose, absorption, bite_tab, expose
from dicomnode.demo.jaws import FAR_MM, FIRST_PLACE, Condition, Jaw, grow_jaw

__all__ = ["Condition", "Generated", "Scene", "generate"]

SENSOR_SHAPE = 640, 900
PLATE_SHAPE = 752, 1000
BITE_GAP_MM = 1.7


class Scene(StrEnum):
    PERIAPICAL_UPPER = "periapical-upper"
    PERIAPICAL_LOWER = "periapical-lower"
    BITEWING = "bitewing"
    IMPLANT = "implant"


@dataclass(frozen=True, eq=False)
class Generated:
    pixels: NDArray[np.uint8]
    spacing_mm: float
    anatomy: Anatomy
    """The truth."""
    teeth: tuple[int, ...]
    """The FDI number of each of the anatomy's structures."""

    @property
    def radiograph(self) -> Radiograph:
        spacing = Spacing(self.spacing_mm, self.spacing_mm, "ImagerPixelSpacing")
        return Radiograph(self.pixels, spacing)


def generate(scene: Scene | str, seed: int = 0, *, condition: Condition | None = None) -> Generated:
    """Without a `condition` for all its gaps, each arch has one gap of each."""
    scene = Scene(scene)
    rng = np.random.default_rng([seed, list(Scene).index(scene)])
    bitewing = scene is Scene.BITEWING
    shape = PLATE_SHAPE if bitewing else SENSOR_SHAPE
    arches = {
        Scene.PERIAPICAL_UPPER: [Arch.UPPER],
        Scene.PERIAPICAL_LOWER: [Arch.LOWER],
        Scene.BITEWING: list(Arch),
        Scene.IMPLANT: [list(Arch)[rng.integers(2)]],
    }[scene]
    mesial, tilt = list(Side)[rng.integers(2)], rng.uniform(-3, 3)
    absorbed = np.zeros(shape, np.float32)
    structures: list[Structure] = []
    numbers, bone = [], []
    for arch in arches:
        mixed = [list(Condition)[index] for index in rng.permutation(3)]
        jaw = grow_jaw(
            arch,
            [condition] * 3 if condition else mixed,
            rng,
            with_implant=scene is Scene.IMPLANT,
            deepest_mm=5.2 if bitewing else 6.8,
        )
        rows, columns = np.multiply(shape, SPACING_MM) / 2
        biting_plane = BITE_GAP_MM / 2 if bitewing else rng.uniform(1.2, 2.2) - rows
        start = -columns - rng.uniform(0.6, 2.2)
        pose = _pose(arch, mesial, (start, biting_plane), tilt, shape)
        absorbed += absorption(jaw, pose, shape, rng)
        if bitewing and arch is Arch.LOWER:
            absorbed += bite_tab(pose, shape, rng)
        structures += _structures(jaw, pose, mesial, shape)
        # Seen from the cheek, the teeth of the patient's left have their mesial side to the left.
        quadrant = {Arch.UPPER: (1, 2), Arch.LOWER: (4, 3)}[arch][mesial is Side.LEFT]
        numbers += [10 * quadrant + FIRST_PLACE + index for index in range(len(jaw.teeth))]
        below = np.vstack([jaw.margin, (FAR_MM, FAR_MM), (-FAR_MM, FAR_MM)])
        bone.append(_polygon(pose(below), shape))
    view = View.BITEWING if bitewing else View.PERIAPICAL
    anatomy = Anatomy(view=view, structures=tuple(structures), bone=tuple(bone))
    return Generated(expose(absorbed, rng), SPACING_MM, anatomy, tuple(numbers))


def _pose(arch: Arch, mesial: Side, offset: Point, tilt: float, shape: tuple[int, int]) -> Pose:
    flips = (1 if mesial is Side.LEFT else -1, 1 if arch is Arch.LOWER else -1)
    middle = np.array(shape[::-1]) / 2
    return lambda curve: turned(np.add(curve, offset) * flips, tilt) / SPACING_MM + middle


def _structures(jaw: Jaw, pose: Pose, mesial: Side, shape: tuple[int, int]) -> list[Structure]:
    def seen(point: Curve | None) -> Point | None:
        if point is None:
            return None
        x, y = pose(point).round(1).tolist()
        return (x, y) if 0 <= x <= shape[1] and 0 <= y <= shape[0] else None

    sides = list(Side) if mesial is Side.LEFT else list(Side)[::-1]
    structures = []
    for tooth, contacts in zip(jaw.teeth, jaw.contacts, strict=True):
        sites = {
            side: Landmarks(side, seen(flank[0]), seen(at.bone), seen(flank[-1]), seen(at.crest))
            for side, flank, at in zip(sides, tooth.flanks, contacts, strict=True)
        }
        outline = _polygon(pose(tooth.outline), shape)
        structures.append(
            Structure(
                kind=tooth.kind,
                box=bounds(outline),
                outline=outline,
                crown=_polygon(pose(tooth.crown), shape),
                arch=jaw.arch,
                tooth_type=tooth.tooth_type,
                mesial=mesial,
                sites=tuple(sites[side] for side in Side),
            )
        )
    return structures


def _polygon(points: Curve, shape: tuple[int, int]) -> Polygon:
    return tuple((x, y) for x, y in np.clip(points, 0, shape[::-1]).round(1).tolist())
