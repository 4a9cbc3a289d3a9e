"""How the teeth lie in the picture."""

from collections.abc import Sequence

from dicomnode.analysis.anatomy import Structure
from dicomnode.analysis.geometry import Scale, Vector, bounds, centre, dot, mean_point, unit
from dicomnode.analysis.terms import Kind, Point

LEAST_ROOT_CUE_MM = 1.5


def apical_direction(structure: Structure, scale: Scale) -> Vector | None:
    """The long axis, pointing from the crown into the bone, from the best evidence at hand."""
    references = [site.reference for site in structure.sites if site.reference]
    neck = mean_point(references)
    apex = mean_point(site.apex for site in structure.sites)
    bone = mean_point(site.bone for site in structure.sites if site.reference)
    crown = centre(bounds(structure.crown)) if structure.crown else None
    middle = centre(structure.box)
    # An implant's box holds only the fixture, all of which lies apical to the shoulder.
    last_resort = middle if structure.kind is Kind.IMPLANT else bone
    # Where the picture's edge cuts the root off, the box's middle is only the crown's.
    has_root = crown and scale.length(crown, middle) >= LEAST_ROOT_CUE_MM
    below_crown = neck if len(references) == 2 else middle if has_root else None
    rough = None
    for start, end in ((neck, apex), (crown, below_crown), (neck, last_resort)):
        if start and end and (rough := unit(scale.vector(start, end))):
            break
    if rough and not apex and len(references) == 2:
        across = unit(scale.vector(*references))
        if across and (way := dot((-across[1], across[0]), rough)):
            return unit((-across[1] * way, across[0] * way))
    return rough


def lies_sideways(structures: Sequence[Structure], scale: Scale) -> bool:
    """Whether the long axes run along the picture's x more than along its y."""
    axes = [axis for structure in structures if (axis := apical_direction(structure, scale))]
    if not axes:
        axes = [scale.vector(s.box[:2], s.box[2:]) for s in structures]
    return sum(abs(x) - abs(y) for x, y in axes) > 0


def place_in_row(structure: Structure, sideways: bool) -> float:
    """Grows from the picture's left, or from its bottom where the teeth lie sideways."""
    x, y = _neck(structure)
    return -y if sideways else x


def _neck(structure: Structure) -> Point:
    # Roots lean and cross, so a box's centre can misorder teeth whose necks are in a row.
    references = [site.reference for site in structure.sites if site.reference]
    return (len(references) == 2 and mean_point(references)) or centre(structure.box)
