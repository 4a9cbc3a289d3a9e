"""How the node is doing, from the tables alone, so that any process tells the same story.

Nothing here is patient data, and no query reads more than an index or a bounded number of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from dicomnode.config.destination import Destination
from dicomnode.jobs.clock import now
from dicomnode.jobs.priority import ASKED_FOR
from dicomnode.jobs.roster import FORGOTTEN_AFTER
from dicomnode.jobs.states import Cause, DeliveryState, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import deliveries, destinations, events, jobs, workers

ENDED = (JobState.DONE, JobState.SKIPPED, JobState.FAILED)
SAMPLE = 100
"""Latency is that of so many jobs at most: the last to be done in each stretch of time."""


@dataclass(frozen=True)
class DestinationStatus:
    name: str
    state: str
    """ok, idle (nothing sent yet), retrying, unreachable, paused or unconfigured."""
    paused: bool
    waiting: int
    oldest_wait_seconds: float
    failures: int
    last_sent_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    device: str
    method: str
    weights_digest: str


@dataclass(frozen=True)
class Status:
    received: int
    """The last job's id, which still counts the jobs that retention has deleted."""
    jobs: dict[JobState, int]
    oldest_wait_seconds: float
    failures: dict[str, int]
    """The jobs that stand failed, by cause."""
    destinations: list[DestinationStatus]
    workers: list[WorkerStatus]


@dataclass(frozen=True)
class Stretch:
    """The jobs that ended in a stretch of time."""

    start: datetime
    ended: dict[JobState, int]
    latencies: list[float]
    """Seconds from received to done, rising."""

    def latency(self, quantile: float) -> float | None:
        count = len(self.latencies)
        return self.latencies[min(count - 1, int(quantile * count))] if count else None


_IN_STRETCH = jobs.c.finished_at >= bindparam("start"), jobs.c.finished_at < bindparam("end")
_ENDED_COUNTS = select(
    *(select(func.count()).where(jobs.c.state == s, *_IN_STRETCH).scalar_subquery() for s in ENDED)
)
_LAST_DONE = (
    select(jobs.c.created_at, jobs.c.finished_at)
    # Last week's job, resent by an admin today, did not take a week.
    .where(jobs.c.state == JobState.DONE, *_IN_STRETCH, jobs.c.priority != ASKED_FOR)
    .order_by(jobs.c.finished_at.desc())
    .limit(SAMPLE)
)
_NOT_DONE = [state for state in JobState if state is not JobState.DONE]
# Most jobs are done, and SQLite counts a whole table far quicker than a part of it.
_COUNTS = select(
    select(func.count()).select_from(jobs).scalar_subquery(),
    *(select(func.count()).where(jobs.c.state == state).scalar_subquery() for state in _NOT_DONE),
)
_FAILURES = (
    select(jobs.c.cause, func.count()).where(jobs.c.state == JobState.FAILED).group_by(jobs.c.cause)
)
# Or since its retry, so that last week's job, retried, has not waited for a week.
_QUEUED_SINCE = (
    select(
        func.coalesce(
            select(func.max(events.c.at))
            .where(events.c.job_id == jobs.c.id, events.c.kind == "retried")
            .scalar_subquery(),
            jobs.c.created_at,
        )
    )
    .where(jobs.c.state == JobState.QUEUED)
    .order_by(jobs.c.id)
    .limit(SAMPLE)
)
_WAITING = (
    select(deliveries.c.destination, func.count(), func.min(deliveries.c.created_at))
    .where(deliveries.c.state == DeliveryState.PENDING)
    .group_by(deliveries.c.destination)
)


def read_status(store: Store, configured: Sequence[Destination]) -> Status:
    with store.database.read() as connection:
        total, *others = connection.execute(_COUNTS).one()
        counts = dict(zip(_NOT_DONE, others, strict=True)) | {JobState.DONE: total - sum(others)}
        failures = {cause.value: 0 for cause in Cause if cause.job_state is JobState.FAILED}
        for cause, count in connection.execute(_FAILURES):
            failures[cause or Cause.ERROR] = failures.get(cause or Cause.ERROR, 0) + count
        return Status(
            received=connection.scalar(select(func.max(jobs.c.id))) or 0,
            jobs=counts,
            oldest_wait_seconds=_age(min(connection.scalars(_QUEUED_SINCE), default=None)),
            failures=failures,
            destinations=_destinations(connection, [target.name for target in configured]),
            workers=live_workers(connection),
        )


def read_destinations(store: Store, configured: Sequence[Destination]) -> list[DestinationStatus]:
    with store.database.read() as connection:
        return _destinations(connection, [target.name for target in configured])


def read_stretches(store: Store, start: datetime, length: timedelta, count: int) -> list[Stretch]:
    stretches = []
    with store.database.read() as connection:
        for begin in (start + number * length for number in range(count)):
            span = {"start": begin, "end": begin + length}
            ended = dict(zip(ENDED, connection.execute(_ENDED_COUNTS, span).one(), strict=True))
            rows = connection.execute(_LAST_DONE, span).all() if ended[JobState.DONE] else []
            latencies = sorted(max(0.0, (end - came).total_seconds()) for came, end in rows)
            stretches.append(Stretch(begin, ended, latencies))
    return stretches


def live_workers(connection: Connection) -> list[WorkerStatus]:
    query = select(*workers.c["name", "device", "method", "weights_digest"])
    seen = query.where(workers.c.seen_at > now() - FORGOTTEN_AFTER).order_by(workers.c.name)
    return [WorkerStatus(*row) for row in connection.execute(seen)]


def _destinations(connection: Connection, configured: list[str]) -> list[DestinationStatus]:
    """The configured ones, and any other for which results still wait."""
    rows = {row.name: row for row in connection.execute(select(destinations))}
    waiting = {name: (count, since) for name, count, since in connection.execute(_WAITING)}
    statuses = []
    for name in dict.fromkeys([*configured, *waiting]):
        row, (count, since) = rows.get(name), waiting.get(name, (0, None))
        statuses.append(
            DestinationStatus(
                name=name,
                state=_state(row) if name in configured else "unconfigured",
                paused=bool(row and row.paused),
                waiting=count,
                oldest_wait_seconds=_age(since),
                failures=row.failures if row else 0,
                last_sent_at=row.last_sent_at if row else None,
                last_error=row.last_error if row else None,
                last_error_at=row.last_error_at if row else None,
            )
        )
    return statuses


def _state(row: Row[Any] | None) -> str:
    if row is None:
        return "idle"
    if row.paused:
        return "paused"
    if row.failures:
        return "unreachable" if row.unreachable else "retrying"
    return "ok" if row.last_sent_at else "idle"


def _age(moment: datetime | None) -> float:
    return max(0.0, (now() - moment).total_seconds()) if moment else 0.0
