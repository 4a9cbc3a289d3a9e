"""The three pipelines. They share the geometry and differ only in what they make of it.

Periapical and bitewing measure the teeth and band them; a periapical shows one arch, which its
header may name. Implant measures the fixtures of either view and gives no band.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dicomnode.analysis.anatomy import Structure
from dicomnode.analysis.bands import ADULT_YEARS, band_of
from dicomnode.analysis.findings import Finding, Site
from dicomnode.analysis.geometry import Scale
from dicomnode.analysis.layout import lies_sideways, place_in_row
from dicomnode.analysis.measuring import measure_sites
from dicomnode.analysis.naming import name_and_label
from dicomnode.analysis.numbering import identify
from dicomnode.analysis.radiograph import Hints
from dicomnode.analysis.settings import AnalysisSettings, BandLimits
from dicomnode.analysis.terms import Arch, Kind, Side, Surface, ToothType, View


def run_pipelines(
    view: View,
    structures: Sequence[Structure],
    scale: Scale,
    hints: Hints,
    settings: AnalysisSettings,
) -> Iterator[Finding]:
    """The upper arch and then the lower, each from the picture's left."""
    if view is View.PERIAPICAL and hints.arch and not any(s.arch for s in structures):
        structures = [replace(structure, arch=hints.arch) for structure in structures]
    sideways = lies_sideways(structures, scale)
    for arch in (*Arch, None):
        row = [structure for structure in structures if structure.arch is arch]
        row.sort(key=lambda structure: place_in_row(structure, sideways))
        identities = identify(row, arch, hints, sideways)
        for position, (structure, identity) in enumerate(zip(row, identities, strict=True), 1):
            sites = measure_sites(structure, scale, settings.least_confidence)
            if _is_banded(structure, hints):
                sites = tuple(_with_band(site, scale, settings.bands) for site in sites)
            name, label = name_and_label(structure.kind, arch, identity.fdi, position, sideways)
            yield Finding(
                kind=structure.kind,
                name=name,
                label=label,
                box=structure.box,
                outline=structure.outline,
                crown=structure.crown,
                arch=arch,
                tooth_type=structure.tooth_type,
                fdi=identity.fdi,
                sites=tuple(_with_surface(site, identity.mesial) for site in sites),
                sideways=sideways,
                assessable=structure.assessable,
            )


def _is_banded(structure: Structure, hints: Hints) -> bool:
    child = hints.age_years is not None and hints.age_years < ADULT_YEARS
    adult_tooth = structure.kind is Kind.TOOTH and structure.tooth_type is not ToothType.PRIMARY
    return adult_tooth and not child


def _with_band(site: Site, scale: Scale, limits: BandLimits) -> Site:
    if not (site.reference and site.bone):
        return site
    # On a short root, health can pass even the percentage that is allowed without a spacing.
    if not scale.known and scale.length(site.reference, site.bone) <= limits.normal_mm:
        return site
    return replace(site, band=band_of(site.level_mm, site.loss_percent, limits))


def _with_surface(site: Site, mesial: Side | None) -> Site:
    if not mesial:
        return site
    return replace(site, surface=Surface.MESIAL if site.side is mesial else Surface.DISTAL)
