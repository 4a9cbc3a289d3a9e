import json
import shutil

import cv2
import numpy as np
import pytest

from dicomnode.errors import LabelError
from dicomnode.training.coco import KEYPOINTS, read_labels


@pytest.fixture
def edited(labels, tmp_path):
    def edit(change=lambda coco: None, encoding="utf-8"):
        shutil.copytree(labels.parent, tmp_path, dirs_exist_ok=True)
        coco = json.loads(labels.read_text())
        change(coco)
        (tmp_path / labels.name).write_text(json.dumps(coco), encoding)
        return read_labels(tmp_path / labels.name)

    return edit


def points(images):
    return np.array([structure.points for image in images for structure in image.structures])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"keypoints": [1, 2, 2]}, "24 numbers"),
        ({"keypoints": [1, 2, 7] * 8}, "visibility"),
        ({"keypoints": [9000, 2, 2] * 8}, r"\(9000, 2\) lies outside"),
        ({"keypoints": [float("nan"), 2, 2] * 8}, "finite"),
        ({"segmentation": [[1, 2, 3, 4]]}, "three or more"),
        ({"segmentation": {"counts": [3, 4], "size": [9, 9]}}, "segmentation"),
        ({"category_id": 99}, "category"),
        ({"attributes": {"arch": "top"}}, "attributes.arch"),
    ],
)
def test_a_bad_label_names_its_image_annotation_and_cause(edited, fault, cause):
    with pytest.raises(LabelError, match=f"image 1.png, annotation 2: .*{cause}"):
        edited(lambda coco: coco["annotations"][1].update(fault))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"file_name": "gone.png"}, "gone.png is not in"),
        ({"id": 2}, "id 2 is used twice"),
        ({"nominal_mm_per_pixel": float("inf")}, "nominal_mm_per_pixel: .*finite"),
        ({"view": "occlusal"}, "image 1.png: view"),
    ],
)
def test_a_bad_image_entry_is_named(edited, fault, message):
    with pytest.raises(LabelError, match=message):
        edited(lambda coco: coco["images"][0].update(fault))


def test_labels_for_another_size_are_refused(edited):
    image = edited(lambda coco: coco["images"][0].update(width=1800))[0]
    with pytest.raises(LabelError, match="900×640 pixels, but its labels say 1800×640"):
        image.read()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_labels_saved_on_windows_read_the_same(edited, labels, encoding):
    assert np.array_equal(points(edited(encoding=encoding)), points(read_labels(labels)))


def test_words_typed_by_hand_read_the_same(edited):
    def retype(coco):
        coco["categories"][0]["name"] = "Tooth"
        coco["annotations"][0]["attributes"] = {"arch": " Upper ", "type": "m", "state": ""}

    tooth = edited(retype)[0].structures[0]
    assert (tooth.kind, tooth.arch, tooth.tooth_type) == ("tooth", "upper", "molar")


def test_a_twelve_bit_picture_reads_like_its_eight_bit_twin(edited):
    image = edited()[0]
    plain = image.read()
    cv2.imwrite(str(image.path), plain.astype(np.uint16) * 16)
    assert np.abs(image.read().astype(int) - plain).max() <= 1


def test_keypoints_are_taken_by_name(edited, labels):
    def reverse(coco):
        for category in coco["categories"]:
            category["keypoints"] = KEYPOINTS[::-1]
        for entry in coco["annotations"]:
            entry["keypoints"] = np.reshape(entry["keypoints"], (8, 3))[::-1].ravel().tolist()

    assert np.array_equal(points(edited(reverse)), points(read_labels(labels)))
