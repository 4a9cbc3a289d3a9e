"""Each method with its shipped weights, on generated radiographs."""

import json
import subprocess
import sys

import pydicom
import pytest
from typer.testing import CliRunner

from dicomnode.cli import app
from dicomnode.demo.generator import generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.methods.published.parts import PARTS

pytestmark = pytest.mark.usefixtures("libraries")

OFFLINE = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments)
        raise OSError("no network")
    if event == "subprocess.Popen" and any(word in str(arguments[1]) for word in ("pip", "curl")):
        print(event, arguments[1])
        raise OSError("no installing")

sys.addaudithook(watch)
from dicomnode.demo.generator import generate
from dicomnode.methods.loading import METHODS, load_method

for name in METHODS:
    assert load_method(name).locate(generate("implant").radiograph).structures, name
print("done")
"""


def test_no_method_touches_the_network_even_on_its_first_run(tmp_path):
    fresh = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    run = subprocess.run([sys.executable, "-c", OFFLINE], env=fresh, capture_output=True, text=True)
    assert run.stdout == "done\n", run.stderr


@pytest.mark.parametrize("method", PARTS)
def test_analyse_writes_results_that_name_the_method(method, tmp_path):
    made = generate("implant" if method == "yolo-edges" else "periapical-lower", 1)
    wrap(made.pixels, spacing_mm=made.spacing_mm).save_as(
        tmp_path / "a.dcm", enforce_file_format=True
    )
    options = ["--json", "--method", method, "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(app, ["analyse", str(tmp_path / "a.dcm"), *options])
    assert result.exit_code == 0, result.output
    line = json.loads(result.stdout)
    assert line["algorithm"]["method"] == method
    sites = [site for found in line["objects"] for site in found["sites"]]
    if method == "yolo-efficientnet":
        assert any("angular defect" in site["not_measurable"] for site in sites)
        assert all(site["level_mm"] is None and site["defect_angle"] is None for site in sites)
    else:
        assert any(site["level_mm"] for site in sites)
    written = sorted((tmp_path / "out").glob("*.dcm"))
    assert len(written) == (2 if method == "yolo-maskrcnn" else 1)  # a SEG needs masks
    assert all(method in str(pydicom.dcmread(path)) for path in written)


def test_evaluate_compares_all_methods_on_the_same_sites(labels, tmp_path):
    options = ["--method", "all", "--out", str(tmp_path)]
    result = CliRunner().invoke(app, ["evaluate", str(labels), *options])
    assert result.exit_code == 0, result.output
    assert result.stdout == (tmp_path / "comparison.md").read_text()
    rows = json.loads((tmp_path / "comparison.json").read_text())
    assert {row["method"] for row in rows} == {"fused", *PARTS}
    levels = [row["figures"] for row in rows if row["task"] == "Level on periapicals, mm"]
    assert len({figures["common_error"]["count"] for figures in levels}) == 1
    for figures in levels:
        assert figures["measured"]["value"] > 0.5
        assert figures["error"]["value"] < 1.5
