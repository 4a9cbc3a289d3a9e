"""Finds jobs, newest first. A page starts from an id, so its cost does not grow with its number."""

from collections.abc import Sequence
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
        first, last, strays = days
        first = max(first, (after or 0) + 1)
        last = min(last, before - 1) if before else last
        if first > last:
            return []
        conditions = _conditions(connection, wanted, jobs.c.id.between(first, last))
        if strays:
            conditions.append(jobs.c.id.not_in(strays))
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
    # SQLite would always start from the state's index, which for these may hold every job.
    if wanted.state in (JobState.DONE, JobState.SKIPPED) and len(conditions) > 1:
        others = select(jobs.c.id).where(*conditions).correlate(None)
        if connection.scalar(others.offset(FEW).limit(1)) is None:
            return [jobs.c.id.in_(others), jobs.c.state.concat("") == wanted.state]
    return [*conditions, jobs.c.state == wanted.state]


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
) -> tuple[int, int, list[int]] | None:
    """The days as ids, which every index holds: the first, the last, and strays between them."""
    created, first, last = jobs.c.created_at, 1, LARGEST_ID
    strays: list[int] = []
    if since:
        edge = connection.scalar(select(func.min(created)).where(created >= _midnight(since)))
        if edge is None:
            return None
        first = min(_ids(connection, created >= edge, created < edge + DISORDER), default=1)
        earlier = _ids(connection, created >= edge - DISORDER, created < edge)
        strays += [number for number in earlier if number > first]
    if until:
        end = _midnight(until + timedelta(days=1))
        if (edge := connection.scalar(select(func.max(created)).where(created < end))) is None:
            return None
        last = max(_ids(connection, created > edge - DISORDER, created <= edge), default=0)
        later = _ids(connection, created > edge, created < edge + DISORDER)
        strays += [number for number in later if number < last]
    return first, last, strays


def _ids(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[int]:
    return connection.scalars(select(jobs.c.id).where(*conditions)).all()


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()
