"""Reads jobs for people."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from dicomnode.jobs.errors import JobError
from dicomnode.jobs.states import JobState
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
)

Record = dict[str, Any]
PAGE = 1000

_SUMMARY = select(
    *jobs.c["id", "sop_instance_uid", "state", "reason", "cause", "sender", "view", "has_implant"],
    *jobs.c["route_reason", "created_at", "finished_at"],
)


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
            page = _records(
                connection, query.where(jobs.c.id > after).order_by(jobs.c.id).limit(PAGE)
            )
        yield from page
        if len(page) < PAGE:
            return
        after = page[-1]["id"]


def job_row(connection: Connection, job_id: int) -> Row[Any]:
    """The job's columns, with those of its instance that it does not repeat."""
    of_instance = [column for column in instances.c if column.name not in jobs.c]
    query = select(jobs, *of_instance).join(instances).where(jobs.c.id == job_id)
    row = connection.execute(query).first() if 0 < job_id <= LARGEST_ID else None
    if row is None:
        raise JobError(f"There is no job {job_id}")
    return row


def job_details(store: Store, job_id: int) -> Record:
    with store.database.read() as connection:
        details = job_row(connection, job_id)._asdict()
        for table in (results, measurements, events):
            query = select(table).where(table.c.job_id == job_id).order_by(table.c.id)
            details[table.name] = _records(connection, query)
        details["deliveries"] = _records(
            connection,
            select(results.c.kind, deliveries)
            .join(deliveries)
            .where(results.c.job_id == job_id)
            .order_by(deliveries.c.id),
        )
    return details


def destination_states(store: Store) -> list[Record]:
    with store.database.read() as connection:
        return _records(connection, select(destinations).order_by(destinations.c.name))


def _records(connection: Connection, query: Select[Any]) -> list[Record]:
    return [row._asdict() for row in connection.execute(query)]
