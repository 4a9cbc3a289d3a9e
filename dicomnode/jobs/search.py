"""Finds jobs, newest first. A page starts from an id, so its cost does not grow with its number."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select, union

from dicomnode.analysis.terms import Pipeline
from dicomnode.jobs.queries import Record, records
from dicomnode.jobs.states import JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import LARGEST_ID, instances, jobs, results

MOST_SENDERS = 100
FEW = 10_000
DISORDER = timedelta(minutes=5)
"""How far the order of ids may stray from that of times, between listeners and their clocks."""

LISTED = (
    *jobs.c["id", "created_at", "finished_at", "state", "cause", "reason", "sender"],
    *jobs.c["view", "has_implant", "route_reason", "sop_instance_uid"],
    *instances.c["study_instance_uid", "study_id", "patient_id", "patient_name"],
    instances.c.accession_number,
)
_NEXT_SENDER = select(func.min(jobs.c.sender)).where(jobs.c.sender > bindparam("last"))


@dataclass(frozen=True)
class JobFilter:
    state: JobState | None = None
    pipeline: Pipeline | None = None
    sender: str | None = None
    since: date | None = None
    until: date | None = None
    """Both days are included, in this machine's time zone."""
    search: str | None = None
    """A whole patient ID, accession number or UID."""


def find_jobs(
    store: Store,
    wanted: JobFilter,
    *,
    limit: int,
    before: int | None = None,
    after: int | None = None,
) -> list[Record]:
    """The newest that match or, given `after`, those that follow that id most closely."""
    with store.database.read() as connection:
        days = _days(connection, wanted.since, wanted.until)
        if days is None:
            return []
        first, last, on_days = days
        first = max(first, (after or 0) + 1)
        last = min(last, before - 1) if before else last
        if first > last:
            return []
        conditions = [*_conditions(connection, wanted, jobs.c.id.between(first, last)), *on_days]
        if wanted.search:
            ids = _searched(wanted.search, conditions)
        else:
            ids = select(jobs.c.id).where(*conditions)
        key = ids.selected_columns.id
        page = connection.scalars(ids.order_by(key if after else key.desc()).limit(limit)).all()
        listed = select(*LISTED).join_from(jobs, instances).where(jobs.c.id.in_(page))
        return records(connection, listed.order_by(jobs.c.id.desc()))


def known_senders(store: Store) -> list[str]:
    """One step through the index for each, where DISTINCT would read all of it."""
    senders: list[str] = []
    with store.database.read() as connection:
        while len(senders) < MOST_SENDERS:
            sender = connection.scalar(_NEXT_SENDER, {"last": senders[-1] if senders else ""})
            if sender is None:
                break
            senders.append(sender)
    return senders


def _conditions(
    connection: Connection, wanted: JobFilter, in_range: ColumnElement[bool]
) -> list[ColumnElement[bool]]:
    conditions = [in_range]
    if wanted.sender:
        conditions.append(jobs.c.sender == wanted.sender)
    if wanted.pipeline is Pipeline.IMPLANT:
        conditions.append(jobs.c.has_implant == True)  # noqa: E712  IS TRUE would use no index.
    elif wanted.pipeline:
        conditions.append(jobs.c.view == wanted.pipeline)
    if wanted.state is None:
        return conditions
    state: ColumnElement[str] = jobs.c.state
    # SQLite would always start from the state's index, which for these may hold every job.
    if wanted.state in (JobState.DONE, JobState.SKIPPED) and len(conditions) > 1:
        beyond_few = select(jobs.c.id).where(*conditions).offset(FEW).limit(1)
        if connection.scalar(beyond_few) is None:
            state = state.concat("")
    return [*conditions, state == wanted.state]


def _searched(words: str, conditions: list[ColumnElement[bool]]) -> Select[Any]:
    spellings = sorted({words, words.upper(), words.lower()})
    of_instance = instances.c[
        "patient_id", "accession_number", "study_instance_uid", "series_instance_uid"
    ]
    hits = union(
        select(jobs.c.id).where(jobs.c.sop_instance_uid == words),
        select(results.c.job_id).where(results.c.sop_instance_uid == words),
        *(select(jobs.c.id).join(instances).where(c.in_(spellings)) for c in of_instance),
    )
    # EXISTS, as with a join SQLite might start from a filter that nearly every job passes.
    found = hits.subquery()
    matching = select(jobs.c.id).where(jobs.c.id == found.c.id, *conditions)
    return select(found.c.id).where(matching.exists())


def _days(
    connection: Connection, since: date | None, until: date | None
) -> tuple[int, int, list[ColumnElement[bool]]] | None:
    """The days as a range of ids, which every index can use; None if no job falls on them."""
    created, first, last, exact = jobs.c.created_at, 1, LARGEST_ID, []
    if since:
        inside = created >= _midnight(since)
        if (edge := connection.scalar(select(func.min(created)).where(inside))) is None:
            return None
        first, mixed_until = _ids_around(connection, edge)
        exact.append((jobs.c.id > mixed_until) | inside)
    if until:
        inside = created < _midnight(until + timedelta(days=1))
        if (edge := connection.scalar(select(func.max(created)).where(inside))) is None:
            return None
        mixed_from, last = _ids_around(connection, edge)
        exact.append((jobs.c.id < mixed_from) | inside)
    return first, last, exact


def _ids_around(connection: Connection, moment: datetime) -> tuple[int, int]:
    near = jobs.c.created_at.between(moment - DISORDER, moment + DISORDER)
    extremes = select(func.min(jobs.c.id), func.max(jobs.c.id)).where(near)
    least, most = connection.execute(extremes).one()
    return least, most


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()
