import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from dicomnode.methods.fused import int8
from dicomnode.methods.fused.encoder import Residual
from dicomnode.methods.fused.layers import Convolution, Entry, Head, Merge, pooled

pytestmark = pytest.mark.skipif(
    not int8.runs_on(torch.device("cpu")), reason="8-bit kernels need an x86 processor"
)


class EveryLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.entry, self.stem = Entry(), Convolution(1, 32, 7, 2)
        self.same, self.down = Residual(32, 32), Residual(32, 64)
        self.merge, self.head = Merge(64, 32, 16), Head(16, 3)

    def forward(self, x):
        fine = self.same(pooled(self.stem(self.entry(x))))
        return self.head(self.merge(self.down(fine), fine))


@torch.no_grad()
def in_floats_and_in_bytes(network, x):
    for module in list(network.eval().modules()):
        if isinstance(module, Convolution):
            module.fold_norm()
    spans = {}
    for name, layer in int8.layers(network).items():
        layer.register_forward_hook(
            lambda _, __, y, name=name: spans.update({name: (y.min().item(), y.max().item())})
        )
    exact = network(x.clone())
    int8.quantise(network, spans)
    return exact, network(x.clone())


@pytest.mark.parametrize("seed", range(6))
def test_every_kind_of_layer_gives_in_bytes_what_it_gives_in_floats(seed):
    torch.manual_seed(seed)
    exact, coded = in_floats_and_in_bytes(EveryLayer(), torch.randn(1 + seed, 1, 64, 32))
    assert (coded - exact).abs().mean() < 0.05 * exact.std(dim=(2, 3)).mean()


def check_the_largest_products():
    network = nn.Sequential(Entry(), Head(64, 16))
    nn.init.ones_(network[1].weight)
    exact, coded = in_floats_and_in_bytes(network, torch.ones(1, 64, 8, 8))
    torch.testing.assert_close(coded, exact)


def test_nothing_overflows_on_a_processor_without_vnni():
    check = f"import runpy; runpy.run_path({__file__!r})['check_the_largest_products']()"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.run([sys.executable, "-c", check], env=limited).returncode == 0
