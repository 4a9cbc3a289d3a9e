"""How far the network's answers are from the targets."""

import torch
from torch import Tensor
from torch.nn import functional

from dicomnode.methods.fused.frames import PATCH_HEIGHT, PATCH_WIDTH
from dicomnode.methods.fused.network import (
    BONE,
    CREST,
    LANDMARKS,
    NOT_INTRAORAL,
    REFERENCE,
    Look,
    Network,
    Survey,
    expected_points,
    patch_cells,
)
from dicomnode.training.examples import DEEP_MM, UNKNOWN
from dicomnode.training.trainer import Tensors, quickly

PEAK_PIXELS = 2.5
"""The width of a landmark's target peak, on the canvas."""


def network_losses(network: Network, batch: Tensors) -> Tensors:
    with quickly(batch["canvas"].device):
        survey = network.survey(batch["canvas"])
        look = network.look(survey, batch["patch_map"])
    return survey_losses(survey, batch) | look_losses(look, batch)


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.expand_as(losses).sum().clamp_min(1)


def _binary(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")


def _classes(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    losses = functional.cross_entropy(
        logits, truth.clamp_min(0), reduction="none", label_smoothing=0.01
    )
    return _mean(losses, weights * (truth != UNKNOWN))


def survey_losses(survey: Survey, batch: Tensors) -> Tensors:
    scene, chances = batch["scene"], survey.scene.log_softmax(dim=1)
    named = chances.gather(1, scene.clamp_min(0)[:, None])[:, 0]
    regions = _binary(survey.regions, batch["regions"] / 255).mean(dim=(2, 3))
    frames = functional.smooth_l1_loss(survey.frames, batch["frames"], reduction="none", beta=0.05)
    # A stump of an implant or a sliver of a tooth has few cells, yet matters as much as a molar.
    smallness = (5 * (-batch["frames"][:, 4:].sum(dim=1, keepdim=True)).exp()).clamp(1, 6)
    cores = _binary(survey.cores, batch["cores"]) * (1 + batch["cores"] * (smallness - 1))
    return {
        "scene": -0.5
        * torch.where(scene == UNKNOWN, chances[:, :NOT_INTRAORAL].logsumexp(1), named).mean(),
        "regions": 3 * _mean(regions, batch["regions_known"]),
        "cores": 40 * cores.mean(),
        "frames": 4 * _mean(frames, batch["cores"].amax(dim=1, keepdim=True) * smallness),
    }


def look_losses(look: Look, batch: Tensors) -> Tensors:
    def rows(name: str) -> Tensor:
        return batch[name].flatten(0, 1)

    weight, upper = rows("patch_weight"), rows("upper")
    masks = _binary(look.masks, rows("masks") / 255).mean(dim=(2, 3))
    traits = (
        _mean(_binary(look.upper[:, 0], upper > 0), weight * (upper != UNKNOWN))
        + _mean(_binary(look.unassessable[:, 0], rows("unassessable")), weight)
        + _classes(look.tooth_type, rows("tooth_type"), weight)
        + _classes(look.mesial, rows("mesial"), weight)
    )
    # Angular defects are so rare that "never" would otherwise be a good answer.
    seen = rows("visibility") > 0
    stakes = 1 + 4 * seen * (torch.arange(LANDMARKS, device=seen.device) % 4 == CREST)
    return {
        "masks": 8 * _mean(masks, rows("masks_known") * weight[:, None]),
        "present": 3 * _mean(_binary(look.present, seen) * stakes, weight[:, None]),
        "traits": 0.3 * traits,
        **_landmark_losses(look, batch),
    }


def _landmark_losses(look: Look, batch: Tensors) -> Tensors:
    """Worked out in canvas pixels, over patches by sides by landmarks."""
    reach = batch["patch_map"].flatten(0, 1)[..., :2].norm(dim=1)[:, None, None]
    truth = batch["points"].view(-1, 2, 4, 2) * reach
    found = expected_points(look.heatmaps)[0].view(-1, 2, 4, 2) * reach
    visibility = batch["visibility"].view(-1, 2, 4)
    trust = (visibility > 0) * (0.4 + 0.3 * visibility) * batch["patch_weight"].view(-1, 1, 1)

    def levels(points: Tensor) -> Tensor:
        return ((points[..., BONE, :] - points[..., REFERENCE, :]).square().sum(-1) + 0.01).sqrt()

    measured = trust[..., [REFERENCE, BONE]].amin(dim=-1)
    mm = batch["mm_per_pixel"].repeat_interleave(batch["points"].shape[1])[:, None]
    # Deep sites are rare, and an average over all sites would happily underestimate them.
    depth = 1 + (levels(truth) * mm - DEEP_MM + 1).clamp(0, 2) * 1.5 * (measured > 0)
    trust = trust * depth[..., None]
    trust = torch.cat([trust[..., :2], trust[..., 2:] * 0.5], dim=-1)

    cell = torch.stack([reach[..., 0] / PATCH_WIDTH, reach[..., 1] / PATCH_HEIGHT], dim=-1) * 2
    width = (0.55 * cell).clamp_min(PEAK_PIXELS)[..., None, :]
    cells = patch_cells(truth.device) * reach[..., None, :]
    peaks = (-0.5 * ((cells - truth[..., None, :]) / width).square().sum(-1)).softmax(dim=-1)
    surprise = -(peaks * look.heatmaps.reshape(peaks.shape).log_softmax(dim=-1)).sum(-1)
    misses = ((found - truth).square().sum(-1) + 0.25).sqrt()
    level_misses = functional.smooth_l1_loss(levels(found), levels(truth), reduction="none")
    # Reading a deep site as shallower is the error that harms a patient.
    level_misses = level_misses * (1 + (depth > 1.5) * (levels(found) < levels(truth)))
    return {
        "heatmaps": _mean(surprise, trust),
        "points": 0.12 * _mean(misses, trust),
        "levels": 0.2 * _mean(level_misses, measured * depth),
    }
