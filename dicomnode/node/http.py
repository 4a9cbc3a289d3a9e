"""Runs an ASGI app as a service, for the console and STOW-RS alike."""

import logging
import socket
import threading
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from dicomnode.config.tls import ServerTls
from dicomnode.node.logs import describe, log
from dicomnode.node.service import GRACE_SECONDS
from dicomnode.node.sockets import cannot_listen
from dicomnode.node.tls import server_context

MOST_CONNECTIONS = 200
"""Past it a request is answered with 503."""
IDLE_SECONDS = 10.0


class HttpService:
    """`section` is the config table that holds host, port and tls, such as "console"."""

    def __init__(
        self, section: str, app: Any, host: str, port: int, tls: ServerTls | None = None
    ) -> None:
        self._section, self._app, self._tls = section, app, tls
        self.host = host
        self.port = port
        """After `start`, the port bound."""
        self._server: uvicorn.Server | None = None
        self._thread: threading.Thread | None = None

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}"

    def start(self) -> None:
        _LIBRARY_LOG.propagate = False
        _LIBRARY_LOG.addHandler(_ERRORS_ONLY)
        config = uvicorn.Config(
            self._app,
            http=_Impatient,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # a query may name a patient
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=round(GRACE_SECONDS),
        )
        config.load()
        if self._tls:
            config.ssl = server_context(self._tls, f"{self._section}.tls")
        listening = self._bind()
        self.port = listening.getsockname()[1]
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listening],), name=self._section, daemon=True
        )
        self._thread.start()

    def request_stop(self) -> None:
        if self._server:
            self._server.should_exit = True

    def join(self) -> None:
        if self._thread:
            self._thread.join(3 * GRACE_SECONDS)

    def _bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listening = socket.create_server((self.host, self.port), family=family, backlog=256)
        except (OSError, UnicodeError) as error:
            raise cannot_listen(self._section, self.host, self.port, error) from None
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        return listening


class _Impatient(H11Protocol):
    """uvicorn would wait for ever for a request's head, and silent callers would fill it up."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch(idle_after=self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def _watch(self, idle_after: object) -> None:
        """Closes a connection that has had no request in hand since the last look."""
        cycle = self.cycle
        idle = cycle is None or cycle.response_complete
        if idle and cycle is idle_after:
            self.transport.close()
        self._next_look = self.loop.call_later(IDLE_SECONDS, self._watch, cycle if idle else self)


class _ErrorsOnly(logging.Handler):
    """uvicorn would log a traceback, whose message may quote a header."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(error := record.exc_info[1], Exception):
            log("error", f"An HTTP request failed: {describe(error)}", logging.ERROR)


_LIBRARY_LOG = logging.getLogger("uvicorn")
_ERRORS_ONLY = _ErrorsOnly()
