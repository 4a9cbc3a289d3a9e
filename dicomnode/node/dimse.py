"""pynetdicom as listener and senders need it: tolerant, prompt, and never blocked for ever."""

import logging
import queue
import select
import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from pynetdicom import AE, _config
from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from dicomnode import __version__
from dicomnode.node.logs import silence_libraries
from dicomnode.node.sockets import cut

MAX_PDU_BYTES = 1 << 20
LONGEST_PDU_READ = 8 * MAX_PDU_BYTES
"""Some senders overstep the size agreed, but none may claim gigabytes."""
QUIET_SECONDS = 1.0
DOZE_SECONDS = 0.05


class PromptSocket(AssociationSocket):
    """Reads in large pieces and acknowledges at once, so that no peer waits on Nagle's rule."""

    last_read = float("inf")

    @property
    def patience(self) -> float:
        """How long to wait for a caller. pynetdicom looks 2,000 times a second, even in silence."""
        quiet = self.assoc.is_acceptor and time.monotonic() - self.last_read > QUIET_SECONDS
        return DOZE_SECONDS if quiet else 0.0

    @property
    def ready(self) -> bool:
        if super().ready:
            return True
        if self.patience and self.socket:
            with suppress(OSError, ValueError):  # closed meanwhile, as the next look will find
                select.select([self.socket], [], [], DOZE_SECONDS)
        return False

    def recv(self, nr_bytes: int) -> bytearray:
        if nr_bytes > LONGEST_PDU_READ or self.socket is None:
            raise ConnectionError
        buffer, filled = bytearray(nr_bytes), 0
        with memoryview(buffer) as view:
            while filled < nr_bytes:
                if hasattr(socket, "TCP_QUICKACK"):  # Linux only, and it does not stay set
                    self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                if not (count := self.socket.recv_into(view[filled:])):
                    return buffer[:filled]
                filled += count
        self.last_read = time.monotonic()
        return buffer

    def cut(self) -> None:
        cut(self.socket)

    def _shutdown_socket(self) -> None:
        # pynetdicom leaves it open where the connection is already gone.
        self.cut()
        if connection := self.socket:
            connection.close()


class Entity(AE):
    latest_socket: PromptSocket | None = None
    """Of the association last requested, even while it is still being opened."""

    def __init__(self, ae_title: str, timeout_seconds: float) -> None:
        _configure_library()
        super().__init__(ae_title)
        self.implementation_version_name = f"DICOMNODE_{__version__}"[:16]
        self.maximum_pdu_size = MAX_PDU_BYTES
        self.acse_timeout = self.dimse_timeout = timeout_seconds
        self.network_timeout = self.connection_timeout = timeout_seconds

    def _create_socket(self, assoc: Association, address: Any, tls_args: Any) -> PromptSocket:
        self.latest_socket = PromptSocket(assoc, address=address)
        self.latest_socket.tls_args = tls_args
        return self.latest_socket


def tune_connection(event: Any) -> None:
    """For EVT_CONN_OPEN, on either side."""
    transport = event.assoc.dul.socket
    transport.__class__ = PromptSocket  # a server offers no way to choose the class
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport.socket.settimeout(event.assoc.network_timeout)


def doze_when_quiet(event: Any) -> None:
    """For a listener's EVT_CONN_OPEN: a caller that keeps its association open costs little."""
    dimse, transport = event.assoc.dimse, event.assoc.dul.socket
    take = dimse.get_msg

    def get_msg(block: bool = False) -> Any:
        if block or not transport.patience:
            return take(block)
        with suppress(queue.Empty):
            return dimse.msg_queue.get(timeout=DOZE_SECONDS)
        return None, None

    dimse.get_msg = get_msg


def connection_error(association: Association) -> OSError | None:
    """Why its connection failed, which pynetdicom tells only its log."""
    return _CONNECTION_ERRORS.by_thread.get(association.dul)


class _ConnectionErrors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.by_thread: WeakKeyDictionary[threading.Thread, OSError] = WeakKeyDictionary()

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exception()
        connecting = str(record.msg).startswith("TCP Initialisation Error")
        # TLS 1.3 tells a client only at its first read that its certificate was refused.
        if isinstance(error, OSError) and (connecting or isinstance(error, ssl.SSLError)):
            error.__context__ = None  # a traceback would keep the thread, and so this entry, alive
            self.by_thread[threading.current_thread()] = error.with_traceback(None)


_CONNECTION_ERRORS = _ConnectionErrors()


def _configure_library() -> None:
    """pynetdicom has these for the whole process only."""
    silence_libraries()
    logging.getLogger("pynetdicom").addHandler(_CONNECTION_ERRORS)
    _config.LOG_HANDLER_LEVEL = "none"
    _config.STORE_SEND_CHUNKED_DATASET = True  # a file goes as it is, without being parsed
    # An overlong UID or a title padded with NULs deserves an answer, not an abort.
    _config.VALIDATORS["UI"] = lambda _: (True, "")
    _config.VALIDATORS["AE"] = lambda title: (len(title) <= 16, "over 16 characters")
    _config.CODECS = ("ascii", "latin-1")
