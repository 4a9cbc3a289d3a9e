"""The measurements of one image as a TID 1500 report, in the form that OHIF draws."""

import math
from collections.abc import Iterator

from dicomnode import __version__
from dicomnode.analysis.findings import Finding, Findings, Site
from dicomnode.analysis.naming import site_name
from dicomnode.analysis.terms import Kind, Surface
from dicomnode.dicom import codes, wording
from dicomnode.dicom.codes import Code
from dicomnode.dicom.content import (
    CONTEXT,
    MODIFIER,
    code_item,
    container,
    image_item,
    number_item,
    observer,
    polyline_item,
    text_item,
    uid_item,
    write_report,
)
from dicomnode.dicom.elements import Item
from dicomnode.dicom.instance import Instance, in_study, reference
from dicomnode.dicom.kinds import Result
from dicomnode.dicom.teeth import tooth_code
from dicomnode.dicom.uids import derive_uid

_OHIF_TOOL = "Cornerstone3DTools@^0.1.0"
"""OHIF makes a measurement of a group only if its tracking identifier starts so."""
_SURFACES = {Surface.MESIAL: codes.MESIAL, Surface.DISTAL: codes.DISTAL}


def encode_sr(instance: Instance, findings: Findings) -> Result:
    header = instance.header
    source = reference(header)
    image = image_item(source)
    groups = [
        group
        for number, finding in enumerate(findings.objects)
        for site in finding.sites
        for group in _groups(finding, site, image, f"{instance.key} {number} {site.side}")
    ]
    algorithm = findings.algorithm
    version = f"{__version__}, weights {algorithm.weights_digest}"
    children = [
        *observer(),
        code_item(codes.PROCEDURE, codes.DENTAL_RADIOGRAPHY, MODIFIER),
        text_item(codes.ALGORITHM_NAME, algorithm.method, MODIFIER),
        text_item(codes.ALGORITHM_VERSION, version, MODIFIER),
    ]
    if groups:
        children.append(container(codes.MEASUREMENTS, groups))
    # A group without coordinates, or a TID 1500 without groups, turns OHIF's viewport black.
    children.append(container(codes.EVALUATIONS, list(_remarks(findings, bool(groups)))))
    return write_report(
        instance,
        codes.MEASUREMENT_REPORT if groups else codes.IMAGING_REPORT,
        children,
        template="1500" if groups else None,
        evidence=[in_study(header.StudyInstanceUID, header.SeriesInstanceUID, [source])],
    )


def _remarks(findings: Findings, any_measured: bool) -> Iterator[Item]:
    yield text_item(codes.NOTICE, f"{findings.algorithm.notice}. {wording.FOR_REVIEW}")
    if not any_measured:
        yield text_item(codes.SUMMARY, wording.NOTHING_MEASURABLE)
    yield text_item(codes.NOTICE, wording.NOT_ASSESSED)
    yield text_item(codes.VIEW, findings.view)
    yield text_item(codes.SCALE, wording.scale(findings.spacing))
    for finding in findings.objects:
        for site in finding.sites:
            if site.not_measurable:
                remark = f"{site_name(finding, site)}: {site.not_measurable}"
                yield text_item(codes.NOT_MEASURABLE, remark)


def _groups(finding: Finding, site: Site, image: Item, identity: str) -> Iterator[Item]:
    """One group for the line and one for the angle; OHIF draws only a group's first number."""
    if site.not_measurable or not (site.reference and site.bone):
        return

    def group(tool: str, what: Code, values: list[Item]) -> Item:
        label = wording.site_label(finding, site)
        surface = (
            [code_item(codes.MODIFIER, _SURFACES[site.surface], MODIFIER)] if site.surface else []
        )
        children = [
            text_item(codes.TRACKING_IDENTIFIER, f"{_OHIF_TOOL}:{tool}:{label}", CONTEXT),
            uid_item(codes.TRACKING_UID, derive_uid(identity, tool)),
            code_item(codes.FINDING, what),
            code_item(codes.FINDING_SITE, structure_code(finding), MODIFIER, *surface),
            *values,
            text_item(codes.COMMENT, label),
            text_item(codes.SITE, site_name(finding, site)),
        ]
        return container(codes.MEASUREMENT_GROUP, children, "1501")

    line = polyline_item((site.reference, site.bone), image)
    if site.level_mm is None:
        length = round(math.dist(site.reference, site.bone), 1)
        values = [number_item(codes.LENGTH, length, codes.PIXELS, line)]
    else:
        values = [number_item(codes.LENGTH, site.level_mm, codes.MILLIMETRE, line)]
    if site.loss_percent is not None:
        values.append(number_item(codes.BONE_LOSS, site.loss_percent, codes.PERCENT))
    if site.band:
        values.append(code_item(codes.BAND, codes.private_term(site.band)))
    yield group("Length", codes.BONE_LEVEL, values)

    if site.crest and site.defect_angle is not None:
        legs = polyline_item((site.reference, site.bone, site.bone, site.crest), image)
        values = [number_item(codes.ANGLE, site.defect_angle, codes.DEGREE, legs)]
        if site.defect_depth_mm is not None:
            values.append(number_item(codes.DEFECT_DEPTH, site.defect_depth_mm, codes.MILLIMETRE))
        if site.defect_class:
            values.append(code_item(codes.DEFECT_CLASS, codes.private_term(site.defect_class)))
        yield group("Angle", codes.ANGULAR_DEFECT, values)


def structure_code(finding: Finding) -> Code:
    if finding.kind is Kind.IMPLANT:
        return codes.IMPLANT
    return tooth_code(finding.fdi) if finding.fdi else codes.TOOTH
