"""Results are valid, say what was measured and no more, and are never made twice."""

import re
from contextlib import closing
from dataclasses import replace

import highdicom
import numpy as np
import pytest
from matplotlib.path import Path as Outline
from pydicom import uid
from pydicom.pixels import apply_windowing

from benchmarks import encoding
from dicomnode.analysis.settings import BandLimits
from dicomnode.analysis.summary import Outcome, StudyImage, summarise
from dicomnode.demo.generator import Scene
from dicomnode.dicom.gate import rule_out
from dicomnode.dicom.results import Predecessor, ResultKind, analysis_key
from dicomnode.dicom.summary import encode_summary
from tests.dicom.cases import (
    ALGORITHM,
    complaints,
    findings_of,
    image,
    key_of,
    measured,
    parsed,
    read,
    results_of,
    with_sites,
)
from tests.dicom.test_inputs import WAYS

ODD_SHAPE = (641, 901)
UNSURE = {"not_measurable": "the model is unsure"} | dict.fromkeys(
    ("reference", "bone", "apex", "crest", "level_mm", "loss_percent", "defect_angle", "band")
)


@pytest.fixture
def source(tmp_path):
    return read(image(PatientAge="050Y"), tmp_path)


def words(result):
    return "\n".join(e.value for e in parsed(result).iterall() if e.keyword == "TextValue")


def groups(result):
    report = highdicom.sr.ComprehensiveSR.from_dataset(parsed(result))
    return report.content.get_image_measurement_groups()


@pytest.mark.parametrize("scene", Scene)
def test_every_kind_is_valid_and_in_the_source_study(scene, tmp_path):
    source = read(image(scene), tmp_path)
    earlier = [Predecessor(kind, "1.2.3") for kind in ResultKind]
    results = results_of(source, findings_of(source, scene), predecessors=earlier)
    assert list(results) == ["sr", "seg", "gsps", "picture"]
    assert len({parsed(result).SeriesInstanceUID for result in results.values()}) == 4
    for result in results.values():
        dataset = parsed(result)
        assert complaints(result.content, tmp_path) == []
        assert dataset.StudyInstanceUID == source.header.StudyInstanceUID
        assert ALGORITHM.notice in dataset.SeriesDescription
        assert dataset.SOPInstanceUID == result.sop_instance_uid
        assert dataset.SOPClassUID == result.sop_class_uid
        assert dataset.file_meta.TransferSyntaxUID == result.transfer_syntax_uid


@pytest.mark.parametrize(
    "dataset",
    [
        lambda: image(shape=ODD_SHAPE),
        lambda: image(spacing_mm=None, PatientOrientation=None),
        lambda: image(ImagerPixelSpacing=[0.04, 0.05], LossyImageCompression="01"),
        WAYS["rgb"],
    ],
    ids=["odd size", "no spacing", "oblong pixels", "colour"],
)
def test_results_of_unusual_sources_are_valid(dataset, tmp_path):
    for result in results_of(read(dataset(), tmp_path)).values():
        assert complaints(result.content, tmp_path) == []


def test_highdicom_reads_back_each_line_and_number(source):
    findings = findings_of(source)
    expected = []
    for site in measured(findings):
        expected.append(([site.level_mm, site.loss_percent], [site.reference, site.bone]))
        if site.defect_angle:
            points = [site.reference, site.bone, site.bone, site.crest]
            expected.append(([site.defect_angle, site.defect_depth_mm], points))
    found = groups(results_of(source, findings)["sr"])
    assert len(found) > len(measured(findings)) > 4
    assert len({group.tracking_uid for group in found}) == len(found)
    for group, (values, points) in zip(found, expected, strict=True):
        numbers = group.get_measurements()
        assert [number.value for number in numbers] == values
        assert np.allclose(numbers[0].referenced_coordinates[0].value, points)


def test_the_report_says_what_it_is_and_is_not(source):
    sr = results_of(source)["sr"]
    assert (parsed(sr).PreliminaryFlag, parsed(sr).VerificationFlag) == (
        "PRELIMINARY",
        "UNVERIFIED",
    )
    for phrase in (ALGORITHM.notice, "furcations, caries, apical lesions", "at the detector"):
        assert phrase in words(sr)
    assert not re.search(rb"(?i)periodontitis|stage|mild|severe|disease", sr.content)


