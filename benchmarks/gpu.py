"""`analyse` on a GPU, in batches, against one picture at a time and against the CPU's findings."""

import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from benchmarks.analysis import analyser
from benchmarks.pictures import saved, usual
from benchmarks.table import Row, medians, timed
from dicomnode.analysis.findings import Findings
from dicomnode.batch.running import Batch
from dicomnode.config import Config
from dicomnode.dicom.reading import read_source

DISTINCT, REPEATS = 12, 600
LEAST_RATE = 500
SAME_MM = 0.2
"""The CPU's 8 bits alone move a level on these pictures by up to 0.13 mm."""
_WORK = "`analyse` on a GPU"


def rows() -> Iterator[Row]:
    if torch.cuda.is_available():
        yield from measured("cuda", REPEATS)
    else:
        yield Row(_WORK, "not measured: no GPU", target=f"{LEAST_RATE} images/s; 10×")


def measured(device: str, repeats: int) -> Iterator[Row]:
    config = Config(analysis={"device": device})
    with tempfile.TemporaryDirectory() as folder:
        files = saved(Path(folder), [usual(number) for number in range(DISTINCT)])
        for number in range(DISTINCT, DISTINCT * repeats):
            Path(folder, f"copy-{number:06}.dcm").hardlink_to(files[number % DISTINCT])
        read = partial(read_source, max_pixels=config.analysis.max_pixels)
        images = [read(file).radiograph for file in files]
        arrivals = [(time.perf_counter(), each.findings) for each in Batch([Path(folder)], config)]
    times, findings = zip(*arrivals, strict=True)
    half = len(times) // 2  # by then every process has started
    rate = (len(times) - 1 - half) / (times[-1] - times[half])
    eager = analyser(device=device)
    (alone,) = medians([timed(partial(eager.analyse, image))] for image in images * 2)
    work, ours, ratio = f"{_WORK}, {eager.method.device_name}", f"{rate:.0f} images/s", rate * alone
    yield Row(work, ours, target=f"{LEAST_RATE} images/s", met=rate >= LEAST_RATE)
    yield Row(work, ours, f"one at a time: {1 / alone:.0f} images/s", ratio, "10×", ratio >= 10)
    apart = max(map(_apart_mm, findings, map(analyser().analyse, images)))
    work = "Its largest difference from the CPU's levels"
    yield Row(work, f"{apart:.2f} mm", target=f"{SAME_MM} mm", met=apart <= SAME_MM)


def _apart_mm(ours: Findings, theirs: Findings) -> float:
    def levels(findings: Findings) -> Sequence[float]:
        return [s.level_mm for f in findings.objects for s in f.sites if s.level_mm is not None]

    if len(levels(ours)) != len(levels(theirs)):
        return math.inf
    return max(abs(a - b) for a, b in zip(levels(ours), levels(theirs), strict=True))
