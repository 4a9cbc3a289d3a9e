"""Pixels to findings, one image at a time: `python -m benchmarks.analysis [cpu|cuda]`."""

import statistics
import sys
import time

import cv2

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.radiograph import Radiograph, Spacing
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.demo.generator import Scene, generate
from dicomnode.methods.loading import load_method

IMAGES = 12
CASES = {
    "periapical, 900×640": (Scene.PERIAPICAL_LOWER, (900, 640)),
    "implant, 900×640": (Scene.IMPLANT, (900, 640)),
    "bitewing, 1000×752": (Scene.BITEWING, (1000, 752)),
    "bitewing, 1562×1168": (Scene.BITEWING, (1562, 1168)),
}


def radiograph(scene: Scene, size: tuple[int, int], seed: int) -> Radiograph:
    made = generate(scene, seed)
    mm = made.spacing_mm * made.pixels.shape[1] / size[0]
    return Radiograph(cv2.resize(made.pixels, size), Spacing(mm, mm, "ImagerPixelSpacing"))


def median_ms(analyser: Analyser, images: list[Radiograph]) -> float:
    times = []
    for image in images * 3:
        start = time.perf_counter()
        analyser.analyse(image)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main(device: str = "auto") -> None:
    cases = {name: [radiograph(*case, n) for n in range(IMAGES)] for name, case in CASES.items()}
    for threads in (2, 1):
        analyser = Analyser(load_method(device=device, threads=threads), AnalysisSettings())
        print(f"{analyser.method.device_name}, {threads} threads, median ms")
        for name, images in cases.items():
            print(f"  {name:22}{median_ms(analyser, images):7.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
