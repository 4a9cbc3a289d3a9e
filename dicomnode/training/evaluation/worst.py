"""A sheet of the sites where finding and label are furthest apart."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dicomnode.training.coco import LabelledImage
from dicomnode.training.evaluation.matching import Comparison, SitePair
from dicomnode.training.examples import SENSOR_MM

ROWS, COLUMNS = 4, 5


def _mm(image: LabelledImage) -> float:
    return image.mm_per_pixel or SENSOR_MM / max(image.width, image.height)


def _miss(case: tuple[LabelledImage, SitePair]) -> float:
    """A site that was not measured counts as if it had been read as healthy."""
    image, pair = case
    if pair.found is None:
        return pair.truth.level * _mm(image) - 2
    return abs(pair.found.level - pair.truth.level) * _mm(image)


def draw_worst(comparisons: list[Comparison], path: Path) -> None:
    cases = [(comparison.image, pair) for comparison in comparisons for pair in comparison.sites]
    cases.sort(key=_miss, reverse=True)
    figure = Figure((3 * COLUMNS, 3.2 * ROWS), layout="constrained")
    figure.suptitle("The worst sites: the label in blue, the finding in orange")
    for number, case in enumerate(cases[: ROWS * COLUMNS], 1):
        _draw(figure.add_subplot(ROWS, COLUMNS, number), *case)
    figure.savefig(path, dpi=100)


def _draw(axes: Axes, image: LabelledImage, pair: SitePair) -> None:
    axes.imshow(image.read(), cmap="gray", extent=(0, image.width, image.height, 0))
    for reading, colour in ((pair.truth, "#56b4e9"), (pair.found, "#e69f00")):
        if reading:
            axes.plot(*np.transpose([reading.reference, reading.bone]), ".-", color=colour, lw=1)
    x, y = np.mean([pair.truth.reference, pair.truth.bone], axis=0)
    reach = max(8 / _mm(image), math.dist(pair.truth.reference, pair.truth.bone))
    scale, unit = (image.mm_per_pixel, "mm") if image.mm_per_pixel else (1, "pixels")
    found = f"found {pair.found.level * scale:.1f}" if pair.found else "not measured"
    title = f"{image.path.name}\nlabelled {pair.truth.level * scale:.1f} {unit}, {found}"
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), xticks=[], yticks=[])
