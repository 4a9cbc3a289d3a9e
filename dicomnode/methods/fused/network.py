"""The network: a survey of the whole canvas, then a close look at each frame's features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dicomnode.analysis.terms import ToothType
from dicomnode.methods.fused.canvas import HEIGHT, WIDTH
from dicomnode.methods.fused.encoder import Encoder, Shape
from dicomnode.methods.fused.frames import PATCH_HEIGHT, PATCH_WIDTH
from dicomnode.methods.fused.layers import Convolution, Entry, Features, Head, Merge, decoded
from dicomnode.methods.fused.sampling import cell_grid, sampled

REGION_STRIDE, CORE_STRIDE = 4, 8
FRAME_UNIT = 32.0
"""Canvas pixels per unit of a predicted offset or size."""
REFERENCE, BONE, APEX, CREST = range(4)
LANDMARKS = 8
"""Those four on the patch's left, then on its right."""
BONE_REGION, IMPLANT_CROWN_REGION, TOOTH_REGION = range(3)
NOT_INTRAORAL = 2
"""The scene class that follows the two views."""


class Survey(NamedTuple):
    features: Features
    scene: Tensor
    regions: Tensor
    cores: Tensor
    """Per kind: the cell lies in the middle of a structure."""
    frames: Tensor
    """That structure's frame: offset to its centre, axis, logarithms of its half sizes."""


class Look(NamedTuple):
    """Logits, one row per patch."""

    masks: Tensor
    """The whole structure, and its crown."""
    heatmaps: Tensor
    present: Tensor
    upper: Tensor
    unassessable: Tensor
    tooth_type: Tensor
    mesial: Tensor
    """The patch's left, its right, or the picture spans the midline."""


class PatchHead(nn.Module):
    def __init__(self, inputs: int, context: int) -> None:
        super().__init__()
        self.entry, self.reentry = Entry(), Entry()
        self.place = nn.Parameter(torch.zeros(1, inputs, PATCH_HEIGHT, PATCH_WIDTH))
        self.down = nn.ModuleList(
            nn.Sequential(Convolution(before, after, 3, 2), Convolution(after, after))
            for before, after in ((inputs, 64), (64, 96), (96, 128))
        )
        self.narrow, self.gather = Convolution(128, 32, 1), nn.Linear(1024, 256)
        self.context, self.spread = nn.Linear(context, 256), nn.Linear(256, 128)
        self.up = nn.ModuleList([Merge(128, 96, 96), Merge(96, 64, 64), Merge(64, inputs, 48)])
        self.maps = Head(48, 2 + LANDMARKS)
        self.counts = [LANDMARKS, 1, 1, len(ToothType), 3]
        self.traits = nn.Sequential(nn.Dropout(0.1), nn.Linear(256, sum(self.counts)))

    def forward(self, patches: Tensor, context: Tensor) -> Look:
        levels: list[Features] = [self.entry(patches.add_(self.place.to(patches.dtype)))]
        for step in self.down:
            levels.append(step(levels[-1]))
        dtype = self.gather.weight.dtype
        narrowed = decoded(self.narrow(levels[-1]), dtype).flatten(1)
        whole = functional.gelu(self.gather(narrowed) + self.context(context.to(dtype)))
        x = self.reentry(decoded(levels.pop(), dtype) + self.spread(whole)[..., None, None])
        for step in self.up:
            x = step(x, levels.pop())
        maps, traits = self.maps(x).float(), self.traits(whole).float()
        return Look(maps[:, :2], maps[:, 2:], *traits.split(self.counts, dim=1))


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.encoder, self.entry = Encoder(shape), Entry()
        *fine, coarsest = self.encoder.widths
        outputs = [64, 96, 128]
        self.merges = nn.ModuleList(map(Merge, [*outputs[1:], coarsest], fine, outputs))
        self.scene = nn.Linear(coarsest, NOT_INTRAORAL + 1)
        self.regions = Head(64, 3)
        self.detect = nn.Sequential(Convolution(96, 64), Head(64, 2 + 6))
        self.patch_head = PatchHead(64, NOT_INTRAORAL + 1)

    def survey(self, canvases: Tensor) -> Survey:
        """`canvases` is bytes: pictures by rows by columns."""
        *fine, x = self.encoder(canvases)
        scene = self.scene(x.mean(dim=(2, 3))).float()
        x, merged = self.entry(x), []
        for merge, level in zip(self.merges[::-1], fine[::-1], strict=True):
            merged.append(x := merge(x, level))
        cores, frames = self.detect(merged[-2]).float().split([2, 6], dim=1)
        # Most cells are no core; starting from that keeps the first steps calm.
        return Survey(x, scene, self.regions(x).float(), cores - 3, frames)

    def look(self, survey: Survey, patch_maps: Tensor) -> Look:
        """`patch_maps` is pictures by patches by 2×3; the rows of the result are all patches."""
        pictures, count = patch_maps.shape[:2]
        features = decoded(survey.features, torch.float32)
        with torch.autocast(patch_maps.device.type, enabled=False):
            cells = cell_grid(PATCH_HEIGHT, PATCH_WIDTH, patch_maps.device)
            points = patch_maps[..., :2] @ cells.T + patch_maps[..., 2:]
            xs, ys = points[:, :, 0] * (2 / WIDTH) - 1, points[:, :, 1] * (2 / HEIGHT) - 1
            patches = sampled(features.float(), xs.flatten(1), ys.flatten(1)).to(features.dtype)
        patches = patches.view(pictures * count, PATCH_HEIGHT, PATCH_WIDTH, -1).permute(0, 3, 1, 2)
        scene = survey.scene.detach().softmax(dim=1).repeat_interleave(count, dim=0)
        return self.patch_head(patches, scene)  # type: ignore[no-any-return]
