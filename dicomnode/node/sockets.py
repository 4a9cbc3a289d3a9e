"""What the DIMSE and HTTP sides do alike with a socket."""

import socket
from contextlib import suppress

from dicomnode.errors import ConfigError
from dicomnode.node.logs import describe


def cannot_listen(section: str, host: str, port: int, error: Exception) -> ConfigError:
    return ConfigError(
        f"Cannot listen on {host}:{port}: {describe(error).partition(' (while')[0]}."
        f" Change {section}.host or {section}.port, or stop what is using them"
    )


def cut(connection: socket.socket | None) -> None:
    """From any thread: whatever waits on the connection ends."""
    if connection:
        with suppress(OSError):
            # A TLS socket's own `shutdown` would let a send in progress go on in the clear.
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
