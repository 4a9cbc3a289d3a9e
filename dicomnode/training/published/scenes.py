"""What the published methods learn from, derived from outlines and landmarks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dicomnode.analysis.geometry import Scale
from dicomnode.analysis.measuring import class_of
from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats
from dicomnode.methods.fused.network import BONE, CREST, REFERENCE
from dicomnode.methods.published.networks import Verdict
from dicomnode.training.carving import Cut, carvable_sites, carve
from dicomnode.training.coco import LabelledImage
from dicomnode.training.examples import Example, Posed, prepare

WIDEST_GAP_MM = 6.0
_PIXELS = Scale(1, 1, known=False)


def gathered[T](
    images: Sequence[LabelledImage],
    derive: Callable[[Example, np.random.Generator], Iterable[T]],
) -> list[T]:
    """All that `derive` makes of each picture, once its teeth stand upright."""

    def one(number: int) -> list[T]:
        return list(derive(upright(prepare(images[number])), np.random.default_rng(number)))

    with ThreadPoolExecutor(3) as pool:
        return [item for items in pool.map(one, range(len(images))) for item in items]


def upright(example: Example) -> Example:
    if sum(abs(s.axis[0]) - abs(s.axis[1]) for s in example.structures) <= 0:
        return example
    moved = example.moved(np.ascontiguousarray(example.pixels.T), lambda points: points[..., ::-1])
    turned = (replace(s, axis=s.axis[::-1]).mirrored() for s in moved.structures)
    return replace(moved, structures=tuple(turned))


def left_to_right(posed: Posed) -> Posed:
    """With its sides in the picture's order."""
    return posed if posed.axis[1] > 0 else posed.mirrored()


def with_carvings(
    example: Example, copies: int, cuts: Sequence[Cut], rng: np.random.Generator
) -> Iterator[Example]:
    """The example, then copies of it with each of the cuts made at some site."""
    yield example
    for _ in range(copies):
        carved = example
        for cut in cuts:
            if sites := carvable_sites(carved):
                carved = carve(carved, sites[rng.integers(len(sites))], cut, rng)
        if carved is not example:
            yield carved


@dataclass(frozen=True, eq=False)
class Region:
    """From the middle of one tooth to the middle of the next."""

    box: Floats
    verdict: Verdict


def interdental_regions(example: Example) -> Iterator[Region]:
    mm, height = 1 / example.mm_per_pixel, example.pixels.shape[0]
    for down in (1, -1):
        row = [left_to_right(s) for s in example.structures if s.axis[1] * down > 0]
        row = [posed for posed in row if posed.label.visibility[:, REFERENCE].any()]
        for pair in pairwise(sorted(row, key=lambda posed: _middle(posed, mm))):
            facing = [(posed, side) for posed, side in zip(pair, (1, 0), strict=True)]
            if any(posed.label.kind is Kind.IMPLANT for posed in pair) or not all(
                posed.label.visibility[side, REFERENCE] for posed, side in facing
            ):
                continue
            necks = np.array([posed.label.points[side, REFERENCE] for posed, side in facing])
            left, right = (_middle(posed, mm) for posed in pair)
            if np.hypot(*(necks[1] - necks[0])) > WIDEST_GAP_MM * mm or right - left < 2 * mm:
                continue
            depth = max(posed.levels()[side] for posed, side in facing)
            reach = np.array([-3 * mm, max(9 * mm, depth + 3 * mm)])
            top, bottom = np.sort(np.clip(necks[:, 1].mean() + down * reach, 0, height))
            yield Region(np.array([left, top, right, bottom]), _verdict(facing))


def _middle(posed: Posed, mm: float) -> float:
    """The x of the tooth's middle, at its neck."""
    label = posed.label
    neck = label.points[label.visibility[:, REFERENCE] > 0, REFERENCE].mean(axis=0)
    distances = np.abs((label.outline - neck) @ posed.axis)
    band = label.outline[distances <= distances.min() + mm, 0]
    return float(band.min() + band.max()) / 2


def _verdict(facing: list[tuple[Posed, int]]) -> Verdict:
    """Of two defects in one gap, the deeper decides."""
    defects = [
        (posed.levels()[side], _PIXELS.angle(*posed.label.points[side, [REFERENCE, BONE, CREST]]))
        for posed, side in facing
        if posed.label.visibility[side, [REFERENCE, BONE, CREST]].all()
    ]
    if not defects:
        return Verdict.NO_DEFECT
    return Verdict[class_of(max(defects)[1]).name]
