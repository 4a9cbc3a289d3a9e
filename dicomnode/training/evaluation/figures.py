"""Figures with 95% intervals, from a bootstrap over pictures, whose sites are not independent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dicomnode.methods.fused.canvas import Floats
from dicomnode.training.evaluation.observations import Observation

RESAMPLES = 1000
LEAST_COUNT = 3


@dataclass(frozen=True)
class Figure:
    """All but the count are None where there are too few observations."""

    count: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


def figures(pictures: list[Iterable[Observation]]) -> dict[str, Figure]:
    columns = defaultdict(list)
    for number, observations in enumerate(pictures):
        for name, value in observations:
            columns[name].append((number, value))
    size = len(pictures)
    drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    # How often each picture counts: once in the first row, then as each resample drew it.
    repeats = np.vstack([np.ones(size), drawn])
    result = {}
    for name, column in sorted(columns.items()):
        numbers, values = map(np.array, zip(*column, strict=True))
        statistic = _agreement if values.ndim == 2 else _mean
        with np.errstate(divide="ignore", invalid="ignore"):
            estimates = statistic(values.astype(float), repeats[:, numbers])
        if len(values) < LEAST_COUNT or not np.isfinite(estimates[0]):
            result[name] = Figure(len(values))
        else:
            interval = np.percentile(estimates[np.isfinite(estimates)], (2.5, 97.5))
            result[name] = Figure(len(values), float(estimates[0]), *interval.tolist())
    return result


def _mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(weights @ values / weights.sum(axis=1))


def _agreement(pairs: Floats, weights: Floats) -> Floats:
    """ICC(2,1). For two raters its mean squares follow from the pairs' sums and differences."""
    count = weights.sum(axis=1)

    def half_variance(values: Floats) -> Floats:
        variance = _mean(values**2, weights) - _mean(values, weights) ** 2
        return np.asarray(variance * count / (count - 1) / 2)

    differences = pairs[:, 1] - pairs[:, 0]
    sites, residual = half_variance(pairs.sum(axis=1)), half_variance(differences)
    raters = count * _mean(differences, weights) ** 2 / 2
    return np.asarray((sites - residual) / (sites + residual + 2 * (raters - residual) / count))
