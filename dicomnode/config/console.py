"""[console]: the web console."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dicomnode.config.listener import is_loopback
from dicomnode.config.section import Host, ListeningPort, Section
from dicomnode.config.tls import ServerTls

USUAL_PORT = 8080


class ConsoleSettings(Section):
    host: Host = "127.0.0.1"
    port: ListeningPort | None = None
    """None takes the usual port or, as many programs like that one, any free port."""
    tls: ServerTls | None = None
    behind_proxy: bool = False
    """Something else keeps the plain connection private: a TLS proxy, or a container's network."""
    session_hours: Annotated[float, Field(gt=0, le=24 * 30)] = 12

    @model_validator(mode="after")
    def _need_tls_beyond_loopback(self) -> Self:
        if not (is_loopback(self.host) or self.tls or self.behind_proxy):
            raise ValueError(
                f"host {self.host} can be reached from other machines, and the secret and patient"
                " data would travel in the clear: add [console.tls] with certificate and key, or"
                " set behind_proxy = true if a TLS proxy or a container's network shields it"
            )
        return self
