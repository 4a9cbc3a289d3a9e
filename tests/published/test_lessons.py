"""What training derives from labels, and the command that trains."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from dicomnode.cli import app
from dicomnode.demo.generator import generate
from dicomnode.methods.fused.canvas import box_round
from dicomnode.methods.loading import load_method
from dicomnode.methods.published import overlaying
from dicomnode.methods.published.crops import TOOTH_MARGIN, enlarged, from_crop
from dicomnode.methods.published.enhancing import edge_chain
from dicomnode.methods.published.networks import Verdict
from dicomnode.methods.published.parts import PARTS
from dicomnode.training.coco import read_labels
from dicomnode.training.examples import prepare
from dicomnode.training.published.scenes import interdental_regions, left_to_right
from dicomnode.training.published.tissues import tissue_masks
from dicomnode.training.published.varying import Pose


@pytest.fixture(scope="module")
def lower(labels):
    return prepare(read_labels(labels)[1])


def test_the_derived_masks_give_the_labelled_landmarks_back(lower):
    whole = [s for s in map(left_to_right, lower.structures) if s.measured().all()]
    assert whole
    for posed in whole:
        window, size = enlarged(box_round(posed.label.outline), TOOTH_MARGIN), (160, 320)
        tooth, crown, bone = (mask > 0 for mask in tissue_masks(lower, posed, window, size))
        for right in (False, True):
            found = [
                overlaying.junction(tooth, crown, right),
                overlaying.bone_point(tooth, bone, right),
            ]
            misses = from_crop(np.array(found), window, size) - posed.label.points[int(right), :2]
            assert np.abs(misses).max() * lower.mm_per_pixel < 0.3


def test_a_region_has_a_defect_only_where_a_crest_is_labelled(lower):
    verdicts = [region.verdict for region in interdental_regions(lower)]
    assert Verdict.NO_DEFECT in verdicts
    assert set(verdicts) - {Verdict.NO_DEFECT}
    healed = tuple(
        replace(s, label=replace(s.label, visibility=s.label.visibility * (1, 1, 1, 0)))
        for s in lower.structures
    )
    regions = interdental_regions(replace(lower, structures=healed))
    assert {region.verdict for region in regions} == {Verdict.NO_DEFECT}


def test_a_pose_moves_points_with_their_pixels():
    torch.manual_seed(0)
    pictures = torch.zeros(8, 1, 100, 100, dtype=torch.uint8)
    pictures[..., 28:32, 58:62] = 255
    pose = Pose.random(pictures, torch.tensor([1.3, 0.9]), turn=1, shift=0.2)
    moved = pose.points(torch.tensor([0.2, -0.4]).expand(8, 1, 2))
    for picture, point in zip(pose.pictures(pictures, (100, 100)), moved, strict=True):
        centre = (picture[0] > 0.3).nonzero().float().mean(dim=0).flip(0) + 0.5
        assert centre.tolist() == pytest.approx(((point[0] + 1) * 50).tolist(), abs=0.7)


def test_the_edge_chain_outlines_the_gap_and_not_the_bone():
    crop = np.full((227, 227), 190, np.uint8)
    crop[:, 80:150], crop[:120, 80:150] = 130, 40
    ys, xs = edge_chain(crop).nonzero()
    assert (xs.min(), xs.max(), ys.max()) == pytest.approx((80, 150, 120), abs=4)
    assert not edge_chain(np.full_like(crop, 90)).any()


def test_train_writes_weights_that_each_method_loads(libraries, labels, tmp_path):
    for method, parts in PARTS.items():
        options = ["--method", method, "--out", str(tmp_path), "--steps", "2", "--batch-size", "2"]
        result = CliRunner().invoke(app, ["train", str(labels), *options])
        assert result.exit_code == 0, result.output
        assert all((tmp_path / part.file_name).stat().st_size < 30e6 for part in parts)
        trained = load_method(method, models_dir=tmp_path)
        assert trained.algorithm.weights_digest != load_method(method).algorithm.weights_digest
        assert trained.locate(generate("implant").radiograph).intraoral
    assert "Keeping" in result.stderr  # the last method's detector came with the one before
