"""One summary of all the images of a study."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from dicomnode.analysis.bands import band_of
from dicomnode.analysis.findings import Finding, Findings, Site
from dicomnode.analysis.naming import site_name
from dicomnode.analysis.settings import BandLimits
from dicomnode.analysis.terms import Band, DefectClass, Kind, Surface, View

USUAL_ROOT_MM = 12.0
"""Ranks a site that has only a level against one that has a percentage; never reported."""
CONFLICT_MM, CONFLICT_PERCENT = 2.0, 15.0
"""Two images of one site differ by less, unless one is misread or shows another tooth."""


class Outcome(StrEnum):
    ANALYSED = "analysed"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class StudyImage:
    """One image of the study, as its latest analysis left it."""

    sop_instance_uid: str
    outcome: Outcome
    findings: Findings | None = None
    reason: str | None = None
    """Why it was skipped or failed."""


@dataclass(frozen=True)
class SummarySite:
    name: str
    """In words: "tooth 36, mesial", or "lower, 2nd from left, left side"."""
    kind: Kind
    images: tuple[int, ...]
    """The images that show it, by their place in `StudySummary.images`, counted from 1."""
    fdi: int | None = None
    surface: Surface | None = None
    level_mm: float | None = None
    loss_percent: float | None = None
    defect_angle: float | None = None
    defect_depth_mm: float | None = None
    defect_class: DefectClass | None = None
    band: Band | None = None
    not_measurable: str | None = None


@dataclass(frozen=True)
class StudySummary:
    images: tuple[StudyImage, ...]
    sites: tuple[SummarySite, ...] = ()
    """Those with a number: confirmed teeth first, by FDI number, and then the rest by image."""
    not_measurable: tuple[SummarySite, ...] = ()
    worst: SummarySite | None = None
    """Of the teeth."""
    worst_implant: SummarySite | None = None
    age_years: int | None = None
    loss_over_age: float | None = None
    """The worst site's percentage per year of age, if that site is beyond normal."""

    @property
    def received(self) -> int:
        return len(self.images)

    @property
    def analysed(self) -> int:
        return self._count(Outcome.ANALYSED)

    @property
    def skipped(self) -> int:
        return self._count(Outcome.SKIPPED)

    @property
    def failed(self) -> int:
        return self._count(Outcome.FAILED)

    def _count(self, outcome: Outcome) -> int:
        return sum(image.outcome is outcome for image in self.images)


@dataclass(frozen=True)
class _Sighting:
    image: int
    view: View
    finding: Finding
    site: Site


def summarise(images: Sequence[StudyImage], limits: BandLimits) -> StudySummary:
    """`images` are in the order in which the summary is to number them."""
    sites = [site for sightings in _by_site(images) for site in _reconcile(sightings, limits)]
    measured = tuple(site for site in sites if not site.not_measurable)
    worst = _worst(measured, Kind.TOOTH, limits)
    ages = {image.findings.age_years for image in images if image.findings} - {None}
    age = ages.pop() if len(ages) == 1 else None
    loss_over_age = None
    if worst and worst.band not in (None, Band.NORMAL) and worst.loss_percent and age:
        loss_over_age = round(worst.loss_percent / age, 2)
    return StudySummary(
        images=tuple(images),
        sites=measured,
        not_measurable=tuple(site for site in sites if site.not_measurable),
        worst=worst,
        worst_implant=_worst(measured, Kind.IMPLANT, limits),
        age_years=age,
        loss_over_age=loss_over_age,
    )


def _by_site(images: Sequence[StudyImage]) -> Iterator[list[_Sighting]]:
    confirmed: dict[tuple[int, Kind, Surface], list[_Sighting]] = {}
    others = []
    for number, image in enumerate(images, 1):
        if not image.findings:
            continue
        for finding in image.findings.objects:
            for site in finding.sites:
                sighting = _Sighting(number, image.findings.view, finding, site)
                if finding.fdi and site.surface:
                    key = finding.fdi, finding.kind, site.surface
                    confirmed.setdefault(key, []).append(sighting)
                else:
                    others.append([sighting])
    yield from (confirmed[key] for key in sorted(confirmed))
    yield from others


def _reconcile(sightings: Sequence[_Sighting], limits: BandLimits) -> Iterator[SummarySite]:
    """The merged site, and then each much worse reading, which merging must not hide."""
    merged = _merge(sightings, limits)
    yield merged
    for sighting in sightings:
        site = sighting.site
        deeper = (site.level_mm or 0) - (merged.level_mm or 0)
        greater = (site.loss_percent or 0) - (merged.loss_percent or 0)
        if deeper >= CONFLICT_MM or greater >= CONFLICT_PERCENT:
            yield replace(_merge([sighting], limits), name=f"{merged.name}, conflicting reading")


def _merge(sightings: Sequence[_Sighting], limits: BandLimits) -> SummarySite:
    def best(value: str, view: View) -> Site:
        """The surest site that has the value, from the view that shows it best if possible."""
        return max(
            sightings,
            key=lambda s: (
                getattr(s.site, value) is not None,
                s.view is view,
                s.site.confidence or 0,
                s.image,
            ),
        ).site

    first = sightings[0]
    defect = best("defect_angle", View.BITEWING)
    merged = SummarySite(
        name=site_name(first.finding, first.site),
        kind=first.finding.kind,
        images=tuple(sighting.image for sighting in sightings),
        fdi=first.finding.fdi,
        surface=first.site.surface,
        level_mm=best("level_mm", View.BITEWING).level_mm,
        loss_percent=best("loss_percent", View.PERIAPICAL).loss_percent,
        defect_angle=defect.defect_angle,
        defect_depth_mm=defect.defect_depth_mm,
        defect_class=defect.defect_class,
        band=first.site.band,
    )
    if merged.level_mm is None and merged.loss_percent is None and merged.defect_angle is None:
        reason = first.site.not_measurable or "no pixel spacing, and the apex is not seen"
        return replace(merged, not_measurable=reason)
    if len(sightings) > 1 and any(sighting.site.band for sighting in sightings):
        return replace(merged, band=band_of(merged.level_mm, merged.loss_percent, limits))
    return merged


def _worst(sites: Iterable[SummarySite], kind: Kind, limits: BandLimits) -> SummarySite | None:
    def severity(site: SummarySite) -> tuple[int, float]:
        percent = site.loss_percent
        if percent is None:
            percent = 100 * (site.level_mm or 0) / USUAL_ROOT_MM
        band = site.band or band_of(site.level_mm, site.loss_percent, limits) or Band.NORMAL
        return (list(Band).index(band) if kind is Kind.TOOTH else 0), percent

    return max((site for site in sites if site.kind is kind), key=severity, default=None)
