"""Empties one destination's outbox. Each has its own thread, so none holds up another."""

import logging
import time
from datetime import timedelta

from dicomnode.config.destination import Destination
from dicomnode.jobs import commitments, outbox
from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.outbox import Attempt, Parcel
from dicomnode.jobs.states import DeliveryState, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.wakeups import Topic
from dicomnode.node.logs import describe, log
from dicomnode.node.service import LeasingLoop
from dicomnode.node.transport import Transport

KEEP_OPEN_SECONDS = 2.0
"""Long enough to span a series, and short, as some peers serve one association at a time."""


class Sender(LeasingLoop):
    def __init__(self, store: Store, destination: Destination, transport: Transport) -> None:
        super().__init__(f"sender to {destination.name}")
        self._store = store
        self._destination = destination.name
        self._transport = transport
        self._backoff = Backoff(destination.max_backoff_seconds)
        wait = timedelta(seconds=destination.commitment_wait_seconds)
        self._commitment_wait = wait if destination.commitment else None
        self._last_used = 0.0
        store.wakeups.subscribe(Topic.DELIVERIES, self.bell)

    def start(self) -> None:
        outbox.register_destination(self._store, self._destination)
        if self._commitment_wait is None:
            commitments.stop_waiting(self._store, self._destination)
        super().start()

    def step(self) -> bool:
        parcel = outbox.claim_delivery(self._store, self._destination)
        if parcel is None:
            if time.monotonic() - self._last_used > KEEP_OPEN_SECONDS:
                self._transport.close()
            return False
        with self.renewing(lambda: outbox.renew_lease(self._store, parcel)):
            attempt = self._send(parcel)
        self._last_used = time.monotonic()
        waits = (self._backoff, self._commitment_wait)
        _log(parcel, attempt, outbox.record_attempt(self._store, parcel, attempt, *waits))
        self._store.spool.release(parcel.file)
        return True

    def interrupt(self) -> None:
        self._transport.interrupt()

    def finish(self) -> None:
        self._transport.close()

    def _send(self, parcel: Parcel) -> Attempt:
        file = self._store.spool.path(parcel.file)
        try:
            return self._transport.send(parcel, file)
        except Exception as error:  # noqa: BLE001  It stays in the outbox, and the admin sees why.
            return Attempt(DeliveryState.PENDING, f"cannot send {parcel.file}: {describe(error)}")


def _log(parcel: Parcel, attempt: Attempt, job_state: JobState | None) -> None:
    owner = f"Job {parcel.job_id}" if parcel.job_id else f"Study {parcel.study_id}"
    what = f"{owner}: {parcel.kind} to {parcel.destination}"
    fields = {"job": parcel.job_id, "destination": parcel.destination}
    if attempt.state is DeliveryState.PENDING:
        log("delivery_deferred", f"{what} waits: {attempt.detail}", logging.WARNING, **fields)
    elif attempt.state is DeliveryState.REJECTED:
        log("delivery_rejected", f"{what} rejected: {attempt.detail}", logging.ERROR, **fields)
    else:
        remark = f" with {attempt.detail}" if attempt.detail else ""
        log("delivery_sent", f"{what} sent{remark}", logging.INFO, **fields)
    if job_state in (JobState.DONE, JobState.FAILED):
        log(f"job_{job_state}", f"{owner} {job_state}", job=parcel.job_id)
