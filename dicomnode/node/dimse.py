"""pynetdicom as listener and senders need it: tolerant, prompt, and never blocked for ever."""

import logging
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from pynetdicom import AE, _config
from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from dicomnode import __version__
from dicomnode.node.logs import silence_libraries
from dicomnode.node.sockets import Bell, cut

MAX_PDU_BYTES = 1 << 20
LONGEST_PDU_READ = 8 * MAX_PDU_BYTES
"""Some senders overstep the size agreed, but none may claim gigabytes."""
READ_AHEAD_BYTES, WRITE_BEHIND_BYTES = 1 << 19, 1 << 18
P_DATA = 0x04
DOZE_SECONDS = 0.05
"""How late a timeout can be noticed. Work itself always wakes a thread at once."""


class PromptSocket(AssociationSocket):
    """Reads in large pieces and acknowledges at once, so that no peer waits on Nagle's rule."""

    bell: Bell | None = None
    _buffer = _unread = memoryview(bytearray())
    _unsent: tuple[bytes, ...] = ()

    @property
    def ready(self) -> bool:
        """Waits for the peer or for something to send, where pynetdicom looks every millisecond."""
        dul, connection = self.assoc.dul, self.socket
        if self._unread and connection:
            return True
        closing = dul.state_machine.current_state == "Sta13"
        if self.bell is None or closing or not dul.event_queue.empty():
            return super().ready
        if connection is None or (isinstance(connection, ssl.SSLSocket) and connection.pending()):
            return connection is not None or _pause()
        try:
            return self.bell.wait_for(connection, DOZE_SECONDS)
        except (OSError, ValueError):  # closed meanwhile
            return super().ready or _pause()

    def recv(self, nr_bytes: int) -> Any:
        """Shorter where the peer has closed. It is valid until the next call."""
        if nr_bytes > LONGEST_PDU_READ or self.socket is None:
            raise ConnectionError
        if len(self._unread) < nr_bytes:
            self._read_ahead(self.socket, nr_bytes)
        taken, self._unread = self._unread[:nr_bytes], self._unread[nr_bytes:]
        return taken

    def _read_ahead(self, connection: socket.socket, at_least: int) -> None:
        """Every system call lets go of the interpreter, which is dear to regain among many."""
        if len(self._buffer) < at_least:
            self._buffer = memoryview(bytearray(max(at_least, READ_AHEAD_BYTES)))
        filled = len(self._unread)
        self._buffer[:filled] = self._unread
        while filled < at_least:
            if hasattr(socket, "TCP_QUICKACK"):  # Linux only, and it does not stay set
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (count := connection.recv_into(self._buffer[filled:])):
                break
            filled += count
        self._unread = self._buffer[:filled]

    def send(self, bytestream: bytes) -> None:
        """Gathers a data set's fragments, of which a peer's small PDUs make hundreds."""
        self._unsent += (bytestream,)
        more_follows = bytestream[0] == P_DATA and bytestream[11] == 0  # PS3.8 E.2
        if not more_follows or sum(map(len, self._unsent)) >= WRITE_BEHIND_BYTES:
            gathered, self._unsent = b"".join(self._unsent), ()
            super().send(gathered)

    def cut(self) -> None:
        cut(self.socket)

    def _shutdown_socket(self) -> None:
        # pynetdicom leaves it open where the connection is already gone.
        self.cut()
        if connection := self.socket:
            connection.close()
        if self.bell:
            self.bell.close()


def _pause() -> bool:
    time.sleep(0.001)
    return False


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
    dul = event.assoc.dul
    transport = dul.socket
    transport.__class__ = PromptSocket  # a server offers no way to choose the class
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport.socket.settimeout(event.assoc.network_timeout)
    transport.bell, dul._run_loop_delay = Bell(), 0
    _after_each_put(dul.to_provider_queue, transport.bell.ring)


def doze_when_quiet(event: Any) -> None:
    """For a listener's EVT_CONN_OPEN: its thread waits for a request, a release or an abort."""
    dimse, others, news = event.assoc.dimse, event.assoc.dul.to_user_queue, threading.Event()
    take = dimse.get_msg
    for inbox in (dimse.msg_queue, others):
        _after_each_put(inbox, news.set)

    def get_msg(block: bool = False) -> Any:
        news.clear()
        if not block and dimse.msg_queue.empty() and others.empty():
            news.wait(DOZE_SECONDS)
        return take(block)

    dimse.get_msg = get_msg


def doze_between_requests(association: Any) -> None:
    """For a caller. pynetdicom's idle loop would wake every millisecond, and on a busy machine it
    can take an answer that a send is waiting for."""
    dimse, others, news = association.dimse, association.dul.to_user_queue, threading.Event()
    take, serve = dimse.get_msg, association._serve_request
    _after_each_put(others, news.set)

    def get_msg(block: bool = False) -> Any:
        if block:
            return take(block)
        news.clear()
        if others.empty():
            association._is_paused = True  # so that a send need not wait for the doze to end
            news.wait(DOZE_SECONDS)
            association._reactor_checkpoint.wait()
            association._is_paused = False
        return None, None

    def serve_report(*request: Any) -> None:
        serve(*request)
        association._is_paused = True  # it has just been cleared, and a send may be waiting for it

    dimse.get_msg, association._serve_request = get_msg, serve_report


def _after_each_put(inbox: Any, tell: Callable[[], None]) -> None:
    put = inbox.put

    def put_and_tell(item: object) -> None:
        put(item)
        tell()

    inbox.put = put_and_tell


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
