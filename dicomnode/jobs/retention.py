"""Purges the patient data of finished jobs, and in the end forgets their rows.

Each function works in small transactions and yields after each how many it took, so that
receiving goes on and a stop need not wait. Rows go first: a kill leaves only stray files.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    and_,
    case,
    exists,
    func,
    or_,
    select,
    tuple_,
)

from dicomnode.config.retention import RetentionSettings
from dicomnode.jobs.clock import now
from dicomnode.jobs.commitments import UNCOMMITTED
from dicomnode.jobs.events import record_event
from dicomnode.jobs.states import Channel, DeliveryState, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import (
    deliveries,
    events,
    instances,
    jobs,
    measurements,
    results,
    studies,
)

BATCH = 100
_FINISHED = (JobState.SKIPPED, JobState.FAILED, JobState.DONE)
_NO_PATIENT = dict.fromkeys(("patient_id", "patient_name", "accession_number", "file"))


def purge_jobs(store: Store, settings: RetentionSettings) -> Iterator[int]:
    of_its_instance = instances.c.id == jobs.c.instance_id
    uploaded = exists().where(of_its_instance, instances.c.channel == Channel.UPLOAD)
    spared = or_(
        _holds(results.c.job_id == jobs.c.id, settings, sendable=~uploaded.correlate(jobs)),
        # Its summary is yet to be made from it.
        exists().where(
            of_its_instance, studies.c.id == instances.c.study_id, studies.c.summary_wanted
        ),
    )
    for state in _FINISHED:
        due = and_(_expired(state, settings), ~spared)
        for ids in _batches(store, jobs, jobs.c.finished_at, due):
            with store.database.write() as connection:
                ids = _lock(connection, jobs, results.c.job_id, ids, due)
                files = [
                    *_purge_results(connection, results.c.job_id.in_(ids)),
                    *_purge_jobs(connection, ids),
                ]
            _remove(store, files)
            yield len(ids)


def purge_studies(store: Store, settings: RetentionSettings) -> Iterator[int]:
    """A study goes, with its summaries, after the last of its images."""
    due = and_(
        ~studies.c.summary_wanted,
        studies.c.purged_at.is_(None),
        or_(studies.c.summarised_at.is_(None), studies.c.summarised_at < _ago(settings.days)),
        ~exists().where(instances.c.study_id == studies.c.id, instances.c.purged_at.is_(None)),
        ~_holds(results.c.study_id == studies.c.id, settings),
    )
    for ids in _batches(store, studies, studies.c.last_received_at, due):
        with store.database.write() as connection:
            ids = _lock(connection, studies, results.c.study_id, ids, due)
            files = _purge_results(connection, results.c.study_id.in_(ids))
            purged = studies.update().values(patient_id=None, purged_at=now())
            connection.execute(purged.where(studies.c.id.in_(ids)))
        _remove(store, files)
        yield len(ids)


def forget_history(store: Store, settings: RetentionSettings) -> Iterator[int]:
    """Deletes what was purged long ago. What people did stays in `events`."""
    long_ago = _ago(settings.history_days)
    for state in _FINISHED:
        due = and_(jobs.c.state == state, jobs.c.purged_at < long_ago)
        for ids in _batches(store, jobs, jobs.c.purged_at, due):
            with store.database.write(synced=False) as connection:
                theirs = select(jobs.c.instance_id).where(jobs.c.id.in_(ids))
                images = connection.scalars(theirs).all()
                _forget(connection, jobs, "job_id", ids)
                unused = ~exists().where(jobs.c.instance_id == instances.c.id)
                connection.execute(instances.delete().where(instances.c.id.in_(images), unused))
            yield len(ids)
    due = and_(
        ~studies.c.summary_wanted,
        studies.c.purged_at < long_ago,
        ~exists().where(instances.c.study_id == studies.c.id),
    )
    for ids in _batches(store, studies, studies.c.purged_at, due):
        with store.database.write(synced=False) as connection:
            _forget(connection, studies, "study_id", ids)
        yield len(ids)


def count_overdue(store: Store, settings: RetentionSettings) -> int:
    """After a purge: the finished jobs that it had to spare."""
    expired = or_(*(_expired(state, settings) for state in _FINISHED))
    with store.database.read() as connection:
        return connection.scalars(select(func.count()).select_from(jobs).where(expired)).one()


def _ago(days: float) -> datetime:
    return now() - timedelta(days=days)


def _expired(state: JobState, settings: RetentionSettings) -> ColumnElement[bool]:
    days = min(settings.days, settings.skipped_days) if state is JobState.SKIPPED else settings.days
    return and_(jobs.c.state == state, jobs.c.purged_at.is_(None), jobs.c.finished_at < _ago(days))


def _holds(
    of_owner: ColumnElement[bool],
    settings: RetentionSettings,
    sendable: ColumnElement[bool] | None = None,
) -> ColumnElement[bool]:
    """Whether the job or study has a result of which the node's copy may be the only one."""
    delivery = exists().where(deliveries.c.result_id == results.c.id)
    owed = [deliveries.c.state == DeliveryState.PENDING, UNCOMMITTED]
    unsent = []
    if settings.keep_undelivered:
        owed.append(deliveries.c.state == DeliveryState.REJECTED)
        unsent.append(~delivery if sendable is None else and_(~delivery, sendable))
    # In a CASE, or SQLite would walk all deliveries in these states for every result.
    waiting = delivery.where(case((or_(*owed), True), else_=False))
    return exists().where(of_owner, or_(waiting, *unsent))


