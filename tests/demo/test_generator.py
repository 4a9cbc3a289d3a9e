import itertools
import subprocess
import sys

import numpy as np
import pytest

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.demo.generator import Condition, Scene, generate
from tests.analysis.scripted import Scripted


def true_findings(made):
    return Analyser(Scripted(made.anatomy), AnalysisSettings()).analyse(made.radiograph)


def true_sites(made):
    sites = (site for finding in true_findings(made).objects for site in finding.sites)
    return [site for site in sites if not site.not_measurable]


def test_a_seed_always_gives_the_same_radiograph_and_another_seed_another():
    first, again, other = (generate("bitewing", seed) for seed in (1, 1, 2))
    assert np.array_equal(first.pixels, again.pixels) and first.anatomy == again.anatomy
    assert not np.array_equal(first.pixels, other.pixels)


@pytest.mark.parametrize(
    ("scene", "pipelines", "arches"),
    [
        (Scene.PERIAPICAL_UPPER, ("periapical",), {"upper"}),
        (Scene.PERIAPICAL_LOWER, ("periapical",), {"lower"}),
        (Scene.BITEWING, ("bitewing",), {"upper", "lower"}),
        (Scene.IMPLANT, ("periapical", "implant"), {"lower"}),
    ],
)
def test_each_scene_takes_its_pipelines(scene, pipelines, arches):
    findings = true_findings(generate(scene))
    assert (findings.pipelines, {f.arch for f in findings.objects}) == (pipelines, arches)


@pytest.mark.parametrize("scene", Scene)
def test_each_radiograph_shows_health_horizontal_loss_and_an_angular_defect(scene):
    for seed in range(3):
        sites = true_sites(generate(scene, seed))
        assert any(site.band == "normal" for site in sites)
        assert any(site.level_mm > 3 and not site.crest for site in sites)
        assert any(site.defect_angle for site in sites)
        assert all(site.apex is None for site in sites) == (scene is Scene.BITEWING)


def test_a_healthy_mouth_is_normal_everywhere():
    made = generate(Scene.BITEWING, condition=Condition.HEALTHY)
    assert {site.band for site in true_sites(made)} == {"normal"}


def test_the_picture_shows_bone_where_the_truth_puts_it():
    made = generate(Scene.PERIAPICAL_LOWER, condition=Condition.HORIZONTAL_LOSS)
    teeth = true_findings(made).objects
    for left, right in itertools.pairwise(teeth):
        x, y = np.mean([left.sites[1].bone, right.sites[0].bone], axis=0).astype(int)
        above, below = (made.pixels[y + dy : y + dy + 8, x - 4 : x + 4].mean() for dy in (-16, 8))
        assert below > above + 20


def test_generator_and_settings_import_no_heavy_library():
    code = (
        "import sys, dicomnode.analysis.rules, dicomnode.analysis.settings\n"
        "assert 'numpy' not in sys.modules\n"
        "import dicomnode.demo.generator\n"
        "assert not {'torch', 'pydicom', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
