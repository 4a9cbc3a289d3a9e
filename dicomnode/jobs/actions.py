"""What an admin can do; the command line and the console share it. Each act records its actor."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from dicomnode.analysis.terms import View
from dicomnode.config.destination import Destination
from dicomnode.jobs.clock import now
from dicomnode.jobs.database import upsert
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.events import record_event
from dicomnode.jobs.outbox import add_delivery
from dicomnode.jobs.priority import ASKED_FOR
from dicomnode.jobs.queries import NotFoundError, job_row, row_of
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import DeliveryState, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import deliveries, destinations, instances, jobs, results
from dicomnode.jobs.wakeups import Topic

IMPLANT_LENGTHS_MM = (4, 25)
"""Fixtures are made in these; anything else is a slip, which would scale every number."""
UNDELIVERED = (DeliveryState.PENDING, DeliveryState.REJECTED)
GIVEN_UP_AT_ONCE = 50

_DELIVERY = select(deliveries, *results.c["kind", "job_id", "study_id", "file"]).join_from(
    deliveries, results
)


def retry_job(store: Store, job_id: int, *, actor: str) -> JobState:
    """Sends what is undelivered now or, if there are no results, analyses the image again."""
    with store.database.write() as connection:
        job = job_row(connection, job_id)
        if job.state in (JobState.QUEUED, JobState.ANALYSING, JobState.DONE):
            raise JobError(f"Job {job_id} is {job.state}, so there is nothing to retry")
        if job.purged_at or (job.analysed_at is None and job.file is None):
            raise JobError(f"Job {job_id} cannot be retried: its image is not kept. Send it again")
        record_event(connection, "retried", job_id=job_id, actor=actor)
        if job.analysed_at is None:
            state = _queue_again(connection, job_id)
        else:
            _send_now(connection, _of_job(job_id), deliveries.c.state.in_(UNDELIVERED))
            state = _settle(connection, job_id)
    store.wakeups.notify(Topic.JOBS if state is JobState.QUEUED else Topic.DELIVERIES)
    return state


def resend_job(
    store: Store, job_id: int, configured: Sequence[Destination], to: str | None, *, actor: str
) -> list[str]:
    """Sends its results again: where they went before, or `to` one destination. Returns where."""
    targets = [target for target in configured if to in (None, target.name)]
    if not configured:
        raise JobError("There is no destination in the config to send to")
    if to and not targets:
        raise _no_destination(to, [target.name for target in configured])
    with store.database.write() as connection:
        job_row(connection, job_id)
        stored = select(results.c.id, results.c.kind).where(
            results.c.job_id == job_id, results.c.file.is_not(None)
        )
        kept = dict(connection.execute(stored.order_by(results.c.id).with_for_update()).all())
        if not kept:
            raise JobError(f"Job {job_id} has no stored results to send")
        chosen = (
            deliveries.c.result_id.in_(kept),
            deliveries.c.destination.in_([target.name for target in targets]),
        )
        earlier = connection.execute(select(deliveries).where(*chosen)).all()
        names = {delivery.destination for delivery in earlier}
        if to:
            addressed = {delivery.result_id for delivery in earlier}
            for result_id, kind in kept.items():
                if kind in targets[0].results and result_id not in addressed:
                    add_delivery(connection, result_id, to, ASKED_FOR)
                    names.add(to)
        if not names:
            raise JobError(
                f"{to} takes none of the kinds that job {job_id} made"
                if to
                else f"Job {job_id} has not been sent to any of the destinations: name one"
            )
        _send_now(connection, *chosen)
        detail = f"to {', '.join(sorted(names))}"
        record_event(connection, "resent", detail, job_id=job_id, actor=actor)
        _settle(connection, job_id)
    store.wakeups.notify(Topic.DELIVERIES)
    return sorted(names)


def reanalyse_job(
    store: Store, job_id: int, view: View | None, implant_length_mm: float | None, *, actor: str
) -> int:
    """Queues a new job for the same image, and returns its id."""
    least, most = IMPLANT_LENGTHS_MM
    if implant_length_mm is not None and not least <= implant_length_mm <= most:
        raise JobError(f"An implant is {least} to {most} mm long, not {implant_length_mm:g}")
    wishes = f"as {view}" if view else "routed as usual"
    if implant_length_mm:
        wishes += f", scaled by an implant of {implant_length_mm:g} mm"
    with store.database.write() as connection:
        job = job_row(connection, job_id)
        file = select(instances.c.file).where(instances.c.id == job.instance_id)
        if connection.scalar(file.with_for_update()) is None:
            raise JobError(f"The image of job {job_id} is not kept. Send it again")
        new = jobs.insert().values(
            instance_id=job.instance_id,
            sop_instance_uid=job.sop_instance_uid,
            sender=job.sender,
            state=JobState.QUEUED,
            priority=ASKED_FOR,
            requested_view=view,
            implant_length_mm=implant_length_mm,
            created_at=now(),
        )
        new_id: int = connection.execute(new.returning(jobs.c.id)).scalar_one()
        record_event(connection, "reanalysed", f"in job {new_id}", job_id=job_id, actor=actor)
        detail = f"the image of job {job_id}, {wishes}"
        record_event(connection, "requested", detail, job_id=new_id, actor=actor)
    store.wakeups.notify(Topic.JOBS)
    return new_id


def cancel_delivery(store: Store, delivery_id: int, *, actor: str) -> Row[Any]:
    """Gives up on a waiting or rejected one, and returns it as it was."""
    with store.database.write() as connection:
        delivery = row_of(connection, _DELIVERY, deliveries, "delivery", delivery_id)
        if not _cancel(connection, delivery, actor):
            raise JobError(f"Delivery {delivery_id} is {delivery.state}: nothing waits")
    return delivery


def retry_delivery(store: Store, delivery_id: int, *, actor: str) -> Row[Any]:
    """Sends one result whatever became of it; a study's summary has no job to retry."""
    with store.database.write() as connection:
        delivery = row_of(connection, _DELIVERY, deliveries, "delivery", delivery_id)
        if delivery.file is None:
            raise JobError(f"The result of delivery {delivery_id} is no longer kept")
        _send_now(connection, deliveries.c.id == delivery_id)
        _note_and_settle(connection, "resent", delivery, actor)
    store.wakeups.notify(Topic.DELIVERIES)
    return delivery


