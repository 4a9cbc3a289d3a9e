"""Which pipelines an image takes, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.radiograph import Hints, Radiograph
from dicomnode.analysis.rules import Rule
from dicomnode.analysis.terms import Arch, Kind, Pipeline, View
from dicomnode.errors import OutOfScopeError

if TYPE_CHECKING:
    from pydicom import Dataset

LEAST_SIDE_PIXELS = 64
LEAST_GREY_RANGE = 4


@dataclass(frozen=True)
class Decision:
    """What is settled before the picture is looked at; without a view, the picture decides."""

    view: View | None = None
    by: str | None = None


@dataclass(frozen=True)
class Route:
    view: View
    pipelines: tuple[Pipeline, ...]
    reason: str


def decide(
    rules: Sequence[Rule], header: "Dataset | None", calling_ae: str | None, view: View | None
) -> Decision:
    """Apply the user's choice, or else the first rule that matches, which may skip the image."""
    if view:
        return Decision(view, "the user's choice")
    for rule in rules:
        if rule.match.matches(header, calling_ae):
            by = f'rule "{rule.name}"'
            if rule.action == "skip":
                raise OutOfScopeError(f"skipped by {by}")
            return Decision(None if rule.action == "picture" else View(rule.action), by)
    return Decision()


def refuse_empty(radiograph: Radiograph) -> None:
    rows, columns = radiograph.pixels.shape
    if min(rows, columns) < LEAST_SIDE_PIXELS:
        raise OutOfScopeError(f"the image is too small for a radiograph: {columns}×{rows} pixels")
    step = max(1, min(rows, columns) // LEAST_SIDE_PIXELS)
    # Percentiles, so that a dead pixel or a burnt-in mark does not pass for content.
    dark, bright = np.percentile(radiograph.pixels[::step, ::step], (1, 99))
    if bright - dark < LEAST_GREY_RANGE:
        raise OutOfScopeError("the image is blank")


def route(decision: Decision, anatomy: Anatomy, hints: Hints) -> Route:
    if not anatomy.intraoral:
        raise OutOfScopeError("the picture is not an intraoral radiograph")
    view, reason = _view(decision, anatomy, hints)
    pipelines = [Pipeline(view)]
    if any(structure.kind is Kind.IMPLANT for structure in anatomy.structures):
        pipelines.append(Pipeline.IMPLANT)
        reason += "; an implant is seen"
    return Route(view, tuple(pipelines), reason)


def _view(decision: Decision, anatomy: Anatomy, hints: Hints) -> tuple[View, str]:
    if decision.view:
        reason = f"{decision.view} by {decision.by}"
        return decision.view, reason + _dissent("the picture looks", anatomy.view, decision.view)
    # The picture outranks the header, whose codes and descriptions often speak of a whole study.
    if anatomy.view:
        reason = f"{anatomy.view} by the picture"
        if decision.by:
            reason += f", to which {decision.by} leaves it"
        return anatomy.view, reason + _dissent("the header says", hints.view, anatomy.view)
    if hints.view:
        return hints.view, f"{hints.view} by the header"
    if {structure.arch for structure in anatomy.structures} >= set(Arch):
        return View.BITEWING, "bitewing, as the picture shows both arches"
    return View.PERIAPICAL, "periapical, as nothing points to a bitewing"


def _dissent(who: str, theirs: View | None, chosen: View) -> str:
    return f", although {who} {theirs}" if theirs and theirs is not chosen else ""
