"""The command line, as a user runs it."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks.memory import ALLOWED_GROWTH, resident_mb
from benchmarks.pictures import saved, usual
from benchmarks.table import Row, duration, medians, timed, within
from dicomnode.config import load_config
from dicomnode.config.workers import usable_cores
from dicomnode.jobs.store import open_store
from tests.node.harness import write_config

FILES = 500
_COMMAND = (sys.executable, "-m", "dicomnode")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        config = write_config(folder := Path(name), workers=None, analysis={"device": "cpu"})
        with open_store(load_config(config)):
            pass
        for words, options in (("--help", ()), ("jobs list", ("--config", config))):
            command = [*_COMMAND, *words.split(), *options]
            run = partial(subprocess.run, command, capture_output=True, check=True)
            yield within(f"`{words}`", medians([timed(run)] for _ in range(7))[0], 0.5)
        saved(folder / "images", [usual(number) for number in range(FILES)])
        yield from _analysing([folder / "images", "--out", folder / "out", "--config", config])


def _analysing(arguments: list[str | Path]) -> Iterator[Row]:
    start, before, weights = time.perf_counter(), _children_cpu_seconds(), []
    command = [*_COMMAND, "analyse", "--json", *arguments]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for number, _ in enumerate(process.stdout):
            if number % 50 == 25:
                weights.append(resident_mb(process))
    if process.returncode:
        raise SystemExit("analyse failed")
    seconds = time.perf_counter() - start
    busy = (_children_cpu_seconds() - before) / seconds / usable_cores()
    work = f"`analyse --out` on {FILES} files"
    yield Row(work, f"{duration(seconds)}, cores {busy:.0%} busy", target="90%", met=busy >= 0.9)
    flat = max(weights) < weights[0] * (1 + ALLOWED_GROWTH)
    yield Row("Its memory", f"{weights[0]:,.0f} to {max(weights):,.0f} MB", target="flat", met=flat)


def _children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
