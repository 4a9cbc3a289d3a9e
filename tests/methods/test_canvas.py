import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dicomnode.methods.fused.canvas import HEIGHT, WIDTH, fit

POSES = [(turns, mirrored) for turns in range(4) for mirrored in (False, True)]


def posed(pixels, turns, mirrored):
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))


@pytest.mark.parametrize("shape", [(854, 1200), (640, 640), (259, 194)])
def test_every_turn_and_mirror_gives_the_same_canvas(shape):
    y, x = np.indices(shape)
    pixels = (np.random.default_rng(0).integers(0, 99, shape) + x / 9 + y / 40).astype(np.uint8)
    plain = fit(pixels).pixels.astype(int)
    for pose in POSES:
        assert np.abs(fit(posed(pixels, *pose)).pixels - plain).mean() < 0.3  # rounding alone


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(200, 1500), st.integers(200, 1500), st.floats(0.7, 1.4), st.randoms())
def test_a_point_on_the_canvas_maps_back_to_its_stored_pixel(rows, columns, aspect, random):
    pixels = np.zeros((rows, columns), np.uint8)
    x, y = random.randrange(30, columns - 30), random.randrange(30, rows - 30)
    pixels[y - 20 : y + 20, x - 20 : x + 20] = 200
    canvas = fit(pixels, aspect)
    assert canvas.pixels.shape == (HEIGHT, WIDTH)
    centre = np.argwhere(canvas.pixels > 127).mean(axis=0)[::-1] + 0.5
    assert canvas.stored(centre) == pytest.approx((x, y), abs=2.5)
