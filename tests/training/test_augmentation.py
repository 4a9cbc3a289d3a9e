from dataclasses import replace

import cv2
import numpy as np
import pytest

from dicomnode.methods.fused.canvas import mapped
from dicomnode.methods.fused.detection import detect
from dicomnode.methods.fused.frames import across, frame_round
from dicomnode.methods.fused.network import APEX, BONE, CREST, REFERENCE
from dicomnode.training.carving import Cut, carvable_sites, carve
from dicomnode.training.coco import read_labels
from dicomnode.training.examples import prepare
from dicomnode.training.posing import place
from dicomnode.training.samples import Samples
from dicomnode.training.targets import targets

SEEDS = range(12)


@pytest.fixture(scope="module")
def examples(labels):
    return [prepare(image) for image in read_labels(labels)]


def with_a_dot(example, point):
    y, x = np.indices(example.pixels.shape) + 0.5
    dot = 250 * np.exp(-((x - point[0]) ** 2 + (y - point[1]) ** 2) / 4)
    return replace(example, pixels=dot.astype(np.uint8))


def grey_at(pixels, point):
    return cv2.getRectSubPix(pixels, (1, 1), (point[0] - 0.5, point[1] - 0.5)).item()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_placed_landmark_stays_on_its_pixel(examples, seed):
    example = examples[0]
    middle = example.structures[len(example.structures) // 2]
    marked = with_a_dot(replace(example, structures=(middle,)), middle.label.points[0, BONE])
    placed = place(marked, np.random.default_rng(seed))
    assert max(grey_at(placed.pixels, p) for p in placed.structures[0].label.points[:, BONE]) > 170


@pytest.mark.parametrize("seed", SEEDS)
def test_however_placed_a_tooth_stands_root_down_with_its_sides_in_order(examples, seed):
    placed = place(examples[seed % len(examples)], np.random.default_rng(seed))
    whole = [posed for posed in placed.structures if posed.measured().all()]
    assert whole
    for posed in whole:
        points = posed.label.points
        assert (points[1, REFERENCE] - points[0, REFERENCE]) @ across(posed.axis) > 0
        if posed.label.visibility[0, APEX]:
            assert (points[0, APEX] - points[0, REFERENCE]) @ posed.axis > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_perfect_targets_decode_to_the_labels(examples, seed):
    rng = np.random.default_rng(seed)
    placed = place(examples[seed % len(examples)], rng)
    wanted = targets(placed, rng)
    found = np.array([d.frame for d in detect(wanted["cores"], wanted["frames"].astype(float))])
    for posed in placed.structures:
        frame = frame_round(posed.label.outline, posed.axis)
        assert np.abs(found - frame).max(axis=1).min() < 0.01 or frame[4] < 15
    labelled = np.concatenate([posed.label.points.reshape(-1, 2) for posed in placed.structures])
    for point in mapped(wanted["points"][0], wanted["patch_map"][0]):
        assert np.abs(labelled - point).max(axis=1).min() < 0.01


@pytest.mark.parametrize("cut", Cut)
@pytest.mark.parametrize("seed", range(4))
def test_carving_moves_the_label_with_the_bone(examples, cut, seed):
    example, rng = examples[seed % 2], np.random.default_rng(seed)
    for index, side in carvable_sites(example):
        before = example.structures[index]
        marked = with_a_dot(example, before.label.points[side, BONE])
        if (carved := carve(marked, (index, side), cut, rng)) is not marked:
            break
    after = carved.structures[index]
    deepened = (after.levels() - before.levels())[side] * example.mm_per_pixel
    assert deepened == pytest.approx(0, abs=1e-6) if cut is Cut.SHAM else deepened > 0.4
    assert grey_at(carved.pixels, after.label.points[side, BONE]) > 100
    assert np.allclose(after.label.points[side, REFERENCE], before.label.points[side, REFERENCE])
    assert bool(after.label.visibility[side, CREST]) == (cut is Cut.ANGULAR)


def test_samples_are_finite_of_one_shape_and_follow_from_their_number(examples):
    samples = Samples(examples, [examples[0].pixels[:90, :200]], seed=3)
    first = samples[0]
    for number in range(150):
        for name, values in samples[number].items():
            assert (values.shape, values.dtype) == (first[name].shape, first[name].dtype), name
            assert np.isfinite(values).all(), name
    assert all(np.array_equal(first[name], values) for name, values in samples[0].items())
