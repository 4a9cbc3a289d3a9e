import json
import runpy
import subprocess
import sys

import numpy as np
import pytest

from dicomnode.training.evaluation.figures import figures
from tests import radiographs


def evaluate(labels, out, *options):
    command = [sys.executable, "-m", "dicomnode", "evaluate", labels, "--out", out, *options]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return printed, json.loads((out / "figures.json").read_text())


def test_evaluate_writes_figures_plots_and_the_worst_cases(labels, tmp_path):
    printed, result = evaluate(labels, tmp_path, "--carved")
    recall = result["tooth_recall"]
    assert 0.5 < recall["low"] <= recall["value"] <= recall["high"] <= 1
    assert f"{recall['value']:.3f}" in printed
    assert result["carved_horizontal_coverage"]["count"] >= 3
    assert {p.name for p in tmp_path.glob("*.png")} == {
        "bland-altman.png",
        "confidence.png",
        "worst.png",
    }
    assert len((tmp_path / "findings.jsonl").read_text().splitlines()) == 4


def test_intervals_resample_pictures_not_sites():
    values = np.random.default_rng(0).normal(size=100)
    alone = figures([[("error", value)] for value in values])["error"]
    repeated = figures([[("error", value)] * 20 for value in values])["error"]
    assert (repeated.low, repeated.high) == pytest.approx((alone.low, alone.high))
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)


def test_the_icc_asks_for_absolute_agreement():
    def icc(offset):
        return figures([[("icc", (x, x + offset))] for x in range(1, 6)])["icc"].value

    assert icc(0) == pytest.approx(1)
    assert icc(2) == pytest.approx(5 / (5 + 4))  # sites' mean square 5, raters' 10, residual 0


@pytest.fixture(scope="module")
def validation(tmp_path_factory):
    out = tmp_path_factory.mktemp("validation")
    return out, evaluate(radiographs.FOLDER / "val.json", out)[1]


@radiographs.needed
def test_figures_agree_with_the_reference_scorer(validation):
    out, ours = validation
    scorer = runpy.run_path(str(radiographs.FOLDER.parent / "score.py"))
    lines = [json.loads(line) for line in (out / "findings.jsonl").read_text().splitlines()]
    images = scorer["labelled_images"](json.loads((radiographs.FOLDER / "val.json").read_text()))
    theirs = scorer["score"](lines, images)
    assert theirs.pop("reported_values_match_points")[0] == 1
    for name, (value, count) in theirs.items():
        assert ours[name]["count"] == count, name
        assert ours[name]["value"] == (pytest.approx(value) if count > 2 else None), name


@radiographs.needed
def test_the_shipped_model_keeps_the_accuracy_on_its_card(validation):
    """With room for another processor's rounding."""
    value = {name: figure["value"] for name, figure in validation[1].items()}
    assert value["analysed"] == 1
    assert value["percent_icc"] > 0.85
    assert value["level_error_mm_bitewing"] < 0.40
    assert value["level_error_mm_periapical"] < 0.45
    assert value["deep_site_bias_mm"] > -0.45
    assert value["tooth_site_coverage"] > 0.96
    assert value["invented_apex_rate"] < 0.04
    assert value["implant_site_coverage"] > 0.89
    assert value["implant_percent_error"] < 3.6
