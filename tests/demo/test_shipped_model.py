"""The shipped model has seen no generated radiograph, so their truth is a fair check of both."""

import json
import subprocess
import sys
from statistics import fmean

import numpy as np
import pytest
from PIL import Image

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import Kind
from dicomnode.demo.generator import Scene, generate
from dicomnode.methods.loading import load_method
from tests.analysis.scripted import Scripted


def dicomnode(*arguments, cwd):
    command = [sys.executable, "-m", "dicomnode", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def analyser():
    return Analyser(load_method(threads=1), AnalysisSettings())


@pytest.mark.parametrize("scene", Scene)
def test_generated_teeth_are_measured_near_their_truth(analyser, scene):
    errors, sites = [], 0
    for seed in range(4):
        made = generate(scene, seed)
        truth = Analyser(Scripted(made.anatomy), analyser.settings).analyse(made.radiograph)
        found = analyser.analyse(made.radiograph)
        assert found.pipelines == truth.pipelines
        assert [f.name for f in found.objects] == [f.name for f in truth.objects]
        for ours, true in zip(found.objects, truth.objects, strict=True):
            for site, true_site in zip(ours.sites, true.sites, strict=True):
                if true.kind is Kind.TOOTH and true_site.level_mm is not None:
                    sites += 1
                    if site.level_mm is not None:
                        errors.append(abs(site.level_mm - true_site.level_mm))
    assert len(errors) >= 0.85 * sites
    assert fmean(errors) < 0.5


def test_the_demo_prints_findings_says_they_are_generated_and_writes_pictures(tmp_path):
    run = dicomnode("demo", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert "radiographs are generated" in run.stdout
    for words in (
        "bitewing by the picture",
        "implant 46, distal",
        " mm ",
        "narrow defect",
        "research use",
    ):
        assert words in run.stdout
    assert len(list((tmp_path / "dicomnode-demo").glob("*.png"))) == len(Scene)


def test_analyse_prints_a_line_per_input_and_exits_with_1_if_any_failed(tmp_path):
    pixels = generate(Scene.PERIAPICAL_LOWER).pixels
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.jpg", quality=95)
    run = dicomnode("analyse", "--json", "turned.jpg", "absent.dcm", cwd=tmp_path)
    turned, absent = map(json.loads, run.stdout.splitlines())
    assert (run.returncode, turned["status"], absent["status"]) == (1, "analysed", "failed")
    assert turned["objects"][1]["name"] == "lower, 2nd from bottom"
    site = turned["objects"][1]["sites"][0]
    assert site["level_mm"] is None and site["loss_percent"] > 0
