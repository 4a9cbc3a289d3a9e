"""Mask R-CNN's lesson.

Detectron2 matches and samples boxes picture by picture, waiting for the GPU each time. A crop
holds at most one tooth, crown and bone, so here the same losses are taken over a whole batch.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import roi_align

from dicomnode.analysis.terms import Kind
from dicomnode.methods.published.crops import cropped
from dicomnode.methods.published.enhancing import median_clahe
from dicomnode.methods.published.segmenter import CROP_SIZE, Tissue, mask_network
from dicomnode.training import pretrained
from dicomnode.training.coco import LabelledImage
from dicomnode.training.examples import Example
from dicomnode.training.losses import weighted_mean
from dicomnode.training.published.lesson import Lesson
from dicomnode.training.published.scenes import gathered, with_carvings
from dicomnode.training.published.teeth import CUTS, loose_pose, stored_size, stored_window
from dicomnode.training.published.tissues import tissue_masks
from dicomnode.training.published.varying import retoned, spread
from dicomnode.training.trainer import Tensors, quickly

BACKBONE = "timm/resnet18.a1_in1k"
_BACKBONE_NAMES: pretrained.Renames = {
    r"^(conv|bn)1": r"stem.\g<1>1",
    r"bn(\d)": r"conv\1.norm",
    r"^layer(\d)": lambda match: f"res{int(match[1]) + 1}",
    r"downsample\.0": "shortcut",
    r"downsample\.1": "shortcut.norm",
}
_PROPOSALS = 18


def segmenter_lesson(images: Sequence[LabelledImage]) -> Lesson:
    def derive(example: Example, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        size = stored_size(CROP_SIZE)
        for scene in with_carvings(example, 1, CUTS, rng):
            pixels = median_clahe(scene.pixels)
            for posed in scene.structures:
                if posed.label.kind is Kind.TOOTH and posed.label.assessable:
                    window = stored_window(posed)
                    masks = tissue_masks(scene, posed, window, size)
                    yield {"planes": np.stack([cropped(pixels, window, size), *masks])}

    network = mask_network()
    state = pretrained.grey_checkpoint(BACKBONE, _BACKBONE_NAMES, "stem.conv1.weight")
    backbone = network.backbone.bottom_up
    backbone.load_state_dict({name: state[name] for name in backbone.state_dict()})
    return Lesson(network, gathered(images, derive), _losses)


def _losses(network: Any, batch: Tensors) -> Tensors:
    planes = loose_pose(batch["planes"]).pictures(batch["planes"], CROP_SIZE)
    crops, masks = retoned(planes[:, :1]), planes[:, 1:]
    boxes, present = _boxes(masks > 0.5)
    with quickly(crops.device):
        features = network.backbone((crops - network.pixel_mean) / network.pixel_std)
    losses, proposals = _proposal_losses(network.proposal_generator, features, boxes, present)
    finest, heads = features["p2"].float().contiguous(), network.roi_heads
    proposals = torch.cat([proposals, _shaken(boxes, 0.1), _shaken(boxes, 0.25)], dim=1)
    losses |= _box_losses(heads, finest, proposals, boxes, present)
    return losses | {"mask": _mask_loss(heads, finest, _shaken(boxes, 0.06), masks, present)}


def _boxes(masks: Tensor) -> tuple[Tensor, Tensor]:
    """The box of each mask, and whether it is large enough to count; if not, any valid box."""
    columns, rows = masks.any(dim=2).int(), masks.any(dim=3).int()
    starts = [lines.argmax(dim=2) for lines in (columns, rows)]
    ends = [lines.shape[2] - lines.flip(2).argmax(dim=2) for lines in (columns, rows)]
    present = (columns.sum(dim=2) > 8) & (rows.sum(dim=2) > 8)
    return torch.stack([*starts, *ends], dim=2).float(), present


def _inside(boxes: Tensor) -> Tensor:
    """Clipped to the crop, and at least two pixels each way."""
    left, top = (boxes[..., i].clamp(0, CROP_SIZE[i] - 2) for i in (0, 1))
    right = boxes[..., 2].clamp(max=CROP_SIZE[0]).maximum(left + 2)
    bottom = boxes[..., 3].clamp(max=CROP_SIZE[1]).maximum(top + 2)
    return torch.stack([left, top, right, bottom], dim=-1)


def _shaken(boxes: Tensor, share: float) -> Tensor:
    sizes = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    return _inside(boxes + sizes * spread(boxes, share, *boxes.shape[1:]))


def _overlaps(candidates: Tensor, boxes: Tensor, present: Tensor) -> Tensor:
    """Crops by candidates by tissues."""
    a, b = candidates[:, :, None], boxes[:, None]
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0)
    both, first, second = (
        sides[..., 0] * sides[..., 1]
        for sides in (shared, a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2])
    )
    return both / (first + second - both) * present[:, None]


def _picked(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def _shift_errors(transform: Any, shifts: Tensor, start: Tensor, goal: Tensor) -> Tensor:
    wanted = transform.get_deltas(start.reshape(-1, 4), goal.reshape(-1, 4))
    return (shifts.reshape(start.shape) - wanted.reshape(start.shape)).abs().sum(dim=2)  # type: ignore[no-any-return]


def _rois(boxes: Tensor) -> Tensor:
    crop = torch.arange(len(boxes), device=boxes.device)[:, None, None]
    return torch.cat([crop.expand(-1, boxes.shape[1], 1).float(), boxes], dim=2).flatten(0, 1)


def _proposal_losses(
    rpn: Any, features: Tensors, boxes: Tensor, present: Tensor
) -> tuple[Tensors, Tensor]:
    levels = [features[name].float() for name in rpn.in_features]
    anchors = torch.cat([level.tensor for level in rpn.anchor_generator(levels)])
    anchors = anchors.expand(len(boxes), -1, -1)
    logits, shifts = (
        torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in answers], dim=1)
        for answers in rpn.rpn_head(levels)
    )
    overlaps = _overlaps(anchors, boxes, present)
    nearest = (overlaps >= 0.95 * overlaps.amax(dim=1, keepdim=True)) & present[:, None]
    best, tissue = (overlaps + nearest).max(dim=2)
    hit, miss = best > 0.65, best < 0.35
    wrong = functional.binary_cross_entropy_with_logits(logits, hit.float(), reduction="none")
    errors = _shift_errors(rpn.box2box_transform, shifts, anchors, _picked(boxes, tissue))
    losses = {
        "objectness": (weighted_mean(wrong, hit) + weighted_mean(wrong, miss)) / 2,
        "proposal": 0.5 * weighted_mean(errors, hit),
    }
    with torch.no_grad():  # chance stands in for non-maximum suppression
        moved = rpn.box2box_transform.apply_deltas(shifts.reshape(-1, 4), anchors.reshape(-1, 4))
        chosen = (logits.sigmoid() + torch.rand_like(logits)).topk(_PROPOSALS - 6).indices
        anywhere = torch.rand_like(logits).topk(6).indices
        proposals = _picked(moved.reshape(anchors.shape), torch.cat([chosen, anywhere], dim=1))
    return losses, _inside(proposals.nan_to_num())


def _box_losses(
    heads: Any, finest: Tensor, proposals: Tensor, boxes: Tensor, present: Tensor
) -> Tensors:
    pooled = heads.box_pooler.level_poolers[0](finest, _rois(proposals))
    logits, shifts = heads.box_predictor(heads.box_head(pooled))
    best, tissue = _overlaps(proposals, boxes, present).max(dim=2)
    hit = best > 0.5
    transform = heads.box_predictor.box2box_transform
    errors = _shift_errors(transform, shifts, proposals, _picked(boxes, tissue))
    classes = tissue.masked_fill(~hit, len(Tissue)).flatten()
    return {
        "class": functional.cross_entropy(logits, classes),
        "box": 0.3 * weighted_mean(errors, hit),
    }


def _mask_loss(heads: Any, finest: Tensor, boxes: Tensor, masks: Tensor, present: Tensor) -> Tensor:
    pooled = heads.mask_pooler.level_poolers[0](finest, _rois(boxes))
    with quickly(finest.device):
        logits = heads.mask_head.layers(pooled)
    own = logits.float().unflatten(0, present.shape).diagonal(dim1=1, dim2=2).permute(0, 3, 1, 2)
    each = masks.flatten(0, 1)[:, None].contiguous()
    wanted = roi_align(each, _rois(boxes.reshape(-1, 1, 4)), own.shape[-1], 1.0, 2, aligned=True)
    wrong = functional.binary_cross_entropy_with_logits(
        own, wanted.reshape(own.shape), reduction="none"
    )
    return 6 * weighted_mean(wrong.mean(dim=(2, 3)), present)
