"""The `tls` table of whatever listens, and of a destination."""

from typing import Self

from pydantic import model_validator

from dicomnode.config.section import ConfigPath, Host, Section


class ServerTls(Section):
    certificate: ConfigPath
    key: ConfigPath | None = None
    """None where the certificate's file holds it."""
    client_ca: ConfigPath | None = None
    """With it, every caller must show a certificate that it vouches for."""


class ClientTls(Section):
    ca: ConfigPath | None = None
    """None trusts the system's authorities."""
    certificate: ConfigPath | None = None
    key: ConfigPath | None = None
    server_name: Host | None = None
    """The name in the server's certificate, if that is not its host."""

    @model_validator(mode="after")
    def _need_certificate_with_key(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate: add certificate")
        return self
