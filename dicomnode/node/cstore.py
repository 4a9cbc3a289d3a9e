"""Sends by C-STORE, on an association that stays open while there is more to send."""

from collections.abc import Iterable
from pathlib import Path

from pydicom import Dataset, uid
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from dicomnode.config.destination import Destination
from dicomnode.jobs.outbox import Attempt, Parcel
from dicomnode.jobs.states import DeliveryState
from dicomnode.node.calling import Caller
from dicomnode.node.transport import (
    UNCOMPRESSED,
    UnreachableError,
    attempt_from_status,
    uncompressed,
)

USUAL = (
    (uid.ComprehensiveSRStorage, uid.ExplicitVRLittleEndian),
    (uid.SegmentationStorage, uid.ExplicitVRLittleEndian),
    (uid.SegmentationStorage, uid.RLELossless),
)


class CStoreTransport:
    def __init__(self, destination: Destination, calling_ae: str) -> None:
        self._caller = Caller(destination, calling_ae)
        # Any other class and syntax that comes up is proposed from then on.
        self._proposed: set[tuple[str, str]] = set(USUAL)

    def send(self, parcel: Parcel, file: Path) -> Attempt:
        wanted = (parcel.sop_class_uid, parcel.transfer_syntax_uid)
        association = self._caller.established
        if association is None or wanted not in self._proposed:
            self._proposed.add(wanted)
            try:
                association = self._caller.open(_contexts(self._proposed))
            except UnreachableError as error:
                return error.attempt
        accepted = {
            context.transfer_syntax[0]
            for context in association.accepted_contexts
            if context.abstract_syntax == parcel.sop_class_uid
        }
        if parcel.transfer_syntax_uid in accepted:
            return self._store(association, file)
        if accepted.intersection(UNCOMPRESSED):
            return self._store(association, uncompressed(file))
        self.close()  # so that a retry asks afresh
        name = uid.UID(parcel.sop_class_uid).name
        return Attempt(DeliveryState.REJECTED, f"{name} is refused, even uncompressed")

    def close(self) -> None:
        self._caller.close()

    def interrupt(self) -> None:
        self._caller.interrupt()

    def _store(self, association: Association, content: Path | Dataset) -> Attempt:
        try:
            answer = association.send_c_store(content)
        except RuntimeError:  # the peer has just ended the association
            answer = Dataset()
        if "Status" in answer:
            return attempt_from_status(answer.Status)
        self._caller.drop()
        return Attempt(DeliveryState.PENDING, "no answer: the peer aborted or timed out")


def _contexts(proposed: Iterable[tuple[str, str]]) -> list[PresentationContext]:
    pairs = sorted(proposed)
    classes = sorted({sop_class for sop_class, _ in pairs})
    exact = [build_context(*pair) for pair in pairs]
    return exact + [build_context(sop_class, list(UNCOMPRESSED)) for sop_class in classes]
