"""Pictures that are no intraoral radiographs, so that the network learns to say so."""

import cv2
import numpy as np

from dicomnode.methods.fused.canvas import Grey
from dicomnode.training.examples import LONG_SIDE, Example
from dicomnode.training.sensors import coarsened


def decoy(others: list[Grey], rng: np.random.Generator) -> Example:
    """One of the given pictures, reshaped, or a drawn one."""
    size = [LONG_SIDE, int(LONG_SIDE * rng.uniform(0.45, 1))]
    if others and rng.random() < 0.65:
        pixels: Grey = np.asarray(cv2.resize(others[rng.integers(len(others))], size))
    else:
        pixels = _drawn(size, rng)
    if rng.random() < 0.25:  # the round field of a scanner
        centre, field = (size[0] // 2, size[1] // 2), np.zeros_like(pixels)
        radii = [int(half * rng.uniform(0.6, 1.1)) for half in centre]
        cv2.ellipse(field, centre, radii, 0, 0, 360, (1,), -1)
        pixels = pixels * field
    if rng.random() < 0.25:
        pixels = coarsened(pixels, rng.uniform(0.04, 0.4))
    return Example(255 - pixels if rng.random() < 0.15 else pixels)


def _clouds(size: list[int], rng: np.random.Generator) -> Grey:
    cells = 2 ** rng.integers(1, 9, 3)
    layers = [
        cv2.resize(rng.random((n, n), np.float32), size, interpolation=cv2.INTER_CUBIC)
        for n in cells
    ]
    return np.asarray(
        np.clip(np.average(layers, 0, rng.random(3) ** 2 + 0.01) * 255, 0, 255), np.uint8
    )


def _drawn(size: list[int], rng: np.random.Generator) -> Grey:
    pixels = np.full(size[::-1], rng.choice([0, 0, 255, 100]), np.uint8)
    for index in range(rng.integers(0, 25)):
        spot, grey = (rng.random(2) * size).astype(int).tolist(), (int(rng.integers(256)),)
        radii = (rng.uniform(0.05, 1, 2) * 300 / (1 + index / 3)).astype(int).tolist()
        match rng.integers(5):
            case 0:
                cv2.rectangle(pixels, spot, radii, grey, -1)
            case 1:
                text = "".join(map(chr, rng.integers(48, 123, 20)))
                cv2.putText(pixels, text, spot, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.4, 2), grey)
            case _:
                rim = int(rng.choice([-1, -1, 4, 12]))
                cv2.ellipse(pixels, spot, radii, rng.uniform(0, 180), 0, 360, grey, rim)
    share = rng.random()
    blurred = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 4))
    return np.asarray(cv2.addWeighted(blurred, 1 - share, _clouds(size, rng), share, 0))
