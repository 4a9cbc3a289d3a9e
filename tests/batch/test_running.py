import json
import multiprocessing
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from dicomnode.batch.outputs import OutputError
from dicomnode.batch.printing import print_reports
from dicomnode.batch.running import Batch
from dicomnode.config import Config
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.errors import ConfigError, DicomnodeError, ModelError
from dicomnode.training.coco import read_labels
from tests.batch import methods

MADE = generate(Scene.IMPLANT)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("batch")
    folder, out, coco = root / "in", root / "out", root / "labels/clinic.json"
    (folder / "room").mkdir(parents=True)
    image = wrap(MADE.pixels, spacing_mm=MADE.spacing_mm)
    image.save_as(folder / "room/sensor.rvg")
    wrap(MADE.pixels, spacing_mm=None, SOPInstanceUID=None).save_as(folder / "no-uid.dcm")
    wrap(MADE.pixels, spacing_mm=0.5, Modality="CT").save_as(folder / "ct.dcm")
    Image.fromarray(MADE.pixels).save(folder / "sensor.dcm", "PNG")
    Image.new("L", (300, 200)).save(folder / "blank.jpg")
    (folder / "cut.dcm").write_bytes((folder / "room/sensor.rvg").read_bytes()[:9000])
    (folder / "notes.txt").write_text("no image")
    before = contents(folder)
    paths = [folder, root / "absent.dcm"]
    batch = Batch(paths, Config(), out=out, coco=coco, spacing_mm=0.08, load=methods.moody)
    reports = {report.path.name: report for report in batch}
    return SimpleNamespace(folder=folder, out=out, coco=coco, reports=reports, before=before)


def test_every_input_has_a_status_and_all_but_the_analysed_a_reason(run):
    assert {name: report.outcome for name, report in run.reports.items()} == {
        "sensor.rvg": "analysed",
        "sensor.dcm": "analysed",
        "no-uid.dcm": "analysed",
        "ct.dcm": "skipped",
        "blank.jpg": "skipped",
        "notes.txt": "skipped",
        "cut.dcm": "failed",
        "absent.dcm": "failed",
    }
    assert all(bool(report.reason) != bool(report.findings) for report in run.reports.values())
    assert "truncated" in run.reports["cut.dcm"].reason
    assert "No such file" in run.reports["absent.dcm"].reason


def test_dicom_gets_sr_seg_and_picture_and_the_inputs_stay_as_they_were(run):
    assert {str(path.relative_to(run.out)) for path in contents(run.out)} == {
        *("room/sensor.png", "room/sensor.sr.dcm", "room/sensor.seg.dcm", "sensor.png"),
        *("no-uid.png", "no-uid.sr.dcm", "no-uid.seg.dcm", "no-uid.source.dcm"),
    }
    sr, source = dcmread(run.out / "room/sensor.sr.dcm"), dcmread(run.folder / "room/sensor.rvg")
    assert (sr.Modality, sr.StudyInstanceUID) == ("SR", source.StudyInstanceUID)
    assert contents(run.folder) == run.before


def test_the_given_spacing_serves_only_images_without_one(run):
    spacings = {name: r.findings.spacing for name, r in run.reports.items() if r.findings}
    assert {name: (s.x_mm, s.source) for name, s in spacings.items()} == {
        "sensor.rvg": (0.04, "ImagerPixelSpacing"),
        "sensor.dcm": (0.08, "--spacing"),
        "no-uid.dcm": (0.08, "--spacing"),
    }


@pytest.mark.parametrize("spacing", [0, -1, 40, float("nan")])
def test_an_impossible_spacing_is_refused(run, spacing):
    with pytest.raises(ConfigError, match="--spacing"):
        Batch([run.folder], Config(), spacing_mm=spacing)


def test_results_are_never_measured_and_a_second_run_replaces_them(run):
    names = set(contents(run.out))
    inputs = [run.folder / "no-uid.dcm", *(run.out / "room").iterdir()]
    reports = list(Batch(inputs, Config(), out=run.out, load=methods.moody))
    assert [report.outcome for report in reports] == ["analysed", *["skipped"] * 3]
    assert set(contents(run.out)) == names


