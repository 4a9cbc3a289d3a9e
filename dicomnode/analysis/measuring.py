"""From the landmarks of one site to its numbers: the same for every method and pipeline."""

import math
from dataclasses import replace

from dicomnode.analysis.anatomy import Landmarks, Structure
from dicomnode.analysis.findings import Site
from dicomnode.analysis.geometry import Scale, Vector, dot, unit
from dicomnode.analysis.layout import apical_direction
from dicomnode.analysis.terms import DefectClass, Kind, Point, Side

LEAST_DEFECT_DEPTH_MM = 1.5
NARROW_UP_TO_DEGREES = 37.0
SHORTEST_ROOT_MM = 3.0
"""An apex nearer than this to the reference is a wrong point, and would inflate the loss."""
MOST_OVERSHOOT_MM = 1.0
"""Bone farther above a CEJ than this means a wrong point or axis, which must not read as 0."""

_REFERENCE = {Kind.TOOTH: "cemento-enamel junction", Kind.IMPLANT: "shoulder"}
_CLASS_ONLY: dict[DefectClass | None, str] = {
    None: "the method gives no level, and sees no angular defect in this gap",
    **{
        c: f"the method gives no level, but sees a {c} angular defect in this gap"
        for c in DefectClass
    },
}


def measure_sites(structure: Structure, scale: Scale, least_confidence: float) -> tuple[Site, ...]:
    """Both sides, always: a side that is left out would look like one with nothing to report."""
    seen = {landmarks.side: landmarks for landmarks in structure.sites}
    axis = apical_direction(structure, scale)
    sites = []
    for side in Side:
        landmarks = seen.get(side, Landmarks(side))
        site = Site(side, confidence=landmarks.confidence)
        reference, bone = landmarks.reference, landmarks.bone
        if not structure.assessable:
            site = replace(site, not_measurable="unerupted tooth or root remnant")
        elif landmarks.classed:
            found = landmarks.defect_class
            site = replace(site, defect_class=found, not_measurable=_CLASS_ONLY[found])
        elif not reference:
            site = replace(site, not_measurable=f"the {_REFERENCE[structure.kind]} is not seen")
        elif not bone:
            site = replace(site, not_measurable="the bone margin is not seen")
        elif landmarks.doubted(least_confidence):
            site = replace(site, not_measurable="the model is unsure of the landmarks")
        elif structure.kind is Kind.TOOTH and _far_up_the_crown(reference, bone, axis, scale):
            site = replace(site, not_measurable="the bone margin lies over the crown")
        else:
            site = _with_level(site, reference, bone, landmarks.apex, axis, scale)
            site = _with_defect(site, landmarks.crest, axis, scale)
        sites.append(site)
    return tuple(sites)


def class_of(angle: float) -> DefectClass:
    return DefectClass.NARROW if angle <= NARROW_UP_TO_DEGREES else DefectClass.WIDE


def was_classed(site: Site) -> bool:
    """Whether `defect_class` is an answer, so that None means no defect."""
    return site.not_measurable in (None, *_CLASS_ONLY.values())


def _far_up_the_crown(reference: Point, bone: Point, axis: Vector | None, scale: Scale) -> bool:
    step = scale.vector(reference, bone)
    return bool(axis and dot(step, axis) <= 0 and math.hypot(*step) > MOST_OVERSHOOT_MM)


def _with_level(
    site: Site, reference: Point, bone: Point, apex: Point | None, axis: Vector | None, scale: Scale
) -> Site:
    if apex and scale.length(reference, apex) < SHORTEST_ROOT_MM:
        apex = None
    # The point moves with the number, so that a drawn line is always as long as its label says.
    if axis and dot(scale.vector(reference, bone), axis) <= 0:
        bone = reference
    if apex and scale.length(reference, bone) > scale.length(reference, apex):
        bone = apex
    level = scale.length(reference, bone)
    return replace(
        site,
        reference=reference,
        bone=bone,
        apex=apex,
        level_mm=round(level, 1) if scale.known else None,
        loss_percent=round(100 * level / scale.length(reference, apex), 1) if apex else None,
    )


def _with_defect(site: Site, crest: Point | None, axis: Vector | None, scale: Scale) -> Site:
    if not (crest and site.reference and site.bone):
        return site
    along_root = unit(scale.vector(site.reference, site.bone))
    if not along_root:
        return site
    depth = round(dot(scale.vector(crest, site.bone), axis or along_root), 1)
    if depth < LEAST_DEFECT_DEPTH_MM:
        return site
    angle = round(scale.angle(site.reference, site.bone, crest), 1)
    return replace(
        site,
        crest=crest,
        defect_angle=angle,
        defect_depth_mm=depth if scale.known else None,
        defect_class=class_of(angle),
    )
