"""Asks a destination to commit to what it was sent, and takes its reports (PS3.4 J.3)."""

import logging
import time
from datetime import timedelta
from typing import Any

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.presentation import build_context

from dicomnode.config.destination import Destination
from dicomnode.jobs import commitments
from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.commitments import Request
from dicomnode.jobs.states import DeliveryState
from dicomnode.jobs.store import Store
from dicomnode.node.calling import Caller
from dicomnode.node.logs import log
from dicomnode.node.negotiation import COMMITMENT
from dicomnode.node.sender import KEEP_OPEN_SECONDS
from dicomnode.node.service import Loop
from dicomnode.node.transport import UNCOMPRESSED, UnreachableError

WELL_KNOWN_INSTANCE = "1.2.840.10008.1.20.1.1"
REQUEST_COMMITMENT = 1
PROCESSING_FAILURE = 0x0110


class Committer(Loop):
    """It has its own association, so a PACS that ponders holds up no result."""

    def __init__(self, store: Store, destination: Destination, calling_ae: str) -> None:
        super().__init__(f"commitment of {destination.name}")
        self._store, self._destination = store, destination
        self._caller = Caller(destination, calling_ae)
        self._backoff = Backoff(destination.max_backoff_seconds)
        self._failures = 0
        self._last_asked = 0.0

    def step(self) -> bool:
        store, name = self._store, self._destination.name
        wait = timedelta(seconds=self._destination.commitment_wait_seconds)
        if (request := commitments.claim_request(store, name, wait)) is None:
            if time.monotonic() - self._last_asked > KEEP_OPEN_SECONDS:  # a report may come on it
                self._caller.close()
            return False
        if request.repeated and not self._failures:
            message = f"{name} has not reported on {len(request.objects)} results: asking again"
            log("commitment_overdue", message, logging.WARNING, destination=name)
        if why := self._ask(request):
            commitments.record_not_asked(store, request, why)
            message = f"Cannot ask {name} for storage commitment: {why}"
            log("commitment_deferred", message, logging.WARNING, destination=name)
            self._caller.close()
            self._failures += 1
            self.stopping.wait(self._backoff.delay(self._failures).total_seconds())
        else:
            commitments.record_asked(store, request)
            self._failures, self._last_asked = 0, time.monotonic()
        return True

    def interrupt(self) -> None:
        self._caller.interrupt()

    def finish(self) -> None:
        self._caller.close()

    def _ask(self, request: Request) -> str | None:
        """Returns why the request was not taken."""
        try:
            association = self._caller.established or self._caller.open(
                [build_context(COMMITMENT, list(UNCOMPRESSED))],
                [(evt.EVT_N_EVENT_REPORT, take_report, [self._store])],
            )
            if not association.accepted_contexts:
                return "it does not offer that service"
            answer, _ = association.send_n_action(
                _question(request), REQUEST_COMMITMENT, COMMITMENT, WELL_KNOWN_INSTANCE
            )
        except UnreachableError as error:
            return str(error)
        except RuntimeError:  # the peer has just ended the association
            answer = Dataset()
        if "Status" not in answer:
            self._caller.drop()
            return "no answer: the peer aborted or timed out"
        return f"status 0x{answer.Status:04X}" if answer.Status else None


def take_report(event: Any, store: Store) -> tuple[int, None]:
    """For EVT_N_EVENT_REPORT. If this raises, the PACS hears of a failure, and we ask again."""
    report = event.event_information
    reasons: dict[str, int | None] = {
        str(item.get("ReferencedSOPInstanceUID")): None
        for item in report.get("ReferencedSOPSequence", [])
    }
    for item in report.get("FailedSOPSequence", []):
        reason = item.get("FailureReason") or PROCESSING_FAILURE
        reasons[str(item.get("ReferencedSOPInstanceUID"))] = reason
    for state, what in commitments.record_report(store, str(report.TransactionUID), reasons):
        if state is DeliveryState.COMMITTED:
            log("delivery_committed", f"{what} committed")
        elif state is DeliveryState.PENDING:
            log("commitment_failed", f"{what}; sending it again", logging.WARNING)
        else:
            log("delivery_rejected", f"{what}; rejected", logging.ERROR)
    return 0x0000, None


def _question(request: Request) -> Dataset:
    question = Dataset()
    question.TransactionUID = request.transaction_uid
    question.ReferencedSOPSequence = []
    for sop_class, sop_instance in request.objects:
        item = Dataset()
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class, sop_instance
        question.ReferencedSOPSequence.append(item)
    return question
