"""A node that a whole archive is sent to: its memory, a live image, and claiming a job."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sqlalchemy import func, select, text

from benchmarks.memory import ALLOWED_GROWTH, resident_mb
from benchmarks.pictures import resized, saved
from benchmarks.serving import bench
from benchmarks.table import Row, duration, medians, timed
from dicomnode.config import Config
from dicomnode.demo.generator import Scene
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.queue import claim_job
from dicomnode.jobs.states import JobState
from dicomnode.jobs.store import open_store
from dicomnode.jobs.tables import jobs
from tests.peers import storescu

BACKLOG, LIMIT_MB = 10_000, 1500
_QUEUED = select(func.count()).where(jobs.c.state == JobState.QUEUED)


def rows() -> Iterator[Row]:
    pixels, spacing_mm = resized(Scene.BITEWING, 0, (500, 376))
    with bench() as fused:
        (file,) = saved(fused.folder / "archive", [wrap(pixels, spacing_mm=spacing_mm)])
        options, weights = ["-aet", "ARCHIVE", "-R", "--repeat", "1000", "--invent-instance"], []
        while fused.query(_QUEUED)[0] < BACKLOG + 300:
            storescu(fused.node.port, "DICOMNODE", file, options=options)
            weights.append(resident_mb(fused.node.process))
        (live,) = medians([fused.seconds_for(1)] for _ in range(3))
    yield Row(
        f"The node's memory, as a backlog grows to {BACKLOG:,}",
        f"{weights[0]:,.0f} to {max(weights):,.0f} MB",
        target="flat, under 1.5 GB",
        met=max(weights) < min(LIMIT_MB, weights[0] * (1 + ALLOWED_GROWTH)),
    )
    yield Row("One live image behind that backlog", duration(live))
    few, many = map(_claim_seconds, (1_000, 1_000_000))
    yield Row(
        "Claiming a job among a thousand; a million",
        f"{duration(few)}; {duration(many)}",
        target="the same, within half",
        met=many < 1.5 * few,
    )


def _claim_seconds(count: int) -> float:
    """With so many jobs in the table, half of them queued."""
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)"
    fill = (
        "INSERT INTO instances (received_at, channel, sender, size_bytes)"
        " SELECT datetime(), 'dimse', 'PACS', 0 FROM n",
        "INSERT INTO jobs (instance_id, sop_instance_uid, sender, state, priority, created_at)"
        " SELECT i, '2.25.' || i, 'PACS', iif(i % 2, 'done', 'queued'), 100, datetime() FROM n",
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Config(data_dir=Path(folder))) as store,
    ):
        with store.database.write() as connection:
            for statement in fill:
                connection.execute(text(f"{numbers} {statement}"), {"count": count})
        return medians([timed(partial(claim_job, store, "worker"))] for _ in range(200))[0]
