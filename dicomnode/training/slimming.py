"""Halving the channels inside every residual block, which halves most of a network's work.

A few hundred radiographs leave those channels largely redundant. Those that go are replaced by
their best linear fit from those that stay, so that training goes on from nearly the same answers.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dicomnode.methods.fused.canvas import Grey
from dicomnode.methods.fused.encoder import Residual, Trunk
from dicomnode.methods.fused.weights import Model
from dicomnode.training.samples import Samples
from dicomnode.training.windows import Windows

CANVASES, WINDOWS = 32, 512


def slim(model: Model, samples: Samples, windows: Windows) -> None:
    """In place."""
    slim_trunk(model.network.encoder, np.stack([samples[i]["canvas"] for i in range(CANVASES)]))
    if model.close_up:
        slim_trunk(model.close_up.encoder, np.stack([windows[i]["window"] for i in range(WINDOWS)]))
    model.network.shape = replace(model.network.shape, slim=True)


@torch.no_grad()
def slim_trunk(trunk: Trunk, pictures: Grey) -> None:
    blocks = [module for module in trunk.eval().modules() if isinstance(module, Residual)]
    # Each block is fitted as the pass reaches it, on what the slimmed ones before it give.
    hooks = [block.register_forward_pre_hook(lambda b, x: _halve(b, *x)) for block in blocks]
    trunk(torch.from_numpy(pictures))
    for hook in hooks:
        hook.remove()


def _halve(block: Residual, x: Tensor) -> None:
    inner = block.first(x).transpose(0, 1).flatten(1)
    covariance, mean = inner.cov().double(), inner.mean(dim=1)
    weight = block.second.conv.weight
    outgoing = weight.transpose(0, 1) * _gain(block)[:, None, None]
    kept = _most_telling(covariance, (outgoing.flatten(1) @ outgoing.flatten(1).T).double())
    fit = (covariance[:, kept] @ covariance[kept][:, kept].pinverse(1e-6)).float()
    offset = weight.sum(dim=(2, 3)) @ (mean - fit @ mean[kept])

    state = block.state_dict()
    state |= {n: t[kept] for n, t in state.items() if n.startswith("first.") and t.ndim}
    state["second.conv.weight"] = torch.einsum("oiyx,ik->okyx", weight, fit)
    state["second.norm.running_mean"] = state["second.norm.running_mean"] - offset
    halved = Residual(x.shape[1], len(weight), slim=True).eval()
    halved.load_state_dict(state)
    block.first, block.second = halved.first, halved.second


def _gain(block: Residual) -> Tensor:
    norm = block.second.norm.state_dict()
    return torch.as_tensor(norm["weight"] / (norm["running_var"] + 1e-5).sqrt())


def _most_telling(covariance: Tensor, stakes: Tensor) -> list[int]:
    """Half of the channels, each the one that explains most of what the others left unexplained."""
    left, kept = covariance.clone(), list[int]()
    for _ in range(len(covariance) // 2):
        variance = left.diagonal().clamp_min(1e-9)
        explained = (left * (stakes @ left)).sum(dim=0) / variance
        explained[kept] = -1
        kept.append(best := int(explained.argmax()))
        left = left - torch.outer(left[best], left[best]) / variance[best]
    return sorted(kept)