def cancel_waiting(store: Store, name: str, *, actor: str) -> int:
    """Gives up on all that waits for a destination, in steps that leave room for receiving."""
    waiting = _DELIVERY.where(
        deliveries.c.state == DeliveryState.PENDING, deliveries.c.destination == name
    )
    count = 0
    while True:
        with store.database.write() as connection:
            if not count:
                _check_known(connection, name, ())
            batch = connection.execute(waiting.limit(GIVEN_UP_AT_ONCE)).all()
            count += sum(_cancel(connection, delivery, actor) for delivery in batch)
        if not batch:
            return count


def pause_destination(
    store: Store, name: str, configured: Sequence[Destination], *, paused: bool, actor: str
) -> None:
    """While it is paused its results wait. Resuming ends any backoff too."""
    columns = {"paused": paused, "next_attempt_at": None}
    with store.database.write() as connection:
        _check_known(connection, name, configured)
        connection.execute(
            upsert(connection, destinations)
            .values(name=name, **columns)
            .on_conflict_do_update(index_elements=["name"], set_=columns)
        )
        record_event(connection, "paused" if paused else "resumed", name, actor=actor)
    store.wakeups.notify(Topic.DELIVERIES)


def _check_known(connection: Connection, name: str, configured: Sequence[Destination]) -> None:
    names = {*connection.scalars(select(destinations.c.name)), *(d.name for d in configured)}
    if name not in names:
        raise _no_destination(name, sorted(names))


def _no_destination(name: str, names: Sequence[str]) -> NotFoundError:
    known = f"there is {', '.join(names)}" if names else "there is none"
    return NotFoundError(f"No destination is named {name!r}; {known}")


def _of_job(job_id: int) -> ColumnElement[bool]:
    return deliveries.c.result_id.in_(select(results.c.id).where(results.c.job_id == job_id))


def _queue_again(connection: Connection, job_id: int) -> JobState:
    connection.execute(
        jobs.update()
        .where(jobs.c.id == job_id, jobs.c.state.in_([JobState.FAILED, JobState.SKIPPED]))
        .values(state=JobState.QUEUED, priority=ASKED_FOR, attempts=0, failures=0)
        .values(cause=None, reason=None, duplicate_of=None, finished_at=None)
    )
    return JobState.QUEUED


def _send_now(connection: Connection, *chosen: ColumnElement[bool]) -> None:
    # Destination, delivery, job: the order in which a sender locks them.
    connection.execute(
        destinations.update()
        .where(destinations.c.name.in_(select(deliveries.c.destination).where(*chosen)))
        .values(next_attempt_at=None)
    )
    ended = deliveries.c.state != DeliveryState.PENDING
    connection.execute(
        deliveries.update()
        .where(*chosen, ended)
        .values(state=DeliveryState.PENDING, lease_owner=None, created_at=now(), sent_at=None)
        .values(commitment_uid=None, commitment_asked_at=None, committed_at=None)
    )
    connection.execute(
        deliveries.update()
        .where(*chosen, deliveries.c.lease_owner.is_(None))
        .values(priority=ASKED_FOR, next_attempt_at=now(), last_error=None)
    )


def _settle(connection: Connection, job_id: int) -> JobState:
    """The priority marks the job as one that an admin had a hand in."""
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(priority=ASKED_FOR))
    return settle_job(connection, job_id)


def _cancel(connection: Connection, delivery: Row[Any], actor: str) -> bool:
    changed = connection.execute(
        deliveries.update()
        .where(deliveries.c.id == delivery.id, deliveries.c.state.in_(UNDELIVERED))
        .values(state=DeliveryState.CANCELLED, lease_owner=None)
    ).rowcount
    if changed:
        _note_and_settle(connection, DeliveryState.CANCELLED, delivery, actor)
    return bool(changed)


def _note_and_settle(connection: Connection, kind: str, delivery: Row[Any], actor: str) -> None:
    record_event(
        connection,
        kind,
        f"{delivery.kind} to {delivery.destination}",
        job_id=delivery.job_id,
        study_id=delivery.study_id,
        delivery_id=delivery.id,
        actor=actor,
    )
    if delivery.job_id:
        _settle(connection, delivery.job_id)