def test_training_reads_the_export_back(run):
    images = read_labels(run.coco)
    assert [image.path.name for image in images] == ["no-uid.png", "sensor.png", "sensor-2.png"]
    image, findings = images[1], run.reports["sensor.rvg"].findings
    assert np.array_equal(image.read(), MADE.pixels)
    assert (image.view, image.mm_per_pixel) == ("periapical", 0.04)
    assert image.mesial == MADE.anatomy.structures[0].mesial
    assert (len(image.bone), len(image.implant_crowns)) == (1, 1)
    for labelled, found in zip(image.structures, findings.objects, strict=True):
        assert (labelled.kind, labelled.arch) == (found.kind, found.arch)
        assert labelled.tooth_type == found.tooth_type
        for points, seen, site in zip(
            labelled.points, labelled.visibility, found.sites, strict=True
        ):
            read = [
                tuple(point) if shown else None for point, shown in zip(points, seen, strict=True)
            ]
            assert read == [site.reference, site.bone, site.apex, site.crest]


def test_an_export_that_may_have_been_corrected_is_not_overwritten(run):
    with pytest.raises(OutputError, match="may hold corrections"):
        Batch([run.folder], Config(), coco=run.coco)


def test_json_lines_alone_go_to_standard_output(run, capsys):
    print_reports(run.reports.values(), len(run.reports), as_json=True)
    printed = capsys.readouterr()
    lines = [json.loads(line) for line in printed.out.splitlines()]
    assert [line["file"] for line in lines] == [str(r.path) for r in run.reports.values()]
    assert printed.err == "3 analysed, 3 skipped, 2 failed\n"
    line = next(line for line in lines if line["file"].endswith(".rvg"))
    assert (line["view"], line["pipelines"]) == ("periapical", ["periapical", "implant"])
    assert line["objects"][0].keys() >= {"kind", "arch", "box", "outline", "sites"}


def test_the_text_gives_each_site_and_says_what_it_is_not(run, capsys):
    report = run.reports["sensor.rvg"]
    print_reports([report], 1, as_json=False)
    text = capsys.readouterr().out
    for site in (site for finding in report.findings.objects for site in finding.sites):
        assert (site.not_measurable or f"{site.level_mm:.1f} mm") in text
    assert "Test only" in text and "Not assessed" in text


def test_an_input_that_crashes_hangs_or_raises_fails_alone(tmp_path, capfd):
    widths = [300, methods.CRASHING_WIDTH, 300, methods.HANGING_WIDTH, methods.RAISING_WIDTH]
    widths += [300] * 9  # enough for a second process
    for number, width in enumerate(widths):
        Image.fromarray(MADE.pixels[:200, :width]).save(tmp_path / f"{number:02}.png")
    config = Config(workers={"timeout_seconds": 3, "count": 2})
    reports = list(Batch([tmp_path], config, load=methods.moody))
    assert [int(report.path.stem) for report in reports] == list(range(len(widths)))
    failed = {int(r.path.stem): r.reason for r in reports if r.outcome != "analysed"}
    assert failed.keys() == {1, 3, 4}
    assert "crashed (Killed)" in failed[1] and "stopped after 3 s" in failed[3]
    assert "KeyError" in failed[4] and "Doe" not in failed[4]
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("bad_width", [methods.CRASHING_WIDTH, methods.RAISING_WIDTH])
def test_a_group_shares_one_pass_and_is_split_up_only_to_find_a_culprit(tmp_path, bad_width):
    for number in range(8):
        width = bad_width if number == 5 else MADE.pixels.shape[1]
        Image.fromarray(MADE.pixels[:, :width]).save(tmp_path / f"{number}.png")
    (tmp_path / "1.png").write_bytes(b"damaged")
    reports = list(Batch([tmp_path], Config(), load=methods.grouped))
    assert [int(r.path.stem) for r in reports if r.outcome != "analysed"] == [1, 5]
    together = [int(r.path.stem) for r in reports if r.findings and r.findings.objects]
    assert together == [0, 2, 3]


@pytest.mark.parametrize(
    ("load", "error", "message"),
    [(methods.missing, ModelError, "weights"), (methods.dying, DicomnodeError, "exit code 3")],
)
def test_a_method_that_cannot_be_loaded_ends_the_run(run, load, error, message):
    with pytest.raises(error, match=message):
        list(Batch([run.folder], Config(), load=load))


def test_no_process_outlives_a_run_that_is_broken_off(run):
    before = set(multiprocessing.active_children())
    reports = iter(Batch([run.folder], Config(), load=methods.moody))
    next(reports)
    reports.close()
    assert set(multiprocessing.active_children()) <= before
