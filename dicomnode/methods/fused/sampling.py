"""Reading maps between their cells. Coordinates run from -1 to 1, edge to edge."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional


@cache
@torch.inference_mode(False)  # training may use it later
def cell_grid(rows: int, columns: int, device: torch.device) -> Tensor:
    """The centre of every cell of a map, row by row."""
    xs, ys = ((torch.arange(n, device=device) * 2 + 1) / n - 1 for n in (columns, rows))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), dim=-1).flatten(0, 1)


def expected_points(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Each heatmap's mean and standard deviation, finer than its cells."""
    chances = heatmaps.flatten(2).softmax(dim=2)
    cells = cell_grid(heatmaps.shape[2], heatmaps.shape[3], heatmaps.device)
    mean = chances @ cells
    return mean, (chances @ cells**2 - mean**2).clamp_min(1e-8).sqrt()


def sampled(maps: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """All channels at each picture's row of points, one point after another; zero outside.

    As `grid_sample`, which takes a CPU five times as long, since it goes channel by channel.
    """
    pictures, channels, rows, columns = maps.shape
    (column, x_share), (row, y_share) = _neighbours(xs, columns), _neighbours(ys, rows)
    row += torch.arange(pictures, device=maps.device)[:, None] * rows
    cells, shares = row[:, None] * columns + column, y_share[:, None] * x_share
    return functional.embedding_bag(
        cells.reshape(4, -1).T,
        maps.permute(0, 2, 3, 1).reshape(-1, channels),
        per_sample_weights=shares.reshape(4, -1).T,
        mode="sum",
    )


def _neighbours(places: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The cell before each place and the one after, and their shares."""
    places = ((places + 1) * count - 1) / 2
    before = places.floor()
    cells = torch.stack([before, before + 1])
    inside = cells.clamp(0, count - 1)
    return inside.long(), (1 - (places - cells).abs()) * (inside == cells)
