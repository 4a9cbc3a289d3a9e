"""Fitting each site's confidence on pictures that training never saw."""

import numpy as np
import torch

from dicomnode.methods.fused.canvas import Floats, fit
from dicomnode.methods.fused.method import Fused
from dicomnode.methods.fused.network import BONE, REFERENCE
from dicomnode.methods.fused.weights import Model
from dicomnode.training.examples import SAME_SITE_MM, Example

TOLERANCE_MM = 0.5
"""A site's confidence is the chance that its level is within this of the label's."""
LEAST_SITES = 100


def calibrate(model: Model, examples: list[Example], device: torch.device) -> tuple[float, ...]:
    """New coefficients, or the model's own where there are too few sites to fit any."""
    method = Fused(model, device)
    outcomes = [outcome for example in examples for outcome in _outcomes(method, example)]
    if len(outcomes) < LEAST_SITES:
        return model.calibration
    doubts, right = map(np.array, zip(*outcomes, strict=True))
    return tuple(logistic_fit(doubts, right).round(4).tolist())


def _outcomes(method: Fused, example: Example) -> list[tuple[Floats, bool]]:
    (sight,) = method.see([fit(example.pixels)])
    found = [s for patch in sight.patches for s in patch.sightings if s.gives_a_level()]
    if not found:
        return []
    lines = np.array([sight.canvas.stored(s.points[[REFERENCE, BONE]]) for s in found])
    levels = np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1)
    outcomes = []
    for posed in example.structures:
        for side in np.flatnonzero(posed.measured()):
            line = posed.label.points[side, [REFERENCE, BONE]]
            apart = np.linalg.norm(lines - line, axis=2) * example.mm_per_pixel
            nearest = apart.sum(axis=1).argmin()
            if apart[nearest].min() < SAME_SITE_MM:
                error = abs(levels[nearest] - posed.levels()[side]) * example.mm_per_pixel
                outcomes.append((found[nearest].doubts(), bool(error <= TOLERANCE_MM)))
    return outcomes


def logistic_fit(terms: Floats, outcomes: Floats) -> Floats:
    """Newton's method, with a light ridge so that it also ends where all outcomes are alike."""
    coefficients, ridge = np.zeros(terms.shape[1]), 0.05 * np.eye(terms.shape[1])
    for _ in range(25):
        chances = 1 / (1 + np.exp(-terms @ coefficients))
        slope = terms.T @ (outcomes - chances) - ridge @ coefficients
        coefficients += np.linalg.solve((terms.T * chances * (1 - chances)) @ terms + ridge, slope)
    return coefficients
