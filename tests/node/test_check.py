"""`dicomnode check`."""

import subprocess
import sys

import pytest

from dicomnode.demo.generator import generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.node.checking import check_node
from tests.node import scripted
from tests.node.connected import Storescp, address_of
from tests.node.harness import ROOT, SEG, FakePacs, image, make_config, part10, write_config
from tests.peers import Orthanc


def check(config, file=None, sender=None, method=scripted.Scripted):
    return [" ".join(str(line).split()) for line in check_node(config, file, sender, method)]


def faults(lines):
    return [line for line in lines if not line.startswith("ok")]


def test_the_command_loads_the_shipped_model_echoes_orthanc_and_routes_a_file(tmp_path):
    made = generate("bitewing")
    (file := tmp_path / "a.dcm").write_bytes(part10(wrap(made.pixels, spacing_mm=made.spacing_mm)))
    with Orthanc(tmp_path) as pacs:
        web, down = {"name": "web", "url": pacs.dicomweb_url}, FakePacs().destination("down")
        config = write_config(tmp_path, address_of(pacs), web, down)
        with config.open("a") as rules:
            rules.write(
                '\n[[rules]]\nname = "r"\nmatch = { calling_ae = "BW" }\naction = "bitewing"'
            )
        command = [sys.executable, "-m", "dicomnode", "check", "-c", config, file, "--sender", "BW"]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert pacs.instances() == []
    assert (run.returncode, run.stderr) == (1, "")
    [fault] = faults(run.stdout.splitlines())
    assert '"down"' in fault and "Connection refused" in fault
    for expected in ("model: fused", "answers C-ECHO", "dicom-web answers", 'bitewing by rule "r"'):
        assert expected in run.stdout
    assert not (tmp_path / "data").exists()


def test_a_sound_setup_with_tls_has_no_fault(tmp_path, hospital):
    with Storescp(tmp_path / "pacs", *hospital.for_dcmtk) as pacs:
        destinations = [pacs.destination(tls=hospital.as_client)]
        lines = check(
            make_config(tmp_path, listener={"tls": hospital.as_server}, destinations=destinations)
        )
    assert faults(lines) == [] and "ok model: scripted, weights 000000000000, on cpu" in lines
    assert lines[-1].endswith("answers C-ECHO over TLS")


def test_every_fault_is_reported_in_one_run(tmp_path, listen):
    user = {"name": "a", "password": "p" * 16}
    far = listen(tmp_path / "far", listener={"stow": {"port": 0, "users": [user]}})
    web = {"url": f"{far.stow.url}/dicom-web", "username": "a"}
    (tmp_path / "data").touch()
    with FakePacs(refused=[SEG]) as pacs:
        config = make_config(
            tmp_path,
            storage={"database_url": "mysql://a:hunter2@db/node"},
            listener={"tls": {"certificate": tmp_path / "absent.pem"}},
            destinations=[
                pacs.destination(commitment=True),
                pacs.destination("secure", tls={"ca": tmp_path / "absent.pem"}),
                web | {"name": "right", "password": user["password"]},
                web | {"name": "wrong", "password": "hunter2"},
            ],
        )
        lines = faults(check(config, method=scripted.missing_weights))
    expected = [
        "FAILED data_dir",
        "FAILED database",
        "listener.tls.certificate: cannot read",
        "FAILED model: the weights are missing",
        "offers no C-ECHO",
        'it refuses Segmentation Storage: take "seg" out of results',
        "it offers no storage commitment",
        '"secure": tls.ca: cannot read',
        "HTTP 401",
    ]
    assert [part in line for part, line in zip(expected, lines, strict=True)] == [True] * 9
    assert "hunter2" not in "".join(lines)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (part10(image(Modality="CT")), "ok a.dcm: would be skipped: modality CT"),
        (part10(image(PatientID="QA-1")), 'would be skipped: skipped by rule "tests"'),
        (part10(image())[:-5000], "FAILED a.dcm: would fail:"),
        (part10(image(width=900, height=900)), "would be refused: over storage.max_object_mb"),
        (None, "FAILED a.dcm: cannot be read: No such file"),
        (part10(image(StationName="ROOM2")), '"pacs" would get sr, seg, summary'),
        (part10(image()), '"pacs" would get nothing, as the image does not fit its `match`'),
    ],
    ids=range(7),
)
def test_a_files_fate_is_explained_without_its_patient(tmp_path, content, expected):
    if content:
        (tmp_path / "a.dcm").write_bytes(content)
    config = make_config(
        tmp_path,
        storage={"max_object_mb": 0.5},
        rules=[{"name": "tests", "match": {"PatientID": "QA-*"}, "action": "skip"}],
        destinations=[FakePacs().destination(match={"StationName": "ROOM2"})],
    )
    lines = check(config, tmp_path / "a.dcm")
    assert expected in lines[-1] and "Secret" not in "".join(lines)
