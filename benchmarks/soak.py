"""Sends 10,000 images through a served node while it is killed and its PACS comes and goes.

    python -m benchmarks.soak [--scripted] [--images N] [--seed N]

With `--scripted` a fixed answer takes the model's place and the images are small, which leaves
the node's own work. The node is killed only in the first part, so that the rest shows how its
memory fares over one long life. The exit code is 1 if anything is lost or doubled, or grows.
"""

import argparse
import contextlib
import functools
import logging
import os
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydicom import Dataset
from sqlalchemy import Select, func, select

from benchmarks.memory import ALLOWED_GROWTH
from dicomnode.config import load_config
from dicomnode.config.workers import usable_cores
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.store import Store, open_store
from dicomnode.jobs.tables import deliveries, jobs
from tests.node.harness import Served, image, write_config
from tests.node.ordeal import CountingPacs, Sensor, faults, series, work_left
from tests.peers import free_port

STUDY = 10
MOST_QUEUED = 300
NODE_KILLS, WORKER_KILLS, OUTAGES = 10, 20, 5
KILLING_PART = 0.4
STUCK_SECONDS = 900
KEPT_SECONDS = 300
"""Short, so that retention runs alongside."""


def plan(images: int, draw: random.Random) -> list[tuple[int, str]]:
    """What happens after how many acknowledged images."""
    killing = range(int(images * KILLING_PART))
    steps = [(at, "node kill") for at in draw.sample(killing, NODE_KILLS)]
    steps += [(at, "worker kill") for at in draw.sample(range(images), WORKER_KILLS)]
    stretch = images // OUTAGES
    for start in range(0, OUTAGES * stretch, stretch):
        down = start + draw.randrange(stretch // 2)
        steps += [(down, "outage"), (down + draw.randint(stretch // 8, stretch // 2), "return")]
    return sorted(steps)


class Soak:
    def __init__(self, node: Served, pacs: CountingPacs, store: Store) -> None:
        self.node, self.pacs, self.store = node, pacs, store
        self.happened: Counter[str] = Counter()
        self.resumed_seconds: list[float] = []
        self.most_pending = 0
        self.megabytes: dict[str, list[float]] = defaultdict(list)
        self._spared = node.workers()[0]

    def befall(self, what: str) -> None:
        match what:
            case "node kill":
                self._restart()
            case "worker kill":
                self.wait(lambda: len(self.node.workers()) == 2)
                victim = next(each for each in self.node.workers() if each != self._spared)
                victim.kill()
                self.wait(lambda: not victim.is_running())
            case "outage":
                self.pacs.__exit__()
            case "return":
                self.pacs.__enter__()
        self.happened[what] += 1

    def wait(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + STUCK_SECONDS
        while not condition():
            if time.monotonic() > deadline or self.node.process.poll() is not None:
                raise SystemExit(f"The node is stuck or has ended:\n{self.node.log()[-3000:]}")
            time.sleep(0.5)
            pending = select(func.count()).where(deliveries.c.state == "pending")
            self.most_pending = max(self.most_pending, self.ask(pending))
            for name, process in (("node", self.node.process), ("worker", self._spared)):
                self.megabytes[name].append(process.memory_info().rss / 1e6)

    def ask(self, query: Select[Any]) -> Any:
        with self.store.database.read() as connection:
            return connection.scalar(query)

    def _restart(self) -> None:
        self.node.kill()
        start = time.monotonic()
        self.node.__enter__()
        self.resumed_seconds.append(time.monotonic() - start)
        self._spared = self.node.workers()[0]
        self.megabytes.clear()


def studies(soak: Soak, count: int, make: Callable[..., Dataset]) -> Iterator[list[Dataset]]:
    for number in range(count):
        while soak.ask(select(func.count()).where(jobs.c.state == "queued")) > MOST_QUEUED:
            time.sleep(0.2)
        yield series(number, STUDY, make)


def radiograph(number: int, **attributes: Any) -> Dataset:
    picture = _pictures()[number % len(Scene)]
    return wrap(picture.pixels, spacing_mm=picture.spacing_mm, **attributes)


@functools.cache
def _pictures() -> list[Any]:
    return [generate(scene) for scene in Scene]


def growth(soak: Soak) -> Iterator[str]:
    """Prints the memory over the last life, and yields what grew after its first fifth."""
    for name, samples in soak.megabytes.items():
        size = max(1, len(samples) // 5)
        fifths = [statistics.median(samples[n * size :][:size] or samples) for n in range(5)]
        print(f"Resident MB of the {name}, by fifths:", ", ".join(f"{mb:.0f}" for mb in fifths))
        if fifths[-1] > (1 + ALLOWED_GROWTH) * fifths[1]:
            yield f"the {name}'s memory grew"


def report(soak: Soak, sensor: Sensor) -> None:
    pacs, happened = soak.pacs, soak.happened
    with soak.store.database.read() as connection:
        states = dict(
            connection.execute(select(jobs.c.state, func.count()).group_by("state")).all()
        )
    kinds = Counter(kind for (_, kind), made in pacs.results.items() for _ in made)
    summaries = sum(map(len, pacs.summaries.values()))
    purged = soak.ask(select(func.count(jobs.c.purged_at)))
    print(f"{len(sensor.acknowledged):,} images acknowledged; jobs: {states}; {purged:,} purged")
    print(", ".join(f"{happened[what]} {what}s" for what in ("node kill", "worker kill", "outage")))
    print(f"Ready again after a kill: {statistics.median(soak.resumed_seconds):.1f} s (median)")
    print(f"Most results waiting for the PACS: {soak.most_pending:,}")
    print(f"In the PACS: {kinds['sr']:,} SRs, {kinds['seg']:,} SEGs, {summaries:,} summaries")
    print(f"Sent again under the same UID: {pacs.copies.total() - len(pacs.copies)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripted", action="store_true")
    parser.add_argument("--images", type=int, default=10_000, help="100 or more")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("pynetdicom").propagate = False
    count, port, start = arguments.images // STUDY, free_port(), time.monotonic()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pacs = stack.enter_context(CountingPacs())
        path = write_config(
            folder,
            pacs.destination(max_backoff_seconds=5),
            workers=2,
            listener={"port": port},
            summary={"quiet_seconds": 2},
            retention={"days": KEPT_SECONDS / 86_400},
        )
        node = Served(path, Served.SCRIPTED if arguments.scripted else Served.SHIPPED)
        soak = Soak(
            stack.enter_context(node), pacs, stack.enter_context(open_store(load_config(path)))
        )
        make = image if arguments.scripted else radiograph
        sensor = stack.enter_context(Sensor([port], studies(soak, count, make)))
        for at, what in plan(count * STUDY, random.Random(arguments.seed)):
            soak.wait(lambda at=at: len(sensor.acknowledged) >= at)
            print(f"{time.monotonic() - start:5.0f} s, {at:6,} images: {what}", flush=True)
            soak.befall(what)
        soak.wait(lambda: not sensor.is_alive())
        soak.wait(lambda: not work_left(soak.store))
        method = "a scripted method, small images" if arguments.scripted else "the shipped model"
        minutes, load = (time.monotonic() - start) / 60, os.getloadavg()[-1]
        print(f"With {method}: {minutes:.1f} min on {usable_cores()} cores, load {load:.1f}")
        report(soak, sensor)
        troubles = [*growth(soak), *faults(soak.store, sensor.acknowledged, pacs)]
        if len(sensor.acknowledged) != count * STUDY:
            troubles.append("the sensor did not finish")
    if troubles:
        raise SystemExit("\n".join(troubles))
    print("Nothing lost, nothing doubled.")


if __name__ == "__main__":
    main()
