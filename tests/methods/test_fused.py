import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom.data
import pytest
import torch

from dicomnode.analysis.radiograph import Radiograph
from dicomnode.demo.generator import Scene, generate
from dicomnode.methods.fused import int8
from dicomnode.methods.fused.canvas import mapped, unit
from dicomnode.methods.fused.closeup import WINDOW, oversampled, window_map
from dicomnode.methods.fused.method import Fused
from dicomnode.methods.fused.weights import load_model
from dicomnode.methods.loading import find_weights, load_method
from dicomnode.training.coco import read_grey
from tests import radiographs
from tests.methods.test_canvas import POSES, posed


@pytest.fixture(scope="module")
def fused():
    return load_method(device="cpu")


def lines(anatomy):
    sites = (site for structure in anatomy.structures for site in structure.sites)
    return [site for site in sites if site.reference and site.bone]


def level(site):
    return math.dist(site.reference, site.bone)


@pytest.mark.parametrize("scene", Scene)
def test_it_measures_generated_radiographs_near_their_truth(fused, scene):
    errors, sites = [], 0
    for seed in range(4):
        made = generate(scene, seed)
        anatomy = fused.locate(made.radiograph)
        assert anatomy.intraoral
        assert anatomy.view == made.anatomy.view
        assert {s.kind for s in anatomy.structures} == {s.kind for s in made.anatomy.structures}
        assert {s.arch for s in anatomy.structures} == {s.arch for s in made.anatomy.structures}
        for truth in lines(made.anatomy):
            sites += 1
            same_side = [site for site in lines(anatomy) if site.side == truth.side]
            found = min(same_side, key=lambda site: math.dist(site.reference, truth.reference))
            if math.dist(found.reference, truth.reference) * made.spacing_mm < 1.5:
                errors.append(abs(level(found) - level(truth)) * made.spacing_mm)
    assert len(errors) > 0.8 * sites
    assert np.median(errors) < 0.5


@pytest.mark.parametrize("pose", POSES[1:])
def test_a_turn_or_mirror_changes_no_level_and_names_the_pictures_sides(fused, pose):
    made = generate(Scene.PERIAPICAL_LOWER, 2)
    plain, turned = (fused.locate(Radiograph(p)) for p in (made.pixels, posed(made.pixels, *pose)))
    assert sorted(map(level, lines(turned))) == pytest.approx(
        sorted(map(level, lines(plain))), abs=0.05 / made.spacing_mm
    )
    for left, right in (structure.sites for structure in turned.structures):
        if left.reference and right.reference:
            dx, dy = np.subtract(right.reference, left.reference)
            assert dy < 0 if pose[0] % 2 else dx > 0


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (64, 64), (700, 900)])
def test_noise_of_any_shape_is_not_intraoral(fused, shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert not fused.locate(Radiograph(noise)).intraoral


@pytest.mark.filterwarnings("ignore")
def test_pydicoms_samples_are_not_intraoral_by_their_pixels_alone(fused):
    seen = {}
    for path in sorted(Path(pydicom.data.DATA_ROOT).rglob("*.dcm")):
        try:
            pixels = pydicom.pixels.pixel_array(path, index=0).astype(float)
        except (
            AttributeError,
            ValueError,
            RuntimeError,
            TypeError,
            pydicom.errors.InvalidDicomError,
        ):
            continue  # holds no image, or is damaged on purpose
        grey = pixels.mean(axis=2) if pixels.ndim == 3 else pixels
        grey = (255 * (grey - grey.min()) / max(np.ptp(grey), 1)).astype(np.uint8)
        seen.setdefault(grey.tobytes(), (path.name, grey))
    assert len(seen) > 15
    assert [name for name, grey in seen.values() if fused.locate(Radiograph(grey)).intraoral] == []


@radiographs.needed
def test_panoramics_are_not_intraoral(fused):
    paths = list((radiographs.FOLDER / "not-intraoral" / "val").iterdir())
    assert paths
    assert [
        path.name for path in paths if fused.locate(Radiograph(read_grey(path))).intraoral
    ] == []


def test_a_batch_gives_what_each_picture_gives_alone(fused):
    made = [generate(scene, 1) for scene in Scene]
    noise = Radiograph(np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8))
    refused, *together = fused.locate_all([noise, *(each.radiograph for each in made)])
    assert not refused.intraoral
    for each, anatomy in zip(made, together, strict=True):
        alone = sorted(map(level, lines(fused.locate(each.radiograph))))
        assert sorted(map(level, lines(anatomy))) == pytest.approx(alone, abs=0.1 / each.spacing_mm)


def test_a_window_shows_the_place_that_its_map_names():
    rng = np.random.default_rng(0)
    for side in (0, 1) * 5:
        pixels, spot = np.zeros((300, 400), np.uint8), rng.integers(100, 200, 2)
        pixels[spot[1] - 3 : spot[1] + 3, spot[0] - 3 : spot[0] + 3] = 255
        to_picture = window_map(spot + rng.uniform(-15, 15, 2), unit(rng.normal(size=2)), side)
        window = oversampled(pixels, to_picture).astype(float)
        centre = (np.indices(window.shape)[::-1] * window).sum(axis=(1, 2)) / window.sum()
        assert mapped((centre + 0.5) / WINDOW - 1, to_picture) == pytest.approx(spot, abs=0.1)


def assert_the_same_levels(scene, *methods):
    made = generate(scene, 0)
    expected, found = (sorted(map(level, lines(m.locate(made.radiograph)))) for m in methods)
    assert found == pytest.approx(expected, abs=0.1 / made.spacing_mm)


@pytest.mark.skipif(not int8.runs_on(torch.device("cpu")), reason="needs an x86 processor")
@pytest.mark.parametrize("scene", Scene)
def test_the_shipped_model_runs_in_8_bits_and_agrees_with_floats(fused, scene):
    in_floats = Fused(replace(load_model(find_weights("fused")), spans={}), torch.device("cpu"))
    assert fused.device_name == "cpu (int8)"
    assert_the_same_levels(scene, in_floats, fused)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("scene", Scene)
def test_the_gpu_agrees_with_the_cpu(fused, scene):
    on_gpu = load_method(device="cuda")
    assert "float16" in on_gpu.device_name
    assert_the_same_levels(scene, fused, on_gpu)
