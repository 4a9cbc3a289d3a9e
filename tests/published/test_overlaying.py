"""The mask overlay, on shapes whose landmarks are known."""

import numpy as np
import pytest

from dicomnode.methods.published import overlaying

YS, XS = np.indices((320, 160)) + 0.5
TOOTH = (np.abs(XS - 80) < np.interp(YS, (20, 120, 300), (50, 50, 5))) & (YS > 20) & (YS < 300)


def edge(y, right):
    return 80 + np.interp(y, (20, 120, 300), (50, 50, 5)) * (1 if right else -1), y


def below(left_y, right_y):
    (x0, _), (x1, _) = edge(left_y, False), edge(right_y, True)
    return left_y + (XS - x0) * (right_y - left_y) / (x1 - x0) < YS


@pytest.mark.parametrize("heights", [(110, 110), (100, 125), (130, 105)])
@pytest.mark.parametrize("short_by", [0, 3])
def test_the_cej_is_where_the_crown_ends_even_if_its_mask_is_narrow(heights, short_by):
    crown = TOOTH & ~below(*heights) & (np.abs(XS - 80) < 50 - short_by)
    for right, y in zip((False, True), heights, strict=True):
        assert overlaying.junction(TOOTH, crown, right) == pytest.approx(edge(y, right), abs=2.5)


@pytest.mark.parametrize("heights", [(140, 140), (135, 190), (220, 170)])
def test_the_bone_point_is_where_bone_begins_even_if_its_mask_stops_short(heights):
    bone = below(*heights) & (YS < 270)
    for right, y in zip((False, True), heights, strict=True):
        assert overlaying.bone_point(TOOTH, bone, right) == pytest.approx(edge(y, right), abs=2.5)


def test_without_crown_or_bone_there_is_no_point():
    nothing = np.zeros_like(TOOTH)
    assert overlaying.junction(TOOTH, nothing, False) is None
    assert overlaying.bone_point(TOOTH, nothing, True) is None


def test_one_root_serves_both_sides_and_two_roots_one_each():
    for right in (False, True):
        assert overlaying.apex(TOOTH, right) == pytest.approx((80, 300), abs=1)
    molar = (np.abs(XS - 80) < 50) & (YS < 160)
    molar |= (np.abs(XS - 45) < 12) & (YS < 300) | (np.abs(XS - 115) < 12) & (YS < 280)
    assert overlaying.apex(molar, False) == pytest.approx((45, 300), abs=1)
    assert overlaying.apex(molar, True) == pytest.approx((115, 280), abs=1)