def test_without_a_spacing_there_are_no_millimetres(tmp_path):
    sr = results_of(read(image(spacing_mm=None), tmp_path))["sr"]
    units = {number.unit.value for group in groups(sr) for number in group.get_measurements()}
    assert units == {"{pixels}", "%", "deg"}


def test_a_site_that_is_not_measurable_has_a_reason_and_no_number(source):
    findings = findings_of(source)
    first = with_sites(findings, **UNSURE).objects[0]
    sr = results_of(source, replace(findings, objects=(first, *findings.objects[1:])))["sr"]
    assert re.search(f"{first.name}, \\w+: the model is unsure", words(sr))
    assert not [group for group in groups(sr) if f":{first.label}" in group.tracking_identifier]


@pytest.mark.parametrize("has_masks", [True, False])
def test_nothing_measurable_is_a_report_that_says_so(has_masks, source, tmp_path):
    findings = with_sites(findings_of(source), **UNSURE)
    results = results_of(source, findings if has_masks else replace(findings, objects=(), bone=()))
    assert "Nothing measurable" in words(results["sr"])
    assert parsed(results["sr"]).ConceptNameCodeSequence[0].CodeValue == "18748-4"
    assert ("seg" in results) == has_masks
    for result in results.values():
        assert complaints(result.content, tmp_path) == []


@pytest.mark.parametrize(("shape", "kind"), [(None, "BINARY"), (ODD_SHAPE, "FRACTIONAL")])
def test_highdicom_reads_back_each_mask(shape, kind, tmp_path):
    source = read(image("implant", shape=shape), tmp_path)
    findings = findings_of(source, "implant")
    seg = highdicom.seg.Segmentation.from_dataset(parsed(results_of(source, findings)["seg"]))
    with closing(seg._db_con):  # highdicom leaves its index open
        masks = seg.get_pixels_by_source_instance([source.header.SOPInstanceUID])[0] > 0
    labels = [segment.SegmentLabel for segment in seg.SegmentSequence]
    assert seg.SegmentationType == kind
    assert labels == [
        "bone",
        *(each.name for each in findings.objects),
        "tooth crowns",
        "implant crowns",
    ]
    ys, xs = np.mgrid[0 : masks.shape[0] : 3, 0 : masks.shape[1] : 3]
    centres = np.column_stack([xs.ravel(), ys.ravel()]) + 0.5
    for number, finding in enumerate(findings.objects, 1):
        inside = Outline(finding.outline).contains_points(centres)
        assert (masks[::3, ::3, number].ravel() != inside).sum() < 0.03 * inside.sum()


@pytest.mark.parametrize(
    "way", ["clean", "monochrome1", "rescaled", "window on an offset", "signed"]
)
def test_the_presentation_state_shows_the_picture_that_was_analysed(way, tmp_path):
    dataset = WAYS[way]()
    source = read(dataset, tmp_path)
    state = parsed(results_of(source, kinds=["gsps"])["gsps"])
    window = state.SoftcopyVOILUTSequence[0]
    window.PhotometricInterpretation, window.BitsStored, window.PixelRepresentation = (
        "MONOCHROME2",
        8,
        0,
    )
    shown = apply_windowing(dataset.pixel_array, window)
    shown = 255 - shown if state.PresentationLUTShape == "INVERSE" else shown
    assert np.abs(shown - source.radiograph.pixels).max() <= 1


def test_the_presentation_state_has_each_line_in_the_layer_of_its_band(source):
    findings = findings_of(source)
    drawn = {
        (annotation.GraphicLayer, *np.round(line.GraphicData, 1))
        for annotation in parsed(results_of(source, findings)["gsps"]).GraphicAnnotationSequence
        for line in annotation.get("GraphicObjectSequence", [])
    }
    assert {
        (site.band.upper(), *site.reference, *site.bone) for site in measured(findings)
    } <= drawn


def test_repeated_work_gives_the_same_uids(tmp_path):
    dataset = image()
    first = results_of(read(dataset, tmp_path))
    dataset.PatientName, dataset.InstitutionName = f"{dataset.PatientName}^^", "Passed through"
    again = results_of(read(dataset, tmp_path))
    for kind, result in first.items():
        assert again[kind].sop_instance_uid == result.sop_instance_uid


