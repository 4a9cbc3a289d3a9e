"""Reading, each kind of result, and the SR against plain highdicom, in processor time."""

import io
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import highdicom as hd
import numpy as np
from pydicom import dcmread

from benchmarks.pictures import LARGE, compress, twelve_bits
from benchmarks.table import Row, against, duration
from dicomnode import __version__
from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm, Finding, Findings, Site
from dicomnode.analysis.naming import site_name
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import Point
from dicomnode.demo.generator import Condition, generate
from dicomnode.dicom import codes, wording
from dicomnode.dicom.equipment import MODEL_NAME
from dicomnode.dicom.reading import Source, read_source
from dicomnode.dicom.results import ResultKind, analysis_key, encode_results
from dicomnode.dicom.sr import structure_code
from dicomnode.dicom.uids import derive_uid
from dicomnode.dicom.wrapping import wrap

REPEATS = 15
MEASUREMENTS = 30
MAX_PIXELS = AnalysisSettings().max_pixels


class _Truth:
    algorithm = Algorithm("fused", "0" * 64, wording.DEFAULT_NOTICE)
    device_name = "none"

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy

    def locate(self, radiograph: Radiograph) -> Anatomy:
        return self.anatomy


def bitewing(path: Path, shape: tuple[int, int], bits: int = 8) -> tuple[Source, Findings]:
    """A generated bitewing of that size, saved at `path`, with its true findings."""
    made = generate("bitewing", condition=next(iter(Condition)))
    zoom = min(np.divide(shape, made.pixels.shape))
    move = np.array([[zoom, 0, 0], [0, zoom, 0]])
    pixels: Any = cv2.warpAffine(made.pixels, move, shape[::-1])
    if bits == 12:
        pixels = twelve_bits(pixels)
    wrap(pixels, spacing_mm=made.spacing_mm / zoom, BitsStored=bits).save_as(path)
    source = read_source(path, max_pixels=MAX_PIXELS)
    findings = Analyser(_Truth(made.anatomy), AnalysisSettings()).analyse(made.radiograph)
    return source, _moved(findings, zoom, 0)


def with_measurements(findings: Findings, number: int) -> Findings:
    teeth = [each for each in findings.objects if not any(s.not_measurable for s in each.sites)]
    objects = [
        replace(teeth[index % len(teeth)], name=f"tooth {index}", label=f"T{index}")
        for index in range(number // 2)
    ]
    return replace(findings, objects=tuple(objects))


def _moved(findings: Findings, zoom: float, shift: float) -> Findings:
    """No two sites and no two calls share a number, as a cache would flatter them."""
    rng = np.random.default_rng()

    def point(old: Point | None) -> Any:
        return old and tuple(np.add(np.multiply(old, zoom), shift * rng.random(2)).tolist())

    def value(old: float | None) -> float | None:
        return old and round(old + shift * rng.random(), 4)

    def site(old: Site) -> Site:
        points = {
            name: point(getattr(old, name)) for name in ("reference", "bone", "apex", "crest")
        }
        return replace(
            old, level_mm=value(old.level_mm), loss_percent=value(old.loss_percent), **points
        )

    def finding(old: Finding) -> Finding:
        return replace(
            old,
            box=(*point(old.box[:2]), *point(old.box[2:])),
            outline=tuple(map(point, old.outline or ())),
            crown=tuple(map(point, old.crown or ())),
            sites=tuple(map(site, old.sites)),
        )

    bone = tuple(tuple(map(point, polygon)) for polygon in findings.bone)
    return replace(findings, objects=tuple(map(finding, findings.objects)), bone=bone)


def plain_highdicom_sr(source: Source, findings: Findings, key: str) -> bytes:
    """The same report of lines, built as highdicom's documentation shows."""

    def coded(code: codes.Code) -> hd.sr.CodedConcept:
        return hd.sr.CodedConcept(*code)

    def remark(name: codes.Code, value: str) -> hd.sr.TextContentItem:
        return hd.sr.TextContentItem(coded(name), value, "CONTAINS")

    def group(number: int, finding: Finding, site: Site) -> Any:
        label = wording.site_label(finding, site)
        line = hd.sr.CoordinatesForMeasurement(
            "POLYLINE",
            np.array([site.reference, site.bone]),
            hd.sr.SourceImageForRegion.from_source_image(source.header),
        )
        values = [(codes.LENGTH, site.level_mm, codes.MILLIMETRE, [line])]
        if site.loss_percent is not None:
            values.append((codes.BONE_LOSS, site.loss_percent, codes.PERCENT, []))
        surface = site.surface and getattr(codes, site.surface.name)
        band = codes.private_term(str(site.band))
        measured = hd.sr.MeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(
                derive_uid(f"{key} {number} {site.side}", "Length"),
                f"Cornerstone3DTools@^0.1.0:Length:{label}",
            ),
            finding_type=coded(codes.BONE_LEVEL),
            finding_sites=[
                hd.sr.FindingSite(
                    coded(structure_code(finding)),
                    topographical_modifier=coded(surface) if surface else None,
                )
            ],
            measurements=[
                hd.sr.Measurement(
                    coded(name),
                    float(value or 0),
                    coded(unit),
                    referenced_coordinates=where or None,
                )
                for name, value, unit, where in values
            ],
            qualitative_evaluations=[hd.sr.QualitativeEvaluation(coded(codes.BAND), coded(band))],
        )
        measured[0].ContentSequence.extend(
            [remark(codes.COMMENT, label), remark(codes.SITE, site_name(finding, site))]
        )
        return measured

    device = hd.sr.DeviceObserverIdentifyingAttributes(
        derive_uid("observer", __version__), MODEL_NAME
    )
    report = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(None, hd.sr.ObserverContext(coded(codes.DEVICE), device)),
        coded(codes.DENTAL_RADIOGRAPHY),
        [
            group(number, finding, site)
            for number, finding in enumerate(findings.objects)
            for site in finding.sites
        ],
    )
    file = io.BytesIO()
    hd.sr.ComprehensiveSR([source.header], report, hd.UID(), 1, hd.UID(), 1).save_as(file)
    return file.getvalue()


