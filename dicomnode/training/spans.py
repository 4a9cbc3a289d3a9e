"""Measuring the values that each layer gives, which 8-bit arithmetic must cover."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dicomnode.methods.fused.canvas import fit
from dicomnode.methods.fused.int8 import Span, layers
from dicomnode.methods.fused.method import Fused
from dicomnode.methods.fused.weights import Model
from dicomnode.training.examples import Example

PICTURES = 64


def measure_spans(model: Model, examples: list[Example], device: torch.device) -> dict[str, Span]:
    """Empty if the model finds too little to reach every layer; it then runs in floats."""
    method = Fused(replace(model, spans={}), device)
    watched = layers(method.networks)
    seen: defaultdict[str, list[list[float]]] = defaultdict(list)

    def note(name: str, _layer: object, _inputs: object, output: Tensor) -> None:
        seen[name].append([end.item() for end in output.aminmax()])

    for name, layer in watched.items():
        layer.register_forward_hook(partial(note, name))
    for example in examples[:PICTURES]:
        method.see([fit(example.pixels)])
    if len(seen) < len(watched):
        return {}
    # The usual extremes: covering the rarest too would coarsen every step.
    medians = {name: np.median(ends, axis=0).tolist() for name, ends in seen.items()}
    return {name: (least, most) for name, (least, most) in medians.items()}
