"""Methods for worker processes, which import them by name."""

import os
import signal
import threading
from dataclasses import replace

from dicomnode.demo.generator import Scene, generate
from dicomnode.errors import ModelError
from tests.analysis.scripted import Scripted

CRASHING_WIDTH, HANGING_WIDTH, RAISING_WIDTH = 301, 302, 303


class Moody(Scripted):
    """Sees the generated implant scene in every picture, unless its width says otherwise."""

    def locate(self, radiograph):
        print("noise from a library", flush=True)
        width = radiograph.pixels.shape[1]
        if width == CRASHING_WIDTH:
            os.kill(os.getpid(), signal.SIGKILL)
        if width == HANGING_WIDTH:
            threading.Event().wait()
        if width == RAISING_WIDTH:
            raise KeyError("Doe^Jane")
        return super().locate(radiograph)


class Grouped(Moody):
    """Takes four at once, as on a GPU, and finds nothing in a picture that came alone."""

    batch_size = 4

    def locate(self, radiograph):
        return replace(super().locate(radiograph), structures=())

    def locate_all(self, radiographs):
        return [Moody.locate(self, radiograph) for radiograph in radiographs]


def moody(*_, **__):
    return Moody(generate(Scene.IMPLANT).anatomy)


def grouped(*_, **__):
    return Grouped(generate(Scene.IMPLANT).anatomy)


def missing(*_, **__):
    raise ModelError("the weights are missing")


def dying(*_, **__):
    os._exit(3)
