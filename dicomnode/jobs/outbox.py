"""The deliveries that wait for each destination.

Two waits keep a peer in trouble from being hammered. A delivery that failed waits by itself, so
one object that the peer chokes on holds up no other. The destination waits as a whole too: for
everything while it cannot be reached, and otherwise only for repeats.
"""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.commitments import awaiting
from dicomnode.jobs.database import upsert
from dicomnode.jobs.events import record_event
from dicomnode.jobs.priority import BULK, RETRY
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import DeliveryState, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import deliveries, destinations, now, results

LEASE = timedelta(seconds=5)
ANY_PRIORITY = 2**31 - 1


@dataclass(frozen=True)
class Parcel:
    """A claimed delivery."""

    delivery_id: int
    lease_owner: str
    destination: str
    attempts: int
    job_id: int | None
    study_id: int | None
    kind: str
    sop_class_uid: str
    sop_instance_uid: str
    transfer_syntax_uid: str
    file: str


@dataclass(frozen=True)
class Attempt:
    """How one try went: `state` is sent, rejected or still pending."""

    state: DeliveryState
    detail: str | None = None
    status: int | None = None
    unreachable: bool = False
    """The trouble is with the destination, whatever is sent to it."""


_waiting = deliveries.alias("waiting")
NEXT_DELIVERY = (
    select(_waiting.c.id)
    .where(
        _waiting.c.state == DeliveryState.PENDING,
        _waiting.c.destination == bindparam("to"),
        _waiting.c.priority < bindparam("before"),
        _waiting.c.next_attempt_at <= bindparam("moment"),
    )
    .order_by(_waiting.c.priority, _waiting.c.id)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_CLAIM = (
    deliveries.update()
    .where(deliveries.c.id == NEXT_DELIVERY.scalar_subquery())
    .returning(deliveries.c.id, deliveries.c.result_id, deliveries.c.attempts)
)
_RESULT = select(
    results.c.job_id,
    results.c.study_id,
    results.c.kind,
    results.c.sop_class_uid,
    results.c.sop_instance_uid,
    results.c.transfer_syntax_uid,
    results.c.file,
).where(results.c.id == bindparam("result"))
_UPDATE_HELD = deliveries.update().where(
    deliveries.c.id == bindparam("delivery"),
    deliveries.c.lease_owner == bindparam("holder"),
    deliveries.c.state == DeliveryState.PENDING,
)
_INSERT = deliveries.insert()
_DESTINATION = select(destinations).where(destinations.c.name == bindparam("to"))
_UPDATE_DESTINATION = destinations.update().where(destinations.c.name == bindparam("to"))


def register_destination(store: Store, name: str) -> None:
    """A start ends any wait, as the address may have been corrected; a pause stays."""
    with store.database.write() as connection:
        connection.execute(
            upsert(connection, destinations)
            .values(name=name)
            .on_conflict_do_update(index_elements=["name"], set_={"next_attempt_at": None})
        )


def add_delivery(connection: Connection, result_id: int, destination: str, priority: int) -> None:
    moment = now()
    row = {"result_id": result_id, "destination": destination, "priority": priority}
    row |= {"state": DeliveryState.PENDING, "created_at": moment, "next_attempt_at": moment}
    connection.execute(_INSERT, row)


def pending_counts(store: Store) -> dict[str, int]:
    query = (
        select(deliveries.c.destination, func.count())
        .where(deliveries.c.state == DeliveryState.PENDING)
        .group_by(deliveries.c.destination)
    )
    with store.database.read() as connection:
        return {name: count for name, count in connection.execute(query)}  # noqa: C416


def claim_delivery(store: Store, destination: str) -> Parcel | None:
    """The lease is the next attempt's time: if its holder dies, the delivery falls due again."""
    moment, owner = now(), secrets.token_hex(8)
    with store.database.write(synced=False) as connection:
        target = connection.execute(_DESTINATION, {"to": destination}).one()
        backing_off = target.next_attempt_at is not None and target.next_attempt_at > moment
        if target.paused or (backing_off and target.unreachable):
            return None
        wanted = {"to": destination, "moment": moment}
        wanted["before"] = RETRY if backing_off else ANY_PRIORITY
        lease = {"lease_owner": owner, "next_attempt_at": moment + LEASE}
        claimed = connection.execute(_CLAIM, wanted | lease).first()
        if claimed is None:
            return None
        result = connection.execute(_RESULT, {"result": claimed.result_id}).one()
    return Parcel(claimed.id, owner, destination, claimed.attempts, **result._asdict())


def renew_lease(store: Store, parcel: Parcel) -> None:
    with store.database.write(synced=False) as connection:
        _update_held(connection, parcel, next_attempt_at=now() + LEASE)


def record_attempt(
    store: Store,
    parcel: Parcel,
    attempt: Attempt,
    backoff: Backoff,
    commitment_wait: timedelta | None = None,
) -> JobState | None:
    """Returns the state that this leaves the parcel's job in, if it has one.

    With a `commitment_wait`, what is sent goes on to wait for storage commitment.
    """
    moment, attempts = now(), parcel.attempts + 1
    columns: dict[str, Any] = {
        "state": attempt.state,
        "attempts": attempts,
        "lease_owner": None,
        "last_status": attempt.status,
        "last_error": attempt.detail,
        "next_attempt_at": moment,
    }
    if attempt.state is DeliveryState.SENT:
        columns |= {"sent_at": moment, "last_error": None}
        columns |= {"commitment_uid": None, "commitment_asked_at": None, "committed_at": None}
        if commitment_wait:
            columns |= awaiting(attempts, commitment_wait)
    elif attempt.state is DeliveryState.PENDING and not attempt.unreachable:
        columns |= {"next_attempt_at": moment + backoff.delay(attempts)}
        columns |= {"priority": RETRY + attempts}
    with store.database.write(synced=False) as connection:
        _update_destination(connection, parcel.destination, attempt, backoff)
        if not _update_held(connection, parcel, **columns):
            return None  # cancelled meanwhile, or taken over
        record_event(
            connection,
            "deferred" if attempt.state is DeliveryState.PENDING else attempt.state,
            f"{parcel.kind} to {parcel.destination}"
            + (f": {attempt.detail}" if attempt.detail else ""),
            job_id=parcel.job_id,
            study_id=parcel.study_id,
            delivery_id=parcel.delivery_id,
        )
        return None if parcel.job_id is None else settle_job(connection, parcel.job_id)


def _update_held(connection: Connection, parcel: Parcel, **columns: Any) -> bool:
    held = {"delivery": parcel.delivery_id, "holder": parcel.lease_owner}
    return bool(connection.execute(_UPDATE_HELD, held | columns).rowcount)


def _update_destination(
    connection: Connection, name: str, attempt: Attempt, backoff: Backoff
) -> None:
    moment = now()
    columns: dict[str, Any] = {"unreachable": attempt.unreachable}
    if attempt.state is DeliveryState.SENT:
        columns["last_sent_at"] = moment
    else:
        columns |= {"last_error": attempt.detail, "last_error_at": moment}
    if attempt.state is DeliveryState.PENDING:
        failures = connection.execute(_DESTINATION, {"to": name}).one().failures + 1
        columns |= {"failures": failures, "next_attempt_at": moment + backoff.delay(failures)}
    else:
        columns |= {"failures": 0, "next_attempt_at": None}
    connection.execute(_UPDATE_DESTINATION, {"to": name, **columns})
    if attempt.unreachable:
        # What piles up in an outage is a backlog, and a live result will go before it.
        connection.execute(
            deliveries.update()
            .where(
                deliveries.c.state == DeliveryState.PENDING,
                deliveries.c.destination == name,
                deliveries.c.priority < BULK,
            )
            .values(priority=BULK)
        )
