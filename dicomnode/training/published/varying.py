"""Augmentation of whole batches on the training device. Coordinates run from -1 to 1."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from dicomnode.methods.published.crops import Size


def spread(like: Tensor, reach: float, *shape: int) -> Tensor:
    """Even draws within `reach` of zero, for each sample of a batch."""
    return (torch.rand(len(like), *shape, device=like.device) * 2 - 1) * reach


def chance(like: Tensor, share: float, *shape: int) -> Tensor:
    return torch.rand(len(like), *shape, device=like.device) < share


@dataclass(frozen=True)
class Pose:
    """Per sample: mirror and scale along each axis, then turn, then shift."""

    scales: Tensor
    angle: Tensor
    shift: Tensor

    @classmethod
    def random(cls, like: Tensor, zoom: Tensor, turn: float, shift: float) -> "Pose":
        mirrors = 1 - 2 * chance(like, 0.5, 2).float()
        return cls(zoom * mirrors, spread(like, turn), spread(like, shift, 2))

    def _rotation(self) -> Tensor:
        cos, sin = self.angle.cos(), self.angle.sin()
        return torch.stack([cos, -sin, sin, cos], dim=1).reshape(-1, 2, 2)

    def points(self, points: Tensor) -> Tensor:
        flat = points.flatten(1, -2) * self.scales[:, None]
        return (flat @ self._rotation().mT + self.shift[:, None]).reshape(points.shape)

    def pictures(self, pictures: Tensor, size: Size) -> Tensor:
        """From bytes to floats between 0 and 1."""
        back = self._rotation().mT / self.scales[..., None]
        affine = torch.cat([back, -back @ self.shift[..., None]], dim=2)
        grid = functional.affine_grid(affine, [len(pictures), 1, *size[::-1]], align_corners=False)
        return functional.grid_sample(pictures / 255, grid, align_corners=False)


def retoned(pictures: Tensor) -> Tensor:
    """Other exposures and some noise; black, as beyond the picture's edge, stays black."""
    gamma, gain = (spread(pictures, reach, 1, 1, 1).exp() for reach in (0.45, 0.25))
    noise = torch.randn_like(pictures) * spread(pictures, 0.03, 1, 1, 1).clamp(min=0)
    toned = pictures.clamp(min=0) ** gamma * gain + spread(pictures, 0.08, 1, 1, 1) + noise
    return toned.clamp(0, 1) * (pictures > 0)
