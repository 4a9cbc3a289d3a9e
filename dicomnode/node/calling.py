"""Opens associations to a destination, and says why where it cannot."""

from collections.abc import Sequence
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from dicomnode.config.destination import Destination
from dicomnode.node.dimse import Entity, connection_error, tune_connection
from dicomnode.node.tls import explain_failure
from dicomnode.node.transport import UnreachableError, tls_context


class Caller:
    """Holds one association at a time."""

    def __init__(self, destination: Destination, calling_ae: str) -> None:
        self._destination = destination
        self._entity = Entity(calling_ae, destination.timeout_seconds)
        self._tls = tls_context(destination)
        self._association: Association | None = None

    @property
    def established(self) -> Association | None:
        association = self._association
        return association if association and association.is_established else None

    def open(
        self, contexts: list[PresentationContext], handlers: Sequence[Any] = ()
    ) -> Association:
        """Where the peer refuses every context, what is returned is not established."""
        self.close()
        destination = self._destination
        try:
            association = self._association = self._entity.associate(
                destination.host,
                destination.port,
                contexts,
                destination.ae_title or "",
                tls_args=(self._tls, destination.server_name) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, tune_connection), *handlers],
            )
        except (OSError, UnicodeError) as error:
            why = f"cannot find {destination.host}: {explain_failure(error)}"
            raise UnreachableError(destination, why) from None
        _keep_answers_for_the_asker(association)
        if not association.is_established and not association.rejected_contexts:
            raise UnreachableError(destination, self._why_not(association))
        return association

    def close(self) -> None:
        association, self._association = self.established, None
        if association:
            association.release()

    def drop(self) -> None:
        """Ends the association without a word, where the peer no longer answers."""
        self.interrupt()
        self._association = None

    def interrupt(self) -> None:
        if self._entity.latest_socket:
            self._entity.latest_socket.cut()

    def _why_not(self, association: Association) -> str:
        if association.is_rejected:
            answer: Any = association.acceptor.primitive
            return f"association rejected: {answer.reason_str}"
        if error := connection_error(association):
            return f"no connection: {explain_failure(error)}"
        hint = "take our certificate" if self._tls else "expect TLS"
        return f"no answer to the association request; is it hung, or does it {hint}?"


def _keep_answers_for_the_asker(association: Any) -> None:
    """On a busy machine pynetdicom's idle loop can take an answer that a send is waiting for."""
    dimse = association.dimse
    take, serve = dimse.get_msg, association._serve_request
    dimse.get_msg = lambda block=False: take(block) if block else (None, None)

    def serve_report(*request: Any) -> None:
        serve(*request)
        association._is_paused = True  # it has just been cleared, and a send may be waiting for it

    association._serve_request = serve_report
