"""Reads jobs for people."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, func, select

from dicomnode.jobs.audit import Look
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.states import Channel, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import (
    LARGEST_ID,
    deliveries,
    destinations,
    events,
    instances,
    jobs,
    measurements,
    results,
    studies,
)

Record = dict[str, Any]
PAGE = 1000

_SUMMARY = select(
    *jobs.c["id", "sop_instance_uid", "state", "reason", "cause", "sender", "view", "has_implant"],
    *jobs.c["route_reason", "created_at", "finished_at"],
)


class NotFoundError(JobError):
    """No row has that id."""


def list_jobs(
    store: Store, state: JobState | None = None, latest: int | None = None
) -> Iterator[Record]:
    """Oldest first, a page at a time, so that a slow reader keeps no transaction open."""
    query = _SUMMARY.where(jobs.c.state == state) if state else _SUMMARY
    after = 0
    if latest:
        older = query.with_only_columns(jobs.c.id).order_by(jobs.c.id.desc()).offset(latest)
        with store.database.read() as connection:
            after = connection.scalar(older.limit(1)) or 0
    while True:
        with store.database.read() as connection:
            page = records(
                connection, query.where(jobs.c.id > after).order_by(jobs.c.id).limit(PAGE)
            )
        yield from page
        if len(page) < PAGE:
            return
        after = page[-1]["id"]


def row_of(
    connection: Connection, query: Select[Any], table: Table, noun: str, id_: int
) -> Row[Any]:
    found = 0 < id_ <= LARGEST_ID and connection.execute(query.where(table.c.id == id_)).first()
    if not found:
        raise NotFoundError(f"There is no {noun} {id_}")
    return found


def job_row(connection: Connection, job_id: int) -> Row[Any]:
    """The job's columns, with those of its instance that it does not repeat."""
    of_instance = [column for column in instances.c if column.name not in jobs.c]
    return row_of(connection, select(jobs, *of_instance).join(instances), jobs, "job", job_id)


def job_state(store: Store, job_id: int) -> JobState:
    with store.database.read() as connection:
        return JobState(row_of(connection, select(jobs.c.state), jobs, "job", job_id).state)


def job_details(store: Store, job_id: int) -> Record:
    with store.database.read() as connection:
        job = job_row(connection, job_id)
        details = job._asdict() | _outputs(connection, "job_id", job_id)
        sites = select(measurements).where(measurements.c.job_id == job_id)
        details["measurements"] = records(connection, sites.order_by(measurements.c.id))
        details["successor_id"] = job.source_uid and connection.scalar(
            select(func.min(jobs.c.id))
            .join_from(jobs, instances)
            .where(jobs.c.source_uid == job.source_uid, jobs.c.predecessor_id == job_id)
            .where(instances.c.channel != Channel.UPLOAD)  # a try replaces nothing
        )
    return details


def study_details(store: Store, study_id: int) -> Record:
    """Its `results` and `deliveries` are those of its summaries."""
    received = instances.c.study_id == study_id, instances.c.channel != Channel.UPLOAD
    names = instances.c["patient_name", "accession_number"]
    latest = select(*names).where(*received).order_by(instances.c.id.desc()).limit(1)
    unfinished = func.coalesce(jobs.c.analysed_at, jobs.c.finished_at).is_(None)
    under_way = select(func.count()).select_from(instances.join(jobs)).where(*received, unfinished)
    with store.database.read() as connection:
        details = row_of(connection, select(studies), studies, "study", study_id)._asdict()
        details |= next(iter(records(connection, latest)), dict.fromkeys(names.keys()))
        details["under_way"] = connection.scalar(under_way)
        return details | _outputs(connection, "study_id", study_id)


def result_row(store: Store, result_id: int) -> Row[Any]:
    with store.database.read() as connection:
        return row_of(connection, select(results), results, "result", result_id)


def _outputs(connection: Connection, owner: str, owner_id: int) -> Record:
    """The results, deliveries and timeline of a job or a study."""
    owned = results.c[owner] == owner_id
    queries = {
        "results": select(results).where(owned).order_by(results.c.id),
        "deliveries": select(results.c.kind, deliveries)
        .join_from(results, deliveries)
        .where(owned)
        .order_by(deliveries.c.id),
        "events": select(events)
        .where(events.c[owner] == owner_id, events.c.kind.not_in(list(Look)))
        .order_by(events.c.id),
    }
    return {name: records(connection, query) for name, query in queries.items()}


def audit_trail(
    store: Store, *, limit: int, before: int | None = None, job_id: int | None = None
) -> list[Record]:
    """What people did and looked at, newest first."""
    query = select(events).where(events.c.actor.is_not(None)).order_by(events.c.id.desc())
    if before:
        query = query.where(events.c.id < before)
    if job_id is not None:
        query = query.where(events.c.job_id == max(0, min(job_id, LARGEST_ID)))
    with store.database.read() as connection:
        return records(connection, query.limit(min(limit, LARGEST_ID)))


def destination_states(store: Store) -> list[Record]:
    with store.database.read() as connection:
        return records(connection, select(destinations).order_by(destinations.c.name))


def records(connection: Connection, query: Select[Any]) -> list[Record]:
    rows = connection.execute(query)
    names = list(rows.keys())
    return [dict(zip(names, row, strict=True)) for row in rows]
