"""Sent results that the PACS has yet to vouch for (storage commitment, PS3.4 annex J).

While a sent delivery waits, `commitment_uid` is empty or names its batch, and `next_attempt_at`
says when to ask. Each request adds a number to the batch's UID, so a report that comes after the
question was repeated still counts.
"""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, and_, func, select

from dicomnode.jobs.events import record_event
from dicomnode.jobs.priority import RETRY
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import DeliveryState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import deliveries, destinations, events, now, results
from dicomnode.jobs.wakeups import Topic

NOT_ASKED = ""
LARGEST_BATCH = 200
MOST_FAILURES = 3
NOT_COMMITTED = "not_committed"
ASK_AGAIN = (0x0131, 0x0213)
"""Failure reasons that are about the request: a duplicate transaction, and no resources."""

UNCOMMITTED = and_(
    deliveries.c.state == DeliveryState.SENT, deliveries.c.commitment_uid.is_not(None)
)
"""Such a delivery may have to be sent again, so its result must be kept."""

_OUTSTANDING = and_(
    deliveries.c.commitment_uid >= NOT_ASKED, deliveries.c.state + "" == DeliveryState.SENT
)
"""The same, put so that the database looks by `commitment_uid`, not through all that was sent."""
_WAITING = (
    select(deliveries.c.id, deliveries.c.destination, deliveries.c.commitment_asked_at)
    .add_columns(results.c.sop_class_uid, results.c.sop_instance_uid, results.c.kind)
    .add_columns(results.c.job_id, results.c.study_id)
    .join(results, results.c.id == deliveries.c.result_id)
    .where(_OUTSTANDING)
    .order_by(deliveries.c.id)
    .with_for_update(of=deliveries)
)


@dataclass(frozen=True)
class Request:
    batch_uid: str
    transaction_uid: str
    objects: tuple[tuple[str, str], ...]
    """SOP class and SOP instance."""
    repeated: bool


def awaiting(attempts: int, longest_wait: timedelta) -> dict[str, Any]:
    """The columns of a delivery just sent. A PACS slow to file it gets longer after a resend."""
    wait = min(timedelta(seconds=30 ** min(attempts - 1, 4)), longest_wait)
    return {"commitment_uid": NOT_ASKED, "next_attempt_at": now() + wait}


def claim_request(store: Store, destination: str, wait: timedelta) -> Request | None:
    """What is in it falls due again after `wait`, unless a report has come."""
    due = (deliveries.c.destination == destination, deliveries.c.next_attempt_at <= now())
    paused = select(destinations.c.name).where(destinations.c.paused)
    first = (
        select(deliveries.c.commitment_uid)
        .where(_OUTSTANDING, *due, deliveries.c.destination.not_in(paused))
        .order_by(deliveries.c.next_attempt_at)
        .limit(1)
    )
    with store.database.read() as connection:
        if (batch := connection.scalar(first)) is None:
            return None
    with store.database.write(synced=False) as connection:
        query = _WAITING.where(*due, deliveries.c.commitment_uid == batch).limit(LARGEST_BATCH)
        if not (rows := connection.execute(query).all()):
            return None
        batch = batch or f"2.25.{secrets.randbits(128)}"  # unguessable: it proves a report's origin
        connection.execute(
            deliveries.update()
            .where(deliveries.c.id.in_([row.id for row in rows]))
            .values(commitment_uid=batch, next_attempt_at=now() + wait)
        )
    objects = tuple(dict.fromkeys((row.sop_class_uid, row.sop_instance_uid) for row in rows))
    repeated = any(row.commitment_asked_at for row in rows)
    return Request(batch, f"{batch}.{time.time_ns() // 10**6}", objects, repeated)


def record_asked(store: Store, request: Request) -> None:
    _update_batch(store, request, commitment_asked_at=now(), last_error=None)


def record_not_asked(store: Store, request: Request, why: str) -> None:
    _update_batch(store, request, next_attempt_at=now(), last_error=f"commitment: {why}")


def stop_waiting(store: Store, destination: str) -> None:
    """For a destination whose `commitment` is off: what it has been sent may be purged."""
    with store.database.write() as connection:
        connection.execute(
            deliveries.update()
            .where(_OUTSTANDING, deliveries.c.destination == destination)
            .values(commitment_uid=None, last_error=None)
        )


def record_report(
    store: Store, transaction_uid: str, reasons: Mapping[str, int | None]
) -> list[tuple[DeliveryState, str]]:
    """`reasons` has None for each instance committed. Returns each new state, and it in words."""
    batch = transaction_uid.rpartition(".")[0]
    if batch == NOT_ASKED:
        return []
    with store.database.write() as connection:
        rows = connection.execute(_WAITING.where(deliveries.c.commitment_uid == batch)).all()
        named = [row for row in rows if row.sop_instance_uid in reasons]
        outcomes = [
            _settle(connection, row, reason)
            for row in named
            if (reason := reasons[row.sop_instance_uid]) not in ASK_AGAIN
        ]
        for job_id in sorted({row.job_id for row in named if row.job_id}):
            settle_job(connection, job_id)
    store.wakeups.notify(Topic.DELIVERIES)
    return outcomes


def _settle(connection: Connection, row: Row[Any], reason: int | None) -> tuple[DeliveryState, str]:
    detail = f"{row.kind} to {row.destination}"
    columns: dict[str, Any]
    if reason is None:
        event, state = str(DeliveryState.COMMITTED), DeliveryState.COMMITTED
        columns = {"committed_at": now(), "last_error": None}
    else:
        event, failures = NOT_COMMITTED, _failures(connection, row) + 1
        state = DeliveryState.PENDING if failures < MOST_FAILURES else DeliveryState.REJECTED
        error = f"storage commitment failed with reason 0x{reason:04X} (time {failures})"
        columns = {"last_error": error, "last_status": reason, "priority": RETRY}
        columns |= {"next_attempt_at": now(), "commitment_asked_at": None}
        detail += f": {error}"
    this = deliveries.update().where(deliveries.c.id == row.id)
    connection.execute(this.values(state=state, commitment_uid=None, **columns))
    owner = {"job_id": row.job_id, "study_id": row.study_id, "delivery_id": row.id}
    record_event(connection, event, detail, **owner)
    return state, (f"Job {row.job_id}" if row.job_id else f"Study {row.study_id}") + f": {detail}"


def _failures(connection: Connection, row: Row[Any]) -> int:
    owned = events.c.job_id == row.job_id if row.job_id else events.c.study_id == row.study_id
    earlier = (owned, events.c.delivery_id == row.id, events.c.kind == NOT_COMMITTED)
    return connection.execute(select(func.count()).where(*earlier)).scalar_one()


def _update_batch(store: Store, request: Request, **columns: Any) -> None:
    with store.database.write(synced=False) as connection:
        waiting = (_OUTSTANDING, deliveries.c.commitment_uid == request.batch_uid)
        connection.execute(deliveries.update().where(*waiting).values(**columns))
