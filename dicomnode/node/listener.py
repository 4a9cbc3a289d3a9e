"""The DIMSE door: C-ECHO, C-STORE into the intake, and storage commitment reports."""

import logging
import socket
import ssl
import threading
import time
from io import BytesIO
from itertools import count
from socketserver import BaseServer
from typing import Any

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.transport import ThreadedAssociationServer

from dicomnode.config import Config
from dicomnode.dicom.elements import file_head
from dicomnode.jobs.arrivals import Origin
from dicomnode.jobs.store import Store
from dicomnode.node.committer import take_report
from dicomnode.node.dimse import Entity, doze_when_quiet, tune_connection
from dicomnode.node.header import NO_UID
from dicomnode.node.intake import Intake, RefusedError
from dicomnode.node.logs import describe, log, printable
from dicomnode.node.negotiation import VERIFICATION, as_storage, report_context, supported_contexts
from dicomnode.node.reception import guard_next_fragment
from dicomnode.node.service import GRACE_SECONDS
from dicomnode.node.sockets import cannot_listen
from dicomnode.node.tls import explain_failure, server_context

SUCCESS = 0x0000
C_STORE_REQUEST = 0x0001
CALLER_NOT_RECOGNISED = (1, 1, 3)  # PS3.8 9.3.4: permanent, by the service user
LONGEST_HANDSHAKE_SECONDS = 10.0
LONGEST_REPORT_BYTES = 1 << 20


class _Server(ThreadedAssociationServer):
    request_queue_size = 256
    daemon_threads = True
    tls: ssl.SSLContext | None = None

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        """pynetdicom would shake hands in its accept loop, where one silent caller stops all."""
        if self.tls:
            request.settimeout(min(LONGEST_HANDSHAKE_SECONDS, self.ae.network_timeout or 1e9))
            try:
                if not request.recv(1, socket.MSG_PEEK):  # a health check that only connects
                    request.close()
                    return
                request = self.tls.wrap_socket(request, server_side=True)
            except OSError as error:
                message = f"Refused a caller at {client_address[0]}: {explain_failure(error)}"
                log("caller_refused", message, logging.WARNING)
                request.close()
                return
        super().process_request_thread(request, client_address)

    def service_actions(self) -> None:
        """pynetdicom would stop every thread for a full garbage collection every few seconds."""


class Listener:
    def __init__(self, config: Config, intake: Intake, reports_to: Store | None = None) -> None:
        asks = any(destination.commitment for destination in config.destinations)
        self._reports_to = reports_to if asks else None
        self._config = config
        self._settings = config.listener
        self._intake = intake
        self._server: Any = None

    @property
    def port(self) -> int:
        return int(self._server.server_address[1])

    def start(self) -> None:
        settings = self._settings
        tls = server_context(settings.tls, "listener.tls") if settings.tls else None
        entity = Entity(settings.ae_title, settings.timeout_seconds)
        entity.maximum_associations = settings.max_associations
        entity.add_supported_context(VERIFICATION)
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, tune_connection),
            (evt.EVT_CONN_OPEN, doze_when_quiet),
            (evt.EVT_CONN_CLOSE, _on_close),
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_SOP_COMMON, lambda event: as_storage(event.assoc.acceptor.supported_contexts)),
            (evt.EVT_REJECTED, _on_too_many),
            (evt.EVT_PDU_RECV, self._on_pdu),
            (evt.EVT_DIMSE_RECV, _fill_in_uids),
        ]
        try:
            self._server = entity.make_server(
                (settings.host, settings.port), evt_handlers=handlers, server_class=_Server
            )
        except (OSError, UnicodeError) as error:
            raise cannot_listen("listener", settings.host, settings.port, error) from None
        self._server.tls = tls
        serve = self._server.serve_forever
        threading.Thread(target=serve, args=(0.1,), name="listener", daemon=True).start()
        title = settings.ae_title + (", with TLS" if tls else "")
        log("listening", f"Listening on {settings.host}:{self.port} as {title}")

    def request_stop(self) -> None:
        if self._server:
            BaseServer.shutdown(self._server)  # its own is only for `AE.start_server`
            self._server.server_close()

    def join(self) -> None:
        associations = self._server.active_associations if self._server else []
        deadline = time.monotonic() + GRACE_SECONDS
        for association in associations:
            association.join(max(0.0, deadline - time.monotonic()))
            association.dul.socket.cut()
        for association in associations:
            association.join(GRACE_SECONDS)

    def _on_request(self, event: Any) -> None:
        association = event.assoc
        caller, address = _caller(association), association.requestor.address
        if reason := self._settings.refusal(caller, address):
            log("caller_refused", f"Refused {caller} at {address}: {reason}", logging.WARNING)
            association.acse.send_reject(*CALLER_NOT_RECOGNISED)
            association.kill()
            return
        proposed = association.requestor.primitive.presentation_context_definition_list
        contexts = supported_contexts(proposed)
        if self._reports_to:
            contexts.append(report_context())
            association.bind(evt.EVT_N_EVENT_REPORT, _on_report, [self._reports_to])
        association.acceptor.supported_contexts = contexts
        association.bind(evt.EVT_C_STORE, self._on_store, [count(1)])

    def _on_pdu(self, event: Any) -> None:
        config = self._config
        guard_next_fragment(event.assoc, config.data_dir, config.storage.max_object_bytes)

    def _on_store(self, event: Any, positions: "count[int]") -> Dataset | int:
        association, request = event.assoc, event.request
        origin = Origin(
            _caller(association), association.requestor.address, batch_position=next(positions)
        )
        try:
            with request.DataSet as incoming:
                prefix = file_head(
                    request.AffectedSOPClassUID,
                    request.AffectedSOPInstanceUID,
                    event.context.transfer_syntax,
                )
                self._intake.accept(incoming.whole(origin), origin, prefix=prefix)
        except RefusedError as error:
            answer = Dataset()
            answer.Status, answer.ErrorComment = error.status, str(error)[:64]
            return answer
        except Exception as error:  # pynetdicom answers 0xC211, but tells only its own log
            message = f"Refused an object from {origin.sender}: {describe(error)}"
            log("object_refused", message, logging.ERROR)
            raise
        return SUCCESS


def _caller(association: Association) -> str:
    return printable(association.requestor.primitive.calling_ae_title, 16)  # type: ignore[union-attr]


def _on_report(event: Any, store: Store) -> tuple[int, None]:
    with event.request.EventInformation as incoming:
        content = incoming.whole(Origin(_caller(event.assoc))).read(LONGEST_REPORT_BYTES)
    event.request.EventInformation = BytesIO(content)
    return take_report(event, store)


def _fill_in_uids(event: Any) -> None:
    """pynetdicom never answers a request that lacks one."""
    message, command = event.message, event.message.command_set
    if command.CommandField == C_STORE_REQUEST:
        if not command.get("AffectedSOPInstanceUID"):
            command.AffectedSOPInstanceUID = NO_UID
        if not command.get("AffectedSOPClassUID"):
            contexts = {c.context_id: c for c in event.assoc.accepted_contexts}
            command.AffectedSOPClassUID = contexts[message.context_id].abstract_syntax


def _on_too_many(event: Any) -> None:
    message = f"Refused {_caller(event.assoc)} for now: listener.max_associations are open"
    log("caller_refused", message, logging.WARNING)


def _on_close(event: Any) -> None:
    association = event.assoc
    if association.requestor.primitive is None:
        # A health check that only connects would hold a place until the timeout.
        association.dul.to_user_queue.put(None)
    if message := association.dimse.message:
        message.data_set.close()
