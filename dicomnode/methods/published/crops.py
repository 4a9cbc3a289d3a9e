"""Cutting boxes out of a picture for the networks."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from dicomnode.methods.fused.canvas import Floats, Grey, resized

Size = tuple[int, int]
"""Width and height."""

TOOTH_MARGIN = (1.35, 1.12)
"""A tooth's crop over its box, so that the bone beside the root is in it."""


def enlarged(box: Floats, factor: float | tuple[float, float] | Floats) -> Floats:
    centre, reach = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2 * factor
    return np.concatenate([centre - reach, centre + reach])


def to_crop(points: Floats, window: Floats, size: Size) -> Floats:
    return (points - window[:2]) / (window[2:] - window[:2]) * size


def from_crop(points: Floats, window: Floats, size: Size) -> Floats:
    return points / size * (window[2:] - window[:2]) + window[:2]


def cropped(pixels: Grey, window: Floats, size: Size, border: int = cv2.BORDER_CONSTANT) -> Grey:
    """The window stretched to `size`; by default black where it leaves the picture."""
    # Sampling at least once per pixel and then averaging keeps fine grain from aliasing.
    fine = np.ceil(np.abs(window[2:] - window[:2]) / size).astype(int).clip(1, 8) * size
    step = (window[2:] - window[:2]) / fine
    affine = np.c_[np.diag(step), window[:2] + step / 2 - 0.5]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpAffine(pixels, affine, fine.tolist(), flags=flags, borderMode=border)
    return resized(np.asarray(sampled), *size)


def as_batch(crops: Sequence[Grey], device: torch.device) -> torch.Tensor:
    """One channel, from 0 to 1."""
    return torch.from_numpy(np.stack(crops)).to(device)[:, None] / 255
