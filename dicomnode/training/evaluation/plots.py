"""Plots of agreement, and of what the confidence is worth."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dicomnode.analysis.terms import Kind
from dicomnode.methods.fused.canvas import Floats
from dicomnode.training.calibration import TOLERANCE_MM
from dicomnode.training.evaluation.matching import Comparison

_BLUE, _ORANGE = "#0072b2", "#d55e00"


def _tooth_sites(comparisons: list[Comparison]) -> Floats:
    """Labelled and found millimetres, labelled and found percent, confidence; NaN if unknown."""
    rows = []
    for comparison in comparisons:
        mm = comparison.image.mm_per_pixel or np.nan
        for pair in comparison.sites:
            if pair.found and pair.site and pair.structure.kind is Kind.TOOTH:
                levels = pair.truth.level * mm, pair.found.level * mm
                rows.append((*levels, pair.truth.percent, pair.found.percent, pair.site.confidence))
    return np.array(rows, float).reshape(-1, 5)


def _known(rows: Floats) -> Floats:
    return rows[np.isfinite(rows).all(axis=1)]


def plot_agreement(comparisons: list[Comparison], path: Path) -> None:
    sites, figure = _tooth_sites(comparisons), Figure((11, 4.5), layout="constrained")
    level, loss = figure.subplots(1, 2)
    _bland_altman(level, _known(sites[:, :2]), "Bone level", "mm")
    _bland_altman(loss, _known(sites[:, 2:4]), "Bone loss", "%")
    figure.savefig(path, dpi=100)


def _bland_altman(axes: Axes, pairs: Floats, title: str, unit: str) -> None:
    axes.set(
        title=f"{title}, {len(pairs)} tooth sites",
        xlabel=f"Mean of label and finding ({unit})",
        ylabel=f"Finding minus label ({unit})",
    )
    if len(pairs) < 2:
        return
    differences = pairs[:, 1] - pairs[:, 0]
    bias, reach = differences.mean(), 1.96 * differences.std(ddof=1)
    axes.scatter(pairs.mean(axis=1), differences, s=10, alpha=0.5, color=_BLUE, linewidths=0)
    axes.axhline(bias, color=_ORANGE, label=f"bias {bias:+.2f}")
    limits = f"95% limits {bias - reach:+.2f} to {bias + reach:+.2f}"
    axes.axhline(bias - reach, color=_ORANGE, linestyle="--", label=limits)
    axes.axhline(bias + reach, color=_ORANGE, linestyle="--")
    axes.legend()


def plot_confidence(comparisons: list[Comparison], path: Path) -> None:
    sites = _known(_tooth_sites(comparisons)[:, [0, 1, 4]])
    sites = sites[np.argsort(-sites[:, 2], kind="stable")]
    errors, confidences = np.abs(sites[:, 1] - sites[:, 0]), sites[:, 2]
    labelled = sum(
        pair.structure.kind is Kind.TOOTH
        for comparison in comparisons
        if comparison.image.mm_per_pixel
        for pair in comparison.sites
    )
    figure = Figure((11, 4.5), layout="constrained")
    coverage, reliability = figure.subplots(1, 2)
    coverage.set(
        title="Error against coverage",
        xlabel="Share of labelled tooth sites measured, the surest first",
        ylabel="Mean level error (mm)",
        xlim=(0, 1),
    )
    reliability.set(
        title="Calibration",
        xlabel="Confidence",
        ylabel=f"Share of levels within {TOLERANCE_MM} mm of the label",
    )
    reliability.plot((0, 1), (0, 1), color="grey", linestyle="--")
    if len(sites):
        taken = np.arange(1, len(sites) + 1)
        steady = slice(len(sites) // 50, None)  # a mean of the first few only jumps about
        coverage.plot((taken / labelled)[steady], (errors.cumsum() / taken)[steady], color=_BLUE)
        coverage.set_ylim(bottom=0)
        groups = np.array_split(np.c_[confidences, errors <= TOLERANCE_MM], min(len(sites), 8))
        reliability.plot(*np.transpose([group.mean(axis=0) for group in groups]), "o-", color=_BLUE)
    figure.savefig(path, dpi=100)
