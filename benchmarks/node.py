"""Times a served node from C-STORE to results stored in Orthanc, and weighs its memory.

    python -m benchmarks.node [--scripted] [--rounds N]

With `--scripted` a fixed answer takes the model's place, which leaves the node's own cost.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydicom import uid
from sqlalchemy import Select, func, select, text

from dicomnode.config import Config, load_config
from dicomnode.config.workers import usable_cores
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.queue import claim_job
from dicomnode.jobs.states import JobState
from dicomnode.jobs.store import Store, open_store
from dicomnode.jobs.tables import deliveries, jobs, now
from dicomnode.node.sender import KEEP_OPEN_SECONDS
from tests.node.harness import Served, association, write_config
from tests.peers import LOOPBACK, Orthanc

SERIES = 18
CONTEXT = (uid.DigitalIntraOralXRayImageStorageForPresentation, uid.ExplicitVRLittleEndian)


class Bench:
    def __init__(self, folder: Path, node: Served, store: Store) -> None:
        self._folder, self._node, self._store = folder, node, store
        self._pictures = itertools.cycle([generate(scene) for scene in Scene])
        self.peak_bytes = 0

    def seconds_for(self, images: int) -> float:
        """From asking for the association to the PACS's answer for the last result."""
        files = self._new_study(images)
        time.sleep(KEEP_OPEN_SECONDS + 1)  # an idle node has let go of the PACS
        start = now()
        with association(self._node.port, [CONTEXT]) as opened:
            if any(opened.send_c_store(file).Status for file in files):
                raise SystemExit(self._node.log())
        while unfinished := set(self._query(select(jobs.c.state).distinct())) - {JobState.DONE}:
            if unfinished & {JobState.FAILED, JobState.SKIPPED}:
                raise SystemExit(self._node.log())
            time.sleep(0.1)
            self._weigh()
        [end] = self._query(select(func.max(deliveries.c.sent_at)))
        return float((end - start).total_seconds())

    def steps(self) -> str:
        timings = self._query(select(jobs.c.timings))
        medians = {step: statistics.median(t[step] for t in timings) for step in timings[0]}
        return ", ".join(f"{step.removesuffix('_ms')} {ms:.0f} ms" for step, ms in medians.items())

    def _new_study(self, images: int) -> list[Path]:
        study = uid.generate_uid(None)
        files = [self._folder / f"{number}.dcm" for number in range(images)]
        for file, picture in zip(files, self._pictures, strict=False):
            dataset = wrap(picture.pixels, spacing_mm=picture.spacing_mm, StudyInstanceUID=study)
            dataset.save_as(file, enforce_file_format=True)
        return files

    def _weigh(self) -> None:
        family = [self._node.process, *self._node.process.children(recursive=True)]
        self.peak_bytes = max(self.peak_bytes, sum(p.memory_info().rss for p in family))

    def _query(self, query: Select[Any]) -> Sequence[Any]:
        with self._store.database.read() as connection:
            return connection.scalars(query).all()


def claim_ms(folder: Path, rows: int) -> float:
    """With so many jobs in the table, half of them queued."""
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :rows)"
    fill = (
        "INSERT INTO instances (received_at, channel, sender, size_bytes)"
        " SELECT datetime(), 'dimse', 'PACS', 0 FROM n",
        "INSERT INTO jobs (instance_id, sop_instance_uid, sender, state, priority, created_at)"
        " SELECT i, '2.25.' || i, 'PACS', iif(i % 2, 'done', 'queued'), 100, datetime() FROM n",
    )
    with open_store(Config(data_dir=folder / f"{rows}-rows")) as store:
        with store.database.write() as connection:
            for statement in fill:
                connection.execute(text(f"{numbers} {statement}"), {"rows": rows})
        times = []
        for _ in range(200):
            start = time.perf_counter()
            claim_job(store, "worker")
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def spread(seconds: list[float]) -> str:
    ms = sorted(1000 * value for value in seconds)
    return f"{statistics.median(ms):.0f} ms ({ms[0]:.0f} to {ms[-1]:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scripted", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rounds = range(arguments.rounds)
    print(f"{usable_cores()} cores; the median and range of {len(rounds)} rounds")
    with tempfile.TemporaryDirectory() as name, Orthanc(folder := Path(name)) as pacs:
        address = {"host": LOOPBACK, "port": pacs.dicom_port, "ae_title": pacs.ae_title}
        config = write_config(folder, {"name": "pacs", **address}, workers=None)
        with (
            Served(config, Served.SCRIPTED if arguments.scripted else Served.SHIPPED) as node,
            open_store(load_config(config)) as store,
        ):
            bench = Bench(folder, node, store)
            print("The first image after a start:", spread([bench.seconds_for(1)]))
            print("One image on an idle node:", spread([bench.seconds_for(1) for _ in rounds]))
            print(f"A series of {SERIES}:", spread([bench.seconds_for(SERIES) for _ in rounds]))
            print("In a worker:", bench.steps())
            print(f"All processes' resident memory: {bench.peak_bytes / 1e6:.0f} MB at the peak")
        for rows in (1_000, 1_000_000):
            print(f"A claim among {rows:,} jobs: {claim_ms(folder, rows):.2f} ms")


if __name__ == "__main__":
    main()
