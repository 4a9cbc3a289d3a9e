"""A method that sees one tooth in anything, and misbehaves on images of certain widths.

Run as a module with a config file, it serves as `dicomnode serve` does.
"""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from dicomnode.analysis.anatomy import Anatomy, Landmarks, Structure
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.terms import Arch, Kind, Side, View
from dicomnode.errors import ModelError

CRASHES, HANGS, RAISES, WAITS_FOR_GATE, FILLS_THE_GPU = 201, 202, 203, 204, 205
GATE = "gate"
"""A file in the data folder."""
CLOCK = "HOURS_AHEAD"
"""A variable by which the served node's clock is wrong."""

TOOTH = Structure(
    Kind.TOOTH,
    box=(60, 20, 140, 220),
    outline=((60, 20), (140, 20), (140, 110), (100, 220), (60, 110)),
    arch=Arch.LOWER,
    sites=(
        Landmarks(Side.LEFT, (60, 80), (60, 110), (100, 220), confidence=0.9),
        Landmarks(Side.RIGHT, (140, 80), (140, 100), (100, 220), confidence=0.9),
    ),
)


class Scripted:
    algorithm = Algorithm("scripted", "0" * 64, "AI, unreviewed, research use")
    device_name = "cpu"

    def __init__(self, config):
        self._gate = config.data_dir / GATE

    def locate(self, radiograph):
        width = radiograph.pixels.shape[1]
        if width == CRASHES:
            os.kill(os.getpid(), signal.SIGSEGV)
        if width == HANGS:
            ctypes.PyDLL(None).sleep(3600)  # holding the interpreter, as a decoder would
        if width == RAISES:
            raise ValueError("Secret^Name")
        while width == WAITS_FOR_GATE and not self._gate.exists():
            time.sleep(0.01)
        return Anatomy(view=View.PERIAPICAL, structures=(TOOTH,))


class OnGpu(Scripted):
    """Fails in torch's words: on one width, and at the start while the file `gpu-taken` exists."""

    def __init__(self, config):
        super().__init__(config)
        self.device_name = "cpu" if config.analysis.device == "cpu" else "cuda"
        if self.device_name == "cuda" and (config.data_dir / "gpu-taken").exists():
            raise RuntimeError("CUDA error: out of memory")

    def locate(self, radiograph):
        if self.device_name == "cuda" and radiograph.pixels.shape[1] == FILLS_THE_GPU:
            raise RuntimeError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return super().locate(radiograph)


def missing_weights(config):
    raise ModelError("the weights are missing")


if __name__ == "__main__":
    from dicomnode.config import load_config
    from dicomnode.node.roles import Role
    from dicomnode.node.serving import serve_until_signalled
    from dicomnode.node.supervisor import Node

    if hours := int(os.environ.get(CLOCK, 0)):
        import time_machine

        time_machine.travel(time.time() + 3600 * hours).start()
    roles = [Role(option.removeprefix("--role=")) for option in sys.argv[2:]] or tuple(Role)
    serve_until_signalled(Node(load_config(Path(sys.argv[1])), Scripted, roles=roles))
