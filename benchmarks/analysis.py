"""Pixels to findings, one image at a time."""

from collections.abc import Iterator
from functools import partial

from benchmarks import peers
from benchmarks.pictures import LARGE, resized
from benchmarks.table import Row, against, medians, timed, within
from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.radiograph import Radiograph, Spacing
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.config.workers import usable_cores
from dicomnode.demo.generator import Scene
from dicomnode.methods.loading import load_method

IMAGES = 15
LIMIT_SECONDS = 0.06


def radiographs(scene: Scene, size: tuple[int, int]) -> list[Radiograph]:
    pictures = (resized(scene, seed, size) for seed in range(IMAGES))
    return [Radiograph(pixels, Spacing(mm, mm, "ImagerPixelSpacing")) for pixels, mm in pictures]


def analyser(method: str = "fused", device: str = "cpu") -> Analyser:
    return Analyser(load_method(method, device=device, threads=usable_cores()), AnalysisSettings())


def rows() -> Iterator[Row]:
    fused, periapicals = analyser(), radiographs(Scene.PERIAPICAL_LOWER, (900, 640))
    for work, images in (
        ("Analysis of a periapical", periapicals),
        ("Analysis of a large bitewing", radiographs(Scene.BITEWING, LARGE)),
    ):
        (seconds,) = medians([timed(partial(fused.analyse, image))] for image in images * 2)
        yield within(work, seconds, LIMIT_SECONDS)
    work = "Analysis of a periapical"
    if not peers.HAVE_PUBLISHED:
        yield Row(work, "", peers.WITHOUT_PUBLISHED)
        return
    published, yolo, segment = analyser("yolo-maskrcnn"), peers.yolov8n(), peers.mask_rcnn_r50()

    def turns(image: Radiograph) -> list[float]:
        teeth = len(published.analyse(image).objects)
        contestants = (partial(fused.analyse, image), partial(published.analyse, image), yolo)
        *times, detecting = map(timed, contestants)
        return [*times, detecting, detecting + sum(timed(segment) for _ in range(teeth))]

    ours, slim, detecting, full = medians(map(turns, periapicals))
    yield against(work, ours, "`yolo-maskrcnn`", slim, 10)
    yield against(work, ours, "its networks at the paper's size", full)
    yield against(work, ours, "YOLOv8n alone", detecting, 1)
