"""Opens associations to a destination, and says why where it cannot."""

from collections.abc import Sequence
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from dicomnode.config.destination import Destination
from dicomnode.node.dimse import Entity, connection_error, doze_between_requests, tune_connection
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
        doze_between_requests(association)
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
