import socket

import pytest
from PIL import Image
from pydicom import dcmread, uid

from dicomnode.config import Config
from dicomnode.demo.generator import Scene, generate
from dicomnode.demo.tour import Tour
from dicomnode.dicom.wrapping import wrap
from tests.batch.methods import moody


def test_given_files_go_through_the_node_and_nothing_of_the_users_is_touched(tmp_path, monkeypatch):
    made, folder, out = generate(Scene.IMPLANT), tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    Image.fromarray(made.pixels).save(folder / "photo.jpg")
    wrap(made.pixels, spacing_mm=0.04, Modality="CT").save_as(folder / "ct.dcm")
    sensor = wrap(made.pixels, spacing_mm=0.04)
    sensor.compress(uid.RLELossless)
    sensor.save_as(folder / "sensor.rvg")
    bare = wrap(made.pixels, spacing_mm=0.04)
    del bare.file_meta
    bare.preamble = None
    bare.save_as(folder / "bare", implicit_vr=True)
    (folder / "cut.dcm").write_bytes((folder / "sensor.rvg").read_bytes()[:9000])
    (folder / "text.dcm").write_text("no image")
    monkeypatch.setenv("DICOMNODE_STORAGE__DATABASE_URL", f"sqlite:///{tmp_path}/theirs.sqlite")
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        port = theirs.getsockname()[1]
        config = Config(
            data_dir=tmp_path / "data",
            listener={"port": port},
            destinations=[{"name": "pacs", "host": "127.0.0.1", "port": port, "ae_title": "PACS"}],
        )
        tour = Tour([folder], config, out, spacing_mm=0.05, load_method=moody)
        reports = {report.path.name: report for report in tour}
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}
    assert {name: report.outcome for name, report in reports.items()} == {
        "photo.jpg": "analysed",
        "sensor.rvg": "analysed",
        "bare": "analysed",
        "ct.dcm": "skipped",
        "cut.dcm": "failed",
        "text.dcm": "failed",
    }
    assert reports["photo.jpg"].findings.spacing.x_mm == 0.05
    assert dcmread(out / "sensor.sr.dcm").StudyInstanceUID == sensor.StudyInstanceUID
    wrapped, seg = dcmread(out / "photo.source.dcm"), dcmread(out / "photo.seg.dcm")
    assert seg.StudyInstanceUID == wrapped.StudyInstanceUID
    with Image.open(out / "photo.png") as picture:
        assert (picture.mode, picture.size) == ("RGB", made.pixels.shape[::-1])
