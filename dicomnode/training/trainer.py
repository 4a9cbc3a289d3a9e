"""The training loop of every network, with checkpoints that resume."""

import copy
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from dicomnode.config.workers import usable_cores
from dicomnode.methods.fused.precision import fastest_float
from dicomnode.methods.fused.weights import with_todays_names

CHECKPOINT_SECONDS = 120
REPORT_STEPS = 20
SETTLING_FROM = 0.7
"""From this share of the run on, normalisation uses its running statistics, as the node does:
those of a small batch are noise that the last steps should not have to fit."""

Tensors = dict[str, Tensor]
Losses = Callable[[Any, Tensors], Tensors]
"""Of a network on a batch."""
Report = Callable[[int, float, dict[str, float]], None]
"""Is told the step, the share of the run that is done, and the losses."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    minutes: float = math.inf
    """The schedule is compressed to end by then, if the steps would take longer."""
    loaders: int = min(usable_cores() - 1, 14)


def quickly(device: torch.device) -> torch.autocast:
    halved = fastest_float(device) != torch.float32
    return torch.autocast(device.type, torch.bfloat16, enabled=halved)


def _optimiser(network: torch.nn.Module) -> torch.optim.AdamW:
    groups: dict[tuple[float, bool], list[torch.Tensor]] = {}
    for name, parameter in network.named_parameters():
        pace = 0.7 if name.startswith("encoder") else 1.0
        groups.setdefault((pace, name.endswith("weight") and parameter.ndim > 1), []).append(
            parameter
        )
    return torch.optim.AdamW(
        [
            {"params": parameters, "pace": pace, "weight_decay": 0.05 * decays}
            for (pace, decays), parameters in groups.items()
        ],
        betas=(0.9, 0.99),
        fused=True,
    )


def _one_thread(_: int) -> None:
    cv2.setNumThreads(0)


def fit_network[Network: torch.nn.Module](
    network: Network,
    samples: Dataset[Any],
    losses_of: Losses,
    schedule: Schedule,
    device: torch.device,
    checkpoint: Path,
    report: Report,
) -> Network:
    """Train, or go on from `checkpoint`; the result is the running average of the weights."""
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average, optimiser = copy.deepcopy(network), _optimiser(network)
    parts: dict[str, torch.nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimiser": optimiser,
    }
    done, spent = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        done, spent = saved["steps"], saved["seconds"]
        for name, part in parts.items():
            part.load_state_dict(with_todays_names(saved[name]))
    loader = DataLoader(
        samples,
        schedule.batch_size,
        sampler=range(done * schedule.batch_size, schedule.steps * schedule.batch_size),
        num_workers=schedule.loaders,
        pin_memory=device.type == "cuda",
        worker_init_fn=_one_thread,
        # Forked loaders share torch and the pictures; others each take seconds and 500 MB.
        multiprocessing_context="fork" if schedule.loaders and sys.platform == "linux" else None,
    )
    current, averaged = (
        [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
        for each in (network, average)
    )
    torch.backends.cudnn.benchmark = True
    saved_at = time.monotonic()
    started = saved_at - spent
    for step, on_host in enumerate(loader, done + 1):
        spent = time.monotonic() - started
        progress = max((step - 0.5) / schedule.steps, spent / 60 / schedule.minutes)
        if progress >= 1:
            break
        warmth = min(step / min(150, schedule.steps / 10), 1)
        rate = schedule.learning_rate * warmth * (0.51 + 0.49 * math.cos(math.pi * progress))
        for group in optimiser.param_groups:
            group["lr"] = rate * group["pace"]
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.train(progress < SETTLING_FROM)

        batch = {name: tensor.to(device, non_blocking=True) for name, tensor in on_host.items()}
        losses = losses_of(network, batch)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 5).isfinite():
            optimiser.step()
        get_ema_multi_avg_fn(min(0.999, step / (step + 14)))(averaged, current, step)  # type: ignore[no-untyped-call]

        if step % REPORT_STEPS == 0 or step == done + 1:
            report(step, progress, {name: loss.item() for name, loss in losses.items()})
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({"steps": step, "seconds": spent, **state}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            saved_at = time.monotonic()
    torch.backends.cudnn.benchmark = False
    return average.eval()
