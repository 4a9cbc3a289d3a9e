"""From what the network saw on the canvas to anatomy in the stored picture."""

from dataclasses import dataclass

import numpy as np

from dicomnode.analysis.anatomy import Anatomy, Structure
from dicomnode.analysis.geometry import bounds
from dicomnode.analysis.terms import Kind, Polygon, Side, ToothType, View
from dicomnode.methods.fused import outlines
from dicomnode.methods.fused.bearings import Bearing, bearings
from dicomnode.methods.fused.canvas import Canvas, Floats
from dicomnode.methods.fused.detection import Detection
from dicomnode.methods.fused.frames import across, patch_to_canvas
from dicomnode.methods.fused.network import BONE_REGION, IMPLANT_CROWN_REGION, NOT_INTRAORAL
from dicomnode.methods.fused.sites import Sighting, as_points

MOST_DOUBT, MOST_DOUBT_WITHOUT_TEETH = 0.5, 0.02
"""The chance of not being intraoral up to which a picture is still analysed."""


@dataclass(frozen=True, eq=False)
class Patch:
    """The network's look at one detection."""

    detection: Detection
    masks: Floats
    sightings: list[Sighting]
    upper: float
    unassessable: float
    tooth_type: Floats
    mesial: Floats

    def outline(self, crown_only: bool = False) -> Floats | None:
        logits = self.masks.min(axis=0) if crown_only else self.masks[0]
        return outlines.patch_outline(logits, patch_to_canvas(self.detection.frame))


@dataclass(frozen=True, eq=False)
class Sight:
    canvas: Canvas
    scene: Floats
    regions: Floats
    patches: list[Patch]


def decode(sight: Sight, calibration: tuple[float, ...]) -> Anatomy:
    if sight.scene[NOT_INTRAORAL] > (MOST_DOUBT if sight.patches else MOST_DOUBT_WITHOUT_TEETH):
        return Anatomy(intraoral=False)
    bone = outlines.region_outlines(sight.regions[BONE_REGION], least_area=400)
    return Anatomy(
        view=list(View)[sight.scene[:NOT_INTRAORAL].argmax()],
        structures=_structures(sight, calibration),
        bone=tuple(as_points(sight.canvas.stored(outline)) for outline in bone),
    )


def _structures(sight: Sight, calibration: tuple[float, ...]) -> tuple[Structure, ...]:
    candidates = [patch.outline() for patch in sight.patches]
    kinds = [patch.detection.kind for patch in sight.patches]
    kept = {sight.patches[i]: candidates[i] for i in outlines.without_doubles(candidates, kinds)}
    if not kept:
        return ()
    implants = [patch for patch in kept if patch.detection.kind is Kind.IMPLANT]
    frames = [patch.detection.frame for patch in implants]
    shares = outlines.implant_crowns(sight.regions[IMPLANT_CROWN_REGION], frames)
    crowns = dict(zip(implants, shares, strict=True))

    def stored(outline: Floats | None) -> Polygon | None:
        return None if outline is None else as_points(sight.canvas.stored(outline))

    def structure(patch: Patch, bearing: Bearing) -> Structure:
        outline, tooth = stored(kept[patch]), patch.detection.kind is Kind.TOOTH
        sightings = dict(zip(bearing.sides, patch.sightings, strict=True))
        return Structure(
            kind=patch.detection.kind,
            box=bounds(outline or ()),
            outline=outline,
            crown=stored(patch.outline(crown_only=True) if tooth else crowns[patch]),
            arch=bearing.arch,
            tooth_type=list(ToothType)[patch.tooth_type.argmax()] if tooth else None,
            mesial=bearing.mesial,
            assessable=not tooth or patch.unassessable < 0,
            sites=tuple(sightings[s].landmarks(s, sight.canvas, calibration) for s in Side),
        )

    axes, turn = np.array([patch.detection.frame[2:4] for patch in kept]), sight.canvas.to_stored
    found = bearings(
        axes @ turn[:, :2].T,
        across(axes) @ turn[:, :2].T,
        np.array([patch.upper for patch in kept]),
        np.array([patch.mesial for patch in kept]),
    )
    return tuple(map(structure, kept, found))
