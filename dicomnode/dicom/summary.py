"""The summary of a study as a report in plain text, which any viewer of reports shows."""

import copy
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from pydicom import Dataset

from dicomnode.analysis.summary import Outcome, StudyImage, StudySummary, SummarySite
from dicomnode.dicom import codes, wording
from dicomnode.dicom.codes import Code
from dicomnode.dicom.content import container, observer, text_item, write_report
from dicomnode.dicom.instance import Instance
from dicomnode.dicom.kinds import Predecessor, Result, ResultKind
from dicomnode.dicom.reading import tolerating_values
from dicomnode.dicom.repair import identity, repair_values
from dicomnode.dicom.uids import digest
from dicomnode.dicom.values import text

_Line = tuple[Code, str]


def encode_summary(
    summary: StudySummary,
    header: Dataset,
    *,
    predecessors: Iterable[Predecessor] = (),
    superseded: Container[str] = (),
) -> Result:
    """`header` is that of any image or result of the study, and gives the patient and study.

    The UID derives from what the summary says, so the same summary is never stored twice. It is
    none of the `superseded` UIDs, though: a study that returns to an earlier state says so anew.
    """
    algorithms = [image.findings.algorithm for image in summary.images if image.findings]
    sections = {
        codes.SUMMARY: list(_overview(summary)),
        codes.FINDINGS: [(codes.SITE, _site(site)) for site in summary.sites],
        codes.NOT_MEASURABLE: [(codes.SITE, _site(site)) for site in summary.not_measurable],
        codes.IMAGES: [(codes.IMAGE, _image(*each)) for each in enumerate(summary.images, 1)],
    }
    with tolerating_values():
        header = copy.deepcopy(header)
        repair_values(header)
        if not text(header, "StudyInstanceUID"):
            raise ValueError("a summary needs a header with the study's UID")
        key = digest(*identity(header), sections, algorithms)
        algorithm = algorithms[-1] if algorithms else None
        instance = Instance(ResultKind.SUMMARY, key, header, algorithm, tuple(predecessors))
        while instance.sop_uid in superseded:
            instance = replace(instance, key=digest(instance.key))
        sections[codes.SUMMARY][:0] = [(codes.NOTICE, f"{instance.notice}. {wording.FOR_REVIEW}")]
        children = [
            container(title, [text_item(*line) for line in lines])
            for title, lines in sections.items()
            if lines
        ]
        return write_report(instance, codes.IMAGING_REPORT, [*observer(), *children])


def _overview(summary: StudySummary) -> Iterator[_Line]:
    yield (
        codes.IMAGES,
        f"{summary.received} received: {summary.analysed} analysed, {summary.skipped} skipped,"
        f" {summary.failed} failed.",
    )
    if summary.failed:
        yield codes.NOTICE, "Incomplete: nothing is known of the bone in the images that failed."
    yield (
        codes.SITES,
        f"{len(summary.sites)} measured, {len(summary.not_measurable)} not measurable.",
    )
    if not summary.sites:
        yield codes.NOTICE, wording.NOTHING_MEASURABLE
    if summary.worst:
        yield codes.WORST_SITE, _site(summary.worst)
    if summary.loss_over_age is not None:
        ratio = f"{summary.loss_over_age:.2f}% per year, at {summary.age_years} years"
        yield codes.LOSS_OVER_AGE, ratio
    if summary.worst_implant:
        yield codes.WORST_IMPLANT_SITE, _site(summary.worst_implant)
    yield codes.NOTICE, wording.NOT_ASSESSED


def _site(site: SummarySite) -> str:
    parts = [site.not_measurable] if site.not_measurable else []
    if site.level_mm is not None:
        parts.append(f"level {wording.millimetres(site.level_mm)}")
    if site.loss_percent is not None:
        parts.append(f"loss {wording.percent(site.loss_percent)}")
    if site.band:
        parts.append(f"band {site.band}")
    if site.defect_angle is not None:
        defect = " ".join(filter(None, (site.defect_class, "angular defect")))
        parts.append(f"{defect} of {site.defect_angle:.1f} degrees")
    if site.defect_depth_mm is not None:
        parts.append(f"{wording.millimetres(site.defect_depth_mm)} deep")
    images = f"image{'s' if len(site.images) > 1 else ''} {', '.join(map(str, site.images))}"
    return f"{site.name} ({images}): {', '.join(parts)}"


def _image(number: int, image: StudyImage) -> str:
    if image.outcome is Outcome.ANALYSED and image.findings:
        outcome = f"{image.findings.view}. {wording.scale(image.findings.spacing)}"
    else:
        outcome = f"{image.outcome}: {image.reason or 'no reason recorded'}."
    return f"{number}, {outcome} UID {image.sop_instance_uid}"