def read_back(content: bytes) -> list[Any]:
    """Each measurement group as highdicom understands it."""
    report: Any = hd.sr.srread(io.BytesIO(content)).content
    return [
        (
            group.tracking_identifier,
            group.tracking_uid,
            group.finding_type,
            [(site.value, site.topographical_modifier) for site in group.finding_sites],
            [(each.name, each.value) for each in group.get_qualitative_evaluations()],
            [item.TextValue for item in group[0].ContentSequence if item.ValueType == "TEXT"],
            [
                (
                    each.name,
                    each.value,
                    each.unit,
                    [c.value.tolist() for c in each.referenced_coordinates],
                )
                for each in group.get_measurements()
            ],
        )
        for group in report.get_image_measurement_groups()
    ]


def _encode(kind: ResultKind, source: Source, findings: Findings, key: str) -> bytes:
    return encode_results(source, findings, key=key, kinds=[kind])[0].content


def _seconds(work: Callable[[Findings, str], object], findings: Findings) -> float:
    times = []
    for repeat in range(REPEATS + 1):
        fresh = _moved(findings, 1, 0.5)
        start = time.process_time()
        work(fresh, str(repeat))
        times.append(time.process_time() - start)
    return statistics.median(times[1:])


def _read(path: Path, findings: Findings, _: str) -> str:
    return analysis_key(read_source(path, max_pixels=MAX_PIXELS), findings.algorithm, "")


def rows() -> Iterator[Row]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        source, findings = bitewing(path := Path(folder, "image.dcm"), LARGE[::-1], 12)
        compress(dataset := dcmread(path))
        dataset.save_as(path)
        yield Row("Reading a large bitewing", duration(_seconds(partial(_read, path), findings)))
    kinds = (ResultKind.SR, ResultKind.SEG, ResultKind.GSPS, ResultKind.PICTURE)
    times = (_seconds(partial(_encode, kind, source), findings) for kind in kinds)
    yield Row("Writing its SR; SEG; GSPS; picture", "; ".join(map(duration, times)))
    findings = with_measurements(findings, MEASUREMENTS)
    ours, plain = partial(_encode, ResultKind.SR, source), partial(plain_highdicom_sr, source)
    groups = read_back(ours(findings, "key"))
    if groups != read_back(plain(findings, "key")):
        raise SystemExit("the two reports differ, so their times cannot be compared")
    fast, slow = _seconds(ours, findings), _seconds(plain, findings)
    yield against(f"An SR of {len(groups)} measurements", fast, "plain highdicom", slow, 10)
