import json

import cv2
import numpy as np
import pytest

from dicomnode.demo.generator import generate
from dicomnode.errors import LabelError
from dicomnode.training.coco import read_labels
from dicomnode.training.denpar import import_denpar
from dicomnode.training.examples import prepare


def write_archive(root, made):
    split, teeth = root / "Dataset" / "Training", made.anatomy.structures
    for folder in (
        "Images",
        "Masks (Tooth-wise)/7",
        "Key Points Annotations",
        "Bone Level Annotations",
    ):
        (split / folder).mkdir(parents=True)
    cv2.imwrite(str(split / "Images/7.jpg"), made.pixels)
    for number, tooth in enumerate(teeth, 1):
        mask = cv2.fillPoly(np.zeros_like(made.pixels), [np.int32(tooth.outline)], 255)
        cv2.imwrite(str(split / f"Masks (Tooth-wise)/7/mask{number}.png"), mask)
    sites = [site for tooth in teeth for site in tooth.sites]
    points = {
        "CEJ_Points": [site.reference for site in sites[::-1] if site.reference],
        "Apex_Points": sorted({site.apex for site in sites if site.apex}),
    }
    bones = [site.bone for site in sites if site.bone]
    lines = {"Bone_Lines": [[bone, (0, 0), (-500, -500)] for bone in bones]}
    (split / "Key Points Annotations/7.json").write_text(json.dumps(points))
    (split / "Bone Level Annotations/7.json").write_text(json.dumps(lines))
    return split


@pytest.mark.parametrize("scene", ["periapical-upper", "periapical-lower"])
def test_loose_points_go_to_their_own_tooth_and_side(tmp_path, scene):
    made = generate(scene, 1)
    write_archive(tmp_path, made)
    (path,) = import_denpar(tmp_path, tmp_path / "labels")
    (image,) = read_labels(path)
    checked = 0
    for tooth, label in zip(made.anatomy.structures, image.structures, strict=True):
        if len(tooth.sites) == 2 and all(site.reference and site.bone for site in tooth.sites):
            for site in tooth.sites:
                side = int(site.side == "right")
                assert np.allclose(label.points[side, :2], [site.reference, site.bone])
                assert not site.apex or np.allclose(label.points[side, 2], site.apex)
                checked += 1
    assert checked >= 4
    rootward = 1 if scene.endswith("lower") else -1
    assert all(posed.axis[1] * rootward > 0.8 for posed in prepare(image).structures)


def test_a_broken_annotation_names_its_file(tmp_path):
    split = write_archive(tmp_path, generate("periapical-lower", 1))
    (split / "Key Points Annotations/7.json").write_text('{"CEJ_Points": [[1]]}')
    with pytest.raises(LabelError, match=r"7\.json: CEJ_Points\.0"):
        import_denpar(tmp_path, tmp_path / "labels")
    assert not (tmp_path / "labels").exists()
