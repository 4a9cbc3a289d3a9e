"""The second look: a small network of its own on a window round each site.

A window stands root down with the tooth on its left, so the network learns one pose, not eight.
"""

from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor, nn

from dicomnode.methods.fused.canvas import Floats, Grey, mapped, resized, stretched
from dicomnode.methods.fused.encoder import Trunk
from dicomnode.methods.fused.frames import across
from dicomnode.methods.fused.layers import Head, Merge, decoded
from dicomnode.methods.fused.sites import REFINED

WINDOW = np.array([64, 128])
STEP = 1.5
"""Canvas pixels per pixel of a window, which makes it about 7 by 14 mm."""
_ANCHOR = np.array([-0.15, 0])
"""Where the middle of the level lies; a defect's crest needs the room beside it."""


class Detail(NamedTuple):
    """Logits, one row per window."""

    heatmaps: Tensor
    defect: Tensor


class CloseUp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Trunk((2, 2, 2))
        self.merges = nn.ModuleList([Merge(256, 128, 96), Merge(96, 64, 48)])
        self.maps, self.defect = Head(48, len(REFINED)), nn.Linear(256, 1)

    def forward(self, windows: Tensor) -> Detail:
        """`windows` is bytes: windows by rows by columns."""
        *fine, x = self.encoder(windows)
        defect = self.defect(decoded(x, self.defect.weight.dtype).amax(dim=(2, 3)))[:, 0].float()
        for merge, level in zip(self.merges, fine[::-1], strict=True):
            x = merge(x, level)
        return Detail(self.maps(x).float(), defect)


def window_map(middle: Floats, axis: Floats, side: int, step: float | Floats = STEP) -> Floats:
    """The 2×3 map to the picture from a window's coordinates, which run from -1 to 1."""
    linear = np.c_[across(axis) * (1 if side else -1), axis] * step * WINDOW / 2
    return np.column_stack([linear, middle - linear @ _ANCHOR])


def oversampled(pixels: Grey, to_picture: Floats) -> Grey:
    """The window at twice its size, since sampling it directly would alias the grain."""
    # OpenCV counts from the centre of the first pixel, the map from its corner.
    first = mapped(0.5 / WINDOW - 1, to_picture) - 0.5
    affine = np.c_[to_picture[:, :2] / WINDOW, first]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, affine, (2 * WINDOW).tolist(), flags=flags))


def finished(large: Grey) -> Grey:
    return stretched(resized(large, *WINDOW.tolist()))
