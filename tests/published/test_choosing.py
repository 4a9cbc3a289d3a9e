"""Choosing a method: what is refused, what is imported, and who measures in which pipeline."""

import subprocess
import sys

import pytest

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.measuring import was_classed
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import DefectClass, Kind, Pipeline, Side, View
from dicomnode.config import load_config
from dicomnode.demo.generator import generate
from dicomnode.errors import ModelError
from dicomnode.methods import loading
from dicomnode.methods.per_pipeline import PerPipeline
from dicomnode.methods.published import parts


@pytest.mark.parametrize(
    ("method", "library", "command"),
    [
        ("yolo-maskrcnn", "detectron2", "micromamba create -y -f environment.yml"),
        ("keypoint-cnn", "ultralytics", r'pip install "\.\[published\]"'),
        ("yolo-efficientnet", "timm", r'pip install "\.\[published\]"'),
    ],
)
def test_a_missing_library_is_refused_with_the_command(monkeypatch, method, library, command):
    monkeypatch.setattr(parts, "find_spec", lambda name: name != library)
    for choice in ({"name": method}, {"per_pipeline": {Pipeline.BITEWING: method}}):
        with pytest.raises(ModelError, match=f"{method} needs {library}.*{command}"):
            loading.load_method(**choice)


@pytest.mark.parametrize("method", parts.PARTS)
def test_missing_weights_are_refused_with_the_command(monkeypatch, method):
    monkeypatch.setattr(parts, "find_spec", lambda name: True)
    monkeypatch.setattr(loading, "_SHIPPED", ())
    with pytest.raises(ModelError, match=f"DICOMNODE_MODELS_DIR.*train --method {method}"):
        loading.load_method(method)


def test_damaged_weights_are_refused_by_name(libraries, tmp_path):
    (tmp_path / parts.Part.DETECTOR.file_name).write_bytes(b"not weights")
    with pytest.raises(ModelError, match=r"yolo-plain\.safetensors holds no weights"):
        loading.load_method("yolo-edges", models_dir=tmp_path)


def test_the_default_method_imports_none_of_the_optional_libraries():
    script = (
        "import sys, dicomnode.cli, dicomnode.methods.loading as m; m.load_method();"
        "print({'ultralytics', 'detectron2', 'timm', 'torchvision'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


class Fixed:
    device_name = "cpu"

    def __init__(self, name, left, sites=()):
        self.algorithm = Algorithm(name, name, "notice")
        structures = (Structure(kind, (left, 0, 200, 300), sites=sites) for kind in Kind)
        self.anatomy = Anatomy(view=View.PERIAPICAL, structures=tuple(structures))

    def locate(self, radiograph):
        return self.anatomy


@pytest.fixture(scope="module")
def radiograph():
    return generate("bitewing").radiograph


@pytest.mark.parametrize(("view", "tooth_from"), [(None, 10), (View.BITEWING, 20)])
def test_each_pipeline_is_measured_by_its_own_method(radiograph, view, tooth_from):
    chosen = {Pipeline.BITEWING: Fixed("b", 20), Pipeline.IMPLANT: Fixed("c", 30)}
    analyser = Analyser(PerPipeline(Fixed("a", 10), chosen), AnalysisSettings())
    findings = analyser.analyse(radiograph, view=view)
    assert {f.kind: f.box[0] for f in findings.objects} == {"tooth": tooth_from, "implant": 30}
    assert findings.algorithm.method == "a, bitewing: b, implant: c"


def test_the_config_names_a_method_for_a_pipeline(tmp_path):
    (tmp_path / "node.toml").write_text('[analysis.methods]\nimplant = "yolo-edges"\n')
    assert load_config(tmp_path / "node.toml").analysis.methods == {"implant": "yolo-edges"}


def test_a_class_without_an_angle_is_reported_and_no_number_is_made_up(radiograph):
    sites = (Landmarks(Side.LEFT, classed=True, defect_class=DefectClass.WIDE),)
    findings = Analyser(Fixed("a", 10, sites), AnalysisSettings()).analyse(radiograph)
    classed, silent = findings.objects[0].sites
    assert (classed.defect_class, classed.defect_angle, classed.level_mm) == ("wide", None, None)
    assert "wide angular defect" in classed.not_measurable
    assert was_classed(classed)
    assert not was_classed(silent)
