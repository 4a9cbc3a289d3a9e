"""The DIMSE door: C-ECHO, and C-STORE into the intake."""

import logging
import threading
import time
from itertools import count
from socketserver import BaseServer
from typing import Any

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.transport import ThreadedAssociationServer

from dicomnode.config import Config
from dicomnode.errors import ConfigError
from dicomnode.jobs.arrivals import Origin
from dicomnode.node.dimse import Entity, doze_when_quiet, tune_connection
from dicomnode.node.header import NO_UID
from dicomnode.node.intake import Intake, NoRoomError, RefusedError, refused
from dicomnode.node.logs import describe, log, printable
from dicomnode.node.negotiation import VERIFICATION, as_storage, supported_contexts
from dicomnode.node.reception import guard_next_fragment
from dicomnode.node.service import GRACE_SECONDS

SUCCESS = 0x0000
C_STORE_REQUEST = 0x0001
CALLER_NOT_RECOGNISED = (1, 1, 3)  # PS3.8 9.3.4: permanent, by the service user
PREAMBLE = bytes(128) + b"DICM"


class _Server(ThreadedAssociationServer):
    request_queue_size = 256
    daemon_threads = True


class Listener:
    def __init__(self, config: Config, intake: Intake) -> None:
        self._config = config
        self._settings = config.listener
        self._intake = intake
        self._server: Any = None

    @property
    def port(self) -> int:
        return int(self._server.server_address[1])

    def start(self) -> None:
        settings = self._settings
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
            raise ConfigError(
                f"Cannot listen on {settings.host}:{settings.port}: {describe(error)}."
                " Change listener.host or listener.port, or stop what is using them"
            ) from None
        serve = self._server.serve_forever
        threading.Thread(target=serve, args=(0.1,), name="listener", daemon=True).start()
        log("listening", f"Listening on {settings.host}:{self.port} as {settings.ae_title}")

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
        # pynetdicom would carry on after an error in here, so a check that fails must refuse.
        try:
            reason = self._settings.refusal(caller, address)
        except ValueError:
            reason = "its address cannot be read"
        if reason:
            log("caller_refused", f"Refused {caller} at {address}: {reason}", logging.WARNING)
            association.acse.send_reject(*CALLER_NOT_RECOGNISED)
            association.kill()
            return
        proposed = association.requestor.primitive.presentation_context_definition_list
        association.acceptor.supported_contexts = supported_contexts(proposed)
        association.bind(evt.EVT_C_STORE, self._on_store, [count(1)])

    def _on_pdu(self, event: Any) -> None:
        config = self._config
        guard_next_fragment(event.assoc, config.data_dir, config.storage.max_object_bytes)

    def _on_store(self, event: Any, positions: "count[int]") -> Dataset:
        association, answer = event.assoc, Dataset()
        origin = Origin(
            _caller(association), association.requestor.address, batch_position=next(positions)
        )
        try:
            with event.request.DataSet as incoming:
                if incoming.error:
                    raise refused(origin, NoRoomError(f"cannot store: {describe(incoming.error)}"))
                prefix = PREAMBLE + encode_file_meta(event.file_meta)
                self._intake.accept(incoming.file, origin, prefix=prefix)
        except RefusedError as error:
            answer.Status, answer.ErrorComment = error.status, str(error)[:64]
        except Exception as error:  # pynetdicom answers 0xC211, but tells only its own log
            message = f"Refused an object from {origin.sender}: {describe(error)}"
            log("object_refused", message, logging.ERROR)
            raise
        else:
            answer.Status = SUCCESS
        return answer


def _caller(association: Association) -> str:
    return printable(association.requestor.primitive.calling_ae_title, 16)  # type: ignore[union-attr]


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
