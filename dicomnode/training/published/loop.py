"""One training loop for every part. The samples stay on the device and are varied there."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dicomnode.errors import LabelError
from dicomnode.methods.fused.method import fastest_precision
from dicomnode.training.trainer import REPORT_STEPS, Report, Schedule

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Lesson:
    network: torch.nn.Module
    samples: Sequence[dict[str, Any]]
    """Arrays of one shape under each name."""
    losses: Callable[[Any, Tensors], Tensors]
    """Of the network on a batch of samples."""
    chances: Sequence[float] | None = None
    """How often each sample is drawn, if not all alike."""


def quickly(device: torch.device) -> torch.autocast:
    halved = fastest_precision(device) != torch.float32
    return torch.autocast(device.type, torch.bfloat16, enabled=halved)


def teach(lesson: Lesson, schedule: Schedule, device: torch.device, report: Report) -> None:
    ends = time.monotonic() + 60 * schedule.minutes
    if not lesson.samples:
        raise LabelError("the labels hold nothing that this method can learn from")
    pool = {
        name: torch.from_numpy(np.stack([sample[name] for sample in lesson.samples])).to(device)
        for name in lesson.samples[0]
    }
    chances = torch.tensor(lesson.chances or [1.0] * len(lesson.samples))
    draws = torch.multinomial(chances, schedule.steps * schedule.batch_size, replacement=True)
    network = lesson.network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(
        [
            {"params": [p for p in learning if p.ndim > 1], "weight_decay": 0.05},
            {"params": [p for p in learning if p.ndim <= 1], "weight_decay": 0.0},
        ],
        betas=(0.9, 0.99),
    )
    started = time.monotonic()
    progress = 0.0
    for step, drawn in enumerate(draws.to(device).view(schedule.steps, -1), 1):
        warmth = min(max(step / 100, progress * 10), 1)
        rate = schedule.learning_rate * warmth * (0.505 + 0.495 * math.cos(math.pi * progress))
        for group in optimiser.param_groups:
            group["lr"] = rate
        losses = lesson.losses(network, {name: tensor[drawn] for name, tensor in pool.items()})
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        if torch.nn.utils.clip_grad_norm_(learning, 10).isfinite():
            optimiser.step()

        now = time.monotonic()
        if step == 1:  # loading the kernels is no part of the schedule
            started = now
        progress = max(step / schedule.steps, (now - started) / max(ends - started, 1e-3))
        if step % REPORT_STEPS == 0 or step == 1 or progress >= 1:
            report(step, min(progress, 1), {name: loss.item() for name, loss in losses.items()})
        if progress >= 1:
            break