def _batches(
    store: Store, table: Table, moment: ColumnElement[Any], due: ColumnElement[bool]
) -> Iterator[Sequence[int]]:
    """Found without the write lock, and in one pass over the rows that must be spared."""
    first: Select[Any] = select(moment, table.c.id).where(due).order_by(moment, table.c.id)
    query = first
    while True:
        with store.database.read() as connection:
            rows = connection.execute(query.limit(BATCH)).all()
        if not rows:
            return
        yield [row.id for row in rows]
        query = first.where(moment >= rows[-1][0], tuple_(moment, table.c.id) > tuple(rows[-1]))


def _lock(
    connection: Connection,
    table: Table,
    owner: ColumnElement[Any],
    ids: Sequence[int],
    due: ColumnElement[bool],
) -> Sequence[int]:
    """Those still due once nobody can resend them. The order is that in which others lock."""
    made = select(results.c.id).where(owner.in_(ids))
    sent = select(deliveries.c.id).where(deliveries.c.result_id.in_(made))
    chosen = select(table.c.id).where(table.c.id.in_(ids))
    for rows in (made, sent, chosen):
        connection.execute(rows.order_by("id").with_for_update()).all()
    # As a column: as a condition it would tempt SQLite away from the primary key.
    return [id_ for id_, still in connection.execute(chosen.add_columns(due)) if still]


def _purge_results(connection: Connection, chosen: ColumnElement[bool]) -> Sequence[str | None]:
    files = connection.scalars(select(results.c.file).where(chosen)).all()
    connection.execute(results.update().where(chosen).values(file=None, purged_at=now()))
    return files


def _purge_jobs(connection: Connection, ids: Sequence[int]) -> Sequence[str | None]:
    """Without its key, the same image is analysed again if it is sent again."""
    connection.execute(measurements.delete().where(measurements.c.job_id.in_(ids)))
    purged = jobs.update().values(findings=None, analysis_key=None, purged_at=now())
    images = connection.scalars(purged.where(jobs.c.id.in_(ids)).returning(jobs.c.instance_id))
    theirs = instances.c.id.in_(set(images))
    for job_id in ids:
        record_event(connection, "purged", job_id=job_id)
    connection.execute(select(instances.c.id).where(theirs).with_for_update()).all()
    in_use = exists().where(jobs.c.instance_id == instances.c.id, jobs.c.purged_at.is_(None))
    files = connection.scalars(select(instances.c.file).where(theirs, ~in_use)).all()
    forgotten = instances.update().values(**_NO_PATIENT, purged_at=now())
    connection.execute(forgotten.where(theirs, ~in_use))
    return files


def _forget(connection: Connection, table: Table, reference: str, ids: Sequence[int]) -> None:
    made = results.c[reference].in_(ids)
    sent = deliveries.c.result_id.in_(select(results.c.id).where(made))
    connection.execute(deliveries.delete().where(sent))
    connection.execute(results.delete().where(made))
    connection.execute(
        events.delete().where(events.c[reference].in_(ids), events.c.actor.is_(None))
    )
    connection.execute(table.delete().where(table.c.id.in_(ids)))


def _remove(store: Store, files: Sequence[str | None]) -> None:
    for name in filter(None, files):
        store.spool.remove(name)