@pytest.mark.parametrize(
    "change",
    [
        {"SOPInstanceUID": "1.2.3"},
        {"StudyInstanceUID": "1.2.3"},
        {"PatientID": "corrected"},
        {"PatientName": "Corrected^Name"},
        {"PatientAge": "012Y"},
        {"AccessionNumber": "A1"},
        {"PixelSpacing": [0.039, 0.039]},
        {"ImageLaterality": "L"},
        {"WindowWidth": 230},
        {"PixelData": bytes(640 * 900)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_corrected_resend_has_a_new_key(change, tmp_path):
    dataset = image()
    before = key_of(read(dataset, tmp_path))
    dataset.update(change)
    assert key_of(read(dataset, tmp_path)) != before


def test_another_method_weights_or_settings_have_a_new_key(source):
    keys = {
        analysis_key(source, ALGORITHM, "a"),
        analysis_key(source, ALGORITHM, "b"),
        analysis_key(source, replace(ALGORITHM, method="other"), "a"),
        analysis_key(source, replace(ALGORITHM, weights_digest="other"), "a"),
    }
    assert len(keys) == 4


def test_a_new_result_names_its_predecessor(source):
    old = results_of(source, key="old")
    earlier = [Predecessor(kind, result.sop_instance_uid) for kind, result in old.items()]
    new = results_of(source, key="new", predecessors=earlier)
    (series,) = parsed(new["sr"]).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == parsed(old["sr"]).SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == old["sr"].sop_instance_uid
    for kind in ("seg", "gsps", "picture"):
        (related,) = parsed(new[kind]).RelatedSeriesSequence
        assert related.SeriesInstanceUID == parsed(old[kind]).SeriesInstanceUID


def test_a_long_notice_is_cut_to_fit_the_series_description(source, tmp_path):
    algorithm = replace(ALGORITHM, notice="KI, ungeprüft, nur für die Forschung. " * 3)
    for result in results_of(source, replace(findings_of(source), algorithm=algorithm)).values():
        assert parsed(result).SeriesDescription.startswith("KI, ungeprüft")
        assert complaints(result.content, tmp_path) == []


FAILED = StudyImage("1.2.4", Outcome.FAILED, reason="the pixel data is truncated")


def test_a_summary_counts_images_and_names_the_worst_site(source, tmp_path):
    analysed = StudyImage("1.2.3", Outcome.ANALYSED, findings_of(source))
    summary = summarise([analysed, FAILED], BandLimits())
    result = encode_summary(summary, source.header)
    assert complaints(result.content, tmp_path) == []
    assert rule_out(parsed(result))
    for phrase in (
        "2 received: 1 analysed, 0 skipped, 1 failed",
        FAILED.reason,
        f"{summary.worst.name} (image 1): level {summary.worst.level_mm} mm",
        f"{summary.loss_over_age:.2f}% per year, at 50 years",
        ALGORITHM.notice,
        "Not assessed",
    ):
        assert phrase in words(result)


def test_a_summary_of_failures_does_not_look_like_health(tmp_path):
    result = encode_summary(summarise([FAILED], BandLimits()), image(PatientSex=None))
    assert "Nothing measurable" in words(result)
    assert "Incomplete" in words(result)
    assert complaints(result.content, tmp_path) == []


def test_a_late_image_gives_a_new_summary_that_names_the_old(source):
    def encode(*images, **options):
        return encode_summary(summarise(images, BandLimits()), source.header, **options)

    first = encode(FAILED)
    assert encode(FAILED).sop_instance_uid == first.sop_instance_uid
    late = StudyImage("1.2.5", Outcome.SKIPPED, reason="a panoramic")
    second = encode(FAILED, late, predecessors=[Predecessor(first.kind, first.sop_instance_uid)])
    assert second.sop_instance_uid != first.sop_instance_uid
    assert first.sop_instance_uid.encode() in second.content
    assert second.sop_class_uid == uid.ComprehensiveSRStorage


def test_the_report_reads_back_like_one_built_with_plain_highdicom(tmp_path):
    source, findings = encoding.bitewing(tmp_path / "image.dcm", (752, 1000))
    findings = encoding.with_measurements(findings, 6)
    ours = encoding.read_back(results_of(source, findings, key="key", kinds=["sr"])["sr"].content)
    assert len(ours) == 6
    assert ours == encoding.read_back(encoding.plain_highdicom_sr(source, findings, "key"))
