"""Finding room for labels: inside the picture, on no other label and on no measured line."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dicomnode.analysis.terms import Box, Point, Polygon

_GAP = 1
_PIECES = 4


def _grid(reach: int) -> NDArray[np.float64]:
    """Steps around the origin, the nearest first."""
    steps = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T.astype(np.float64)
    return np.asarray(steps[np.argsort(np.hypot(*steps.T), kind="stable")])


_STEPS = _grid(12)


class Board:
    def __init__(self, width: int, height: int, lines: Iterable[Polygon]) -> None:
        self.width, self.height = width, height
        self._labels = np.empty((0, 4))
        # In pieces, because the box around a slanted line takes far more room than the line.
        ends = np.array([(line[0], line[-1]) for line in lines]).reshape(-1, 2, 2)
        cuts = np.linspace(ends[:, 0], ends[:, 1], _PIECES + 1)
        corners = np.minimum(cuts[:-1], cuts[1:]), np.maximum(cuts[:-1], cuts[1:])
        self._lines = np.concatenate(corners, axis=-1).reshape(-1, 4)

    def place(self, extent: tuple[int, int], wanted: Point) -> Box | None:
        """The free box whose centre is nearest to `wanted`; None if the picture is full."""
        corner = np.subtract(wanted, np.divide(extent, 2))
        near = corner + _STEPS * min(extent) / 5
        anywhere = corner + _STEPS * max(self.width, self.height) / 14
        return (
            self._first_free(near[:1], extent)
            or self._first_free(near[:48], extent)
            or self._first_free(near, extent)
            or self._first_free(anywhere, extent)
            or self._first_free(np.vstack([near, anywhere]), extent, cover_lines=True)
        )

    def place_in_row(self, extent: tuple[int, int], *, from_top: bool) -> Box | None:
        """The next place in reading order along the top edge, or along the bottom one."""
        lefts = sorted({0, *(self._labels[:, 2] + _GAP)})
        tops = sorted({0, *(self._labels[:, 3] + _GAP)})
        if not from_top:
            edges = sorted({self.height, *(self._labels[:, 1] - _GAP)}, reverse=True)
            tops = [edge - extent[1] for edge in edges]
        corners = np.array([(left, top) for top in tops for left in lefts], np.float64)
        return self._first_free(corners, extent, cover_lines=True)

    def _first_free(
        self, corners: NDArray[np.float64], extent: tuple[int, int], cover_lines: bool = False
    ) -> Box | None:
        room = np.subtract((self.width, self.height), extent)
        if room.min() < 0:
            return None
        starts = np.clip(np.rint(corners), 0, room)
        ends = starts + extent
        taken = self._labels if cover_lines else np.vstack([self._labels, self._lines])
        hits = (starts[:, :1] < taken[:, 2] + _GAP) & (ends[:, :1] > taken[:, 0] - _GAP)
        hits &= (starts[:, 1:] < taken[:, 3] + _GAP) & (ends[:, 1:] > taken[:, 1] - _GAP)
        free = np.flatnonzero(~hits.any(axis=1))
        if not len(free):
            return None
        left, top, right, bottom = map(float, (*starts[free[0]], *ends[free[0]]))
        self._labels = np.vstack([self._labels, (left, top, right, bottom)])
        return left, top, right, bottom
