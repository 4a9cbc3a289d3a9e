"""How far the network's answers are from the targets."""

import torch
from torch import Tensor
from torch.nn import functional

from dicomnode.methods.fused.closeup import CloseUp
from dicomnode.methods.fused.frames import PATCH_HEIGHT, PATCH_WIDTH
from dicomnode.methods.fused.network import (
    APEX,
    BONE,
    CREST,
    LANDMARKS,
    NOT_INTRAORAL,
    REFERENCE,
    Look,
    Network,
    Survey,
)
from dicomnode.methods.fused.sampling import cell_grid, expected_points
from dicomnode.training.examples import DEEP_MM, UNKNOWN
from dicomnode.training.trainer import Tensors, quickly

PEAK_PIXELS = 2.5
"""The width of a landmark's target peak, on the canvas."""


def network_losses(network: Network, batch: Tensors) -> Tensors:
    with quickly(batch["canvas"].device):
        survey = network.survey(batch["canvas"])
        look = network.look(survey, batch["patch_map"])
    return survey_losses(survey, batch) | look_losses(look, batch)


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.expand_as(losses).sum().clamp_min(1)


def _binary(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")


def _classes(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    losses = functional.cross_entropy(
        logits, truth.clamp_min(0), reduction="none", label_smoothing=0.01
    )
    return weighted_mean(losses, weights * (truth != UNKNOWN))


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
        "regions": 3 * weighted_mean(regions, batch["regions_known"]),
        "cores": 40 * cores.mean(),
        "frames": 4 * weighted_mean(frames, batch["cores"].amax(dim=1, keepdim=True) * smallness),
    }


def look_losses(look: Look, batch: Tensors) -> Tensors:
    def rows(name: str) -> Tensor:
        return batch[name].flatten(0, 1)

    weight, upper = rows("patch_weight"), rows("upper")
    masks = _binary(look.masks, rows("masks") / 255).mean(dim=(2, 3))
    traits = (
        weighted_mean(_binary(look.upper[:, 0], upper > 0), weight * (upper != UNKNOWN))
        + weighted_mean(_binary(look.unassessable[:, 0], rows("unassessable")), weight)
        + _classes(look.tooth_type, rows("tooth_type"), weight)
        + _classes(look.mesial, rows("mesial"), weight)
    )
    # Angular defects are so rare that "never" would otherwise be a good answer.
    seen = rows("visibility") > 0
    stakes = 1 + 4 * seen * (torch.arange(LANDMARKS, device=seen.device) % 4 == CREST)
    return {
        "masks": 8 * weighted_mean(masks, rows("masks_known") * weight[:, None]),
        "present": 3 * weighted_mean(_binary(look.present, seen) * stakes, weight[:, None]),
        "traits": 0.3 * traits,
        **_landmark_losses(look, batch),
    }


def _landmark_losses(look: Look, batch: Tensors) -> Tensors:
    reach = batch["patch_map"].flatten(0, 1)[..., :2].norm(dim=1).repeat_interleave(2, dim=0)
    truth = batch["points"].view(-1, 4, 2)
    mm = batch["mm_per_pixel"].repeat_interleave(len(truth) // len(batch["points"]))
    trust = _trust(batch["visibility"].view(-1, 4))
    trust = trust * batch["patch_weight"].flatten().repeat_interleave(2)[:, None]
    # Deep sites are rare, and an average over all sites would happily underestimate them.
    depth = _levels(truth * reach[:, None]) * mm * (trust[:, :APEX].amin(dim=1) > 0)
    trust = trust * (1 + (depth - DEEP_MM + 1).clamp(0, 2) * 1.5)[:, None]
    trust = torch.cat([trust[:, :APEX], trust[:, APEX:] * 0.5], dim=1)
    heatmaps = look.heatmaps.reshape(-1, 4, PATCH_HEIGHT, PATCH_WIDTH)
    return _site_losses(heatmaps, truth, trust, reach, mm)


def close_up_losses(network: CloseUp, batch: Tensors) -> Tensors:
    with quickly(batch["window"].device):
        detail = network(batch["window"])
    trust = _trust(batch["visibility"])
    return {
        "defect": _binary(detail.defect, trust[:, -1] > 0).mean(),
        **_site_losses(
            detail.heatmaps, batch["points"], trust, batch["reach"], batch["mm_per_pixel"]
        ),
    }


def _trust(visibility: Tensor) -> Tensor:
    """An estimated point counts for less than a clear one."""
    return (visibility > 0) * (0.4 + 0.3 * visibility)


def _levels(points: Tensor) -> Tensor:
    return ((points[:, BONE] - points[:, REFERENCE]).square().sum(-1) + 0.01).sqrt()


def _site_losses(
    heatmaps: Tensor, points: Tensor, trust: Tensor, reach: Tensor, mm_per_pixel: Tensor
) -> Tensors:
    """Over sites by landmarks, in canvas pixels: `reach` is half of each site's map in those."""
    rows, columns = heatmaps.shape[2:]
    reach = reach[:, None]
    truth, found = points * reach, expected_points(heatmaps)[0] * reach
    cell = 2 * reach / reach.new_tensor([columns, rows])
    width = (0.55 * cell).clamp_min(PEAK_PIXELS)[:, None]
    cells = cell_grid(rows, columns, truth.device) * reach[:, None]
    peaks = (-0.5 * ((cells - truth[:, :, None]) / width).square().sum(-1)).softmax(dim=-1)
    surprise = -(peaks * heatmaps.flatten(2).log_softmax(dim=-1)).sum(-1)
    misses = ((found - truth).square().sum(-1) + 0.25).sqrt()
    level, wanted = _levels(found), _levels(truth)
    # Reading a deep site as shallower is the error that harms a patient.
    harm = 1 + (wanted * mm_per_pixel > DEEP_MM - 0.5) * (level < wanted)
    level_misses = functional.smooth_l1_loss(level, wanted, reduction="none") * harm
    return {
        "heatmaps": weighted_mean(surprise, trust),
        "points": 0.12 * weighted_mean(misses, trust),
        "levels": 0.2 * weighted_mean(level_misses, trust[:, :APEX].amin(dim=1)),
    }
