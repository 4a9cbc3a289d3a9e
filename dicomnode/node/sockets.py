"""What the DIMSE and HTTP sides do alike with a socket."""

import select
import socket
import threading
import weakref
from contextlib import ExitStack, suppress

from dicomnode.errors import ConfigError
from dicomnode.node.logs import describe


def cannot_listen(section: str, host: str, port: int, error: Exception) -> ConfigError:
    return ConfigError(
        f"Cannot listen on {host}:{port}: {describe(error).partition(' (while')[0]}."
        f" Change {section}.host or {section}.port, or stop what is using them"
    )


class Bell:
    """Lets other threads end one thread's wait for a socket."""

    def __init__(self) -> None:
        ends = ExitStack()
        self._ear, self._tongue = map(ends.enter_context, socket.socketpair())
        self._tongue.setblocking(False)
        self._lock = threading.Lock()  # or a ring could reach whatever is given the number next
        self._ringing = False
        self._close = weakref.finalize(self, ends.close)

    def ring(self) -> None:
        if not self._ringing:  # a large object is hundreds of fragments, and one ring will do
            self._ringing = True
            with self._lock, suppress(OSError):
                self._tongue.send(b"!")

    def wait_for(self, connection: socket.socket, seconds: float) -> bool:
        """True if there is something to read."""
        readable = select.select([connection, self._ear], [], [], seconds)[0]
        if self._ear in readable:
            self._ear.recv(4096)
            self._ringing = False
        return connection in readable

    def close(self) -> None:
        with self._lock:
            self._close()


def cut(connection: socket.socket | None) -> None:
    """From any thread: whatever waits on the connection ends."""
    if connection:
        with suppress(OSError):
            # A TLS socket's own `shutdown` would let a send in progress go on in the clear.
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
