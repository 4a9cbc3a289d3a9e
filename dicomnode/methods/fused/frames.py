"""A frame is the tilted box round one tooth or implant, in which it stands root down.

Its six numbers: centre x and y, the unit axis toward the apex, half width and half length.
A patch is the frame with a margin, in coordinates from -1 to 1: across, then toward the apex.
"""

import numpy as np

from dicomnode.methods.fused.canvas import Floats

PATCH_WIDTH, PATCH_HEIGHT = 32, 64


def across(axis: Floats) -> Floats:
    """The direction of the patch's x axis."""
    return axis[..., ::-1] * (1, -1)


def frame_round(points: Floats, axis: Floats) -> Floats:
    basis = np.stack([across(axis), axis])
    local = points @ basis.T
    low, high = local.min(axis=0), local.max(axis=0)
    return np.concatenate([(low + high) / 2 @ basis, axis, np.maximum((high - low) / 2, 2)])


def patch_to_canvas(frames: Floats) -> Floats:
    """The 2×3 map of each frame's patch."""
    axis, reach = frames[..., 2:4], frames[..., 4:] * (1.2, 1.1) + (12, 14)
    columns = [across(axis) * reach[..., :1], axis * reach[..., 1:], frames[..., :2]]
    return np.stack(columns, axis=-1)


def picture_right(sideways: bool) -> Floats:
    """Where the side called right lies: for teeth lying sideways it is the upper one."""
    return np.array([0.0, -1.0] if sideways else [1.0, 0.0])
