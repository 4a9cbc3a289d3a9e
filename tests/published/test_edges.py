"""`yolo-edges` after the detector, on drawn screws whose bone level is known."""

import cv2
import numpy as np
import pytest

pytest.importorskip("torchvision", reason="needs torchvision; .ci/published runs this")

from dicomnode.methods.published.detector import Detection, Thing
from dicomnode.methods.published.upright import Upright, lie_sideways, stand_upright
from dicomnode.methods.published.yolo_edges import implant

SHOULDER, TIP, HEIGHT = 200, 500, 640


def screw(left_bone, right_bone, *, tilt=0.0, upper=False, crowned=True):
    ys, xs = np.indices((HEIGHT, 480))
    beside = xs - 240 - tilt * (ys - 350)
    pixels = np.where(ys > np.where(beside < 0, left_bone, right_bone), 110.0, 40.0)
    half_width = np.interp(ys, (SHOULDER, TIP), (45, 35)) + 3 * np.sin(ys / 3)
    metal = (np.abs(beside) < half_width) & (ys >= SHOULDER) & (ys < TIP)
    crown = (np.abs(beside) < 75) & (ys > 70) & (ys < SHOULDER) & crowned
    pixels[metal], pixels[crown] = 200, 250
    pixels += np.random.default_rng(0).normal(0, 4, pixels.shape)
    pixels, metal, crown = (a[::-1] if upper else a for a in (pixels, metal, crown))
    crowns = [Detection(Thing.CROWN, box_of(crown), 1)] if crowned else []
    picture = Upright(pixels.clip(0, 255).astype(np.uint8), crowns, np.eye(3)[:2])
    return implant(picture, box_of(metal))


def box_of(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height], float)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("crowned", [False, True])
@pytest.mark.parametrize(("bone", "tilt"), [((260, 260), 0), ((240, 340), 0), ((300, 250), 0.15)])
def test_it_finds_the_jaw_and_each_sides_points(bone, tilt, crowned, upper):
    found = screw(*bone, tilt=tilt, upper=upper, crowned=crowned)
    assert found.arch == ("upper" if upper else "lower")
    assert [site.side for site in found.sites] == ["left", "right"]
    for site, level, way in zip(found.sites, bone, (-1, 1), strict=True):
        rows = [HEIGHT - y if upper else y for _, y in (site.reference, site.bone, site.apex)]
        assert rows == pytest.approx([SHOULDER, level, TIP], abs=5)
        flank = 240 + tilt * (level - 350) + way * np.interp(level, (SHOULDER, TIP), (45, 35))
        assert site.bone[0] == pytest.approx(flank, abs=5)


def test_without_an_abrupt_drop_it_gives_no_bone_point():
    assert [site.bone for site in screw(0, 0, crowned=False).sites] == [None, None]


def test_a_picture_that_lies_sideways_is_turned_and_its_points_come_back():
    class Blobs:
        def detect(self, pixels):
            return [Detection(Thing.TOOTH, box_of(pixels == grey), 1) for grey in (100, 200)]

    stored = np.zeros((960, 1280), np.uint8)
    stored[100:400, 200:1100], stored[500:800, 200:1100] = 100, 200
    picture = stand_upright(stored, Blobs())
    upper, lower = picture.boxes(Thing.TOOTH)
    assert not lie_sideways([upper, lower])
    assert lower[0] < upper[0]  # the lower side is the one called left
    assert picture.box(upper) == pytest.approx((200, 100, 1100, 400))
