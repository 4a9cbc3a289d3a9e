"""Sends by C-STORE, on an association that stays open while there is more to send."""

from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread, uid
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from dicomnode.config.destination import Destination
from dicomnode.jobs.outbox import Attempt, Parcel
from dicomnode.jobs.states import DeliveryState
from dicomnode.node.dimse import Entity, connection_error, tune_connection
from dicomnode.node.logs import describe
from dicomnode.node.transport import attempt_from_status

UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
USUAL = (
    (uid.ComprehensiveSRStorage, uid.ExplicitVRLittleEndian),
    (uid.SegmentationStorage, uid.ExplicitVRLittleEndian),
    (uid.SegmentationStorage, uid.RLELossless),
)


class CStoreTransport:
    def __init__(self, destination: Destination, calling_ae: str) -> None:
        self._destination = destination
        self._entity = Entity(calling_ae, destination.timeout_seconds)
        self._association: Association | None = None
        # Any other class and syntax that comes up is proposed from then on.
        self._proposed: set[tuple[str, str]] = set(USUAL)

    def send(self, parcel: Parcel, file: Path) -> Attempt:
        wanted = (parcel.sop_class_uid, parcel.transfer_syntax_uid)
        association = self._association
        if wanted not in self._proposed or not (association and association.is_established):
            self.close()
            self._proposed.add(wanted)
            try:
                association = self._association = self._associate()
            except (OSError, UnicodeError) as error:
                return self._unreachable(f"cannot find {self._destination.host}: {describe(error)}")
            if not association.is_established and not association.rejected_contexts:
                return self._unreachable(_why_not(association))
        accepted = {
            context.transfer_syntax[0]
            for context in association.accepted_contexts
            if context.abstract_syntax == parcel.sop_class_uid
        }
        if parcel.transfer_syntax_uid in accepted:
            return self._store(association, file)
        if accepted.intersection(UNCOMPRESSED):
            return self._store(association, _uncompressed(file))
        self.close()  # so that a retry asks afresh
        name = uid.UID(parcel.sop_class_uid).name
        return Attempt(DeliveryState.REJECTED, f"{name} is refused, even uncompressed")

    def close(self) -> None:
        association, self._association = self._association, None
        if association and association.is_established:
            association.release()

    def interrupt(self) -> None:
        if self._entity.latest_socket:
            self._entity.latest_socket.cut()

    def _associate(self) -> Association:
        destination = self._destination
        association = self._entity.associate(
            destination.host,
            destination.port,
            self._contexts(),
            destination.ae_title,
            evt_handlers=[(evt.EVT_CONN_OPEN, tune_connection)],
        )
        _keep_answers_for_the_asker(association)
        return association

    def _contexts(self) -> list[PresentationContext]:
        classes = sorted({sop_class for sop_class, _ in self._proposed})
        exact = [build_context(*pair) for pair in sorted(self._proposed)]
        return exact + [build_context(sop_class, list(UNCOMPRESSED)) for sop_class in classes]

    def _store(self, association: Association, content: Path | Dataset) -> Attempt:
        try:
            answer = association.send_c_store(content)
        except RuntimeError:  # the peer has just ended the association
            answer = Dataset()
        if "Status" in answer:
            return attempt_from_status(answer.Status)
        self.interrupt()
        self._association = None
        return Attempt(DeliveryState.PENDING, "no answer: the peer aborted or timed out")

    def _unreachable(self, why: str) -> Attempt:
        where = f"{self._destination.host}:{self._destination.port}"
        return Attempt(DeliveryState.PENDING, f"{why} ({where})", unreachable=True)


def _why_not(association: Association) -> str:
    if association.is_rejected:
        answer: Any = association.acceptor.primitive
        return f"association rejected: {answer.reason_str}"
    if cause := connection_error(association):
        return f"no connection: {cause}"
    return "no answer to the association request"


def _uncompressed(file: Path) -> Dataset:
    dataset = dcmread(file)
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        dataset.decompress(generate_instance_uid=False)
    if dataset.file_meta.TransferSyntaxUID not in UNCOMPRESSED:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _keep_answers_for_the_asker(association: Association) -> None:
    """On a busy machine pynetdicom's idle loop can take an answer that a send is waiting for."""
    dimse: Any = association.dimse
    take = dimse.get_msg
    dimse.get_msg = lambda block=False: take(block) if block else (None, None)
