"""[[destinations]]: where results go."""

from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from dicomnode.analysis.rules import Match
from dicomnode.config.section import AETitle, Host, Port, Seconds, Section
from dicomnode.config.tls import ClientTls
from dicomnode.dicom.kinds import ResultKind

DEFAULT_RESULTS = (ResultKind.SR, ResultKind.SEG, ResultKind.SOURCE_COPY, ResultKind.SUMMARY)
_DIMSE_KEYS = ("host", "port", "ae_title")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Destination(Section):
    """Reached by C-STORE at host, port and ae_title, or by STOW-RS at url."""

    name: Annotated[str, Field(min_length=1, max_length=64)]
    """Deliveries are stored under it, so they follow a change of address."""
    host: Host
    port: Port
    ae_title: AETitle | None
    url: str | None = None
    """The DICOMweb root, from which host and port are filled in."""
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    tls: ClientTls | None = None
    results: Annotated[tuple[ResultKind, ...], Field(min_length=1)] = DEFAULT_RESULTS
    match: Match | None = None
    unless: Match | None = None
    commitment: bool = False
    commitment_wait_seconds: Seconds = 600
    timeout_seconds: Seconds = 30
    max_backoff_seconds: Seconds = 30

    @property
    def address(self) -> str:
        """For people; it holds no secret."""
        return self.url or f"{self.ae_title} at {self.host}:{self.port}"

    @property
    def server_name(self) -> str:
        """What the server's certificate must name."""
        return (self.tls and self.tls.server_name) or self.host

    @model_validator(mode="before")
    @classmethod
    def _take_address_from_url(cls, values: Any) -> Any:
        if not isinstance(values, dict) or not isinstance(values.get("url"), str):
            return values
        url = values["url"].strip().rstrip("/").removesuffix("/studies")
        parts = urlsplit(url)
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or not _is_plain(url):
            raise ValueError("url should be like https://pacs.example.org/dicom-web")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("url can hold no login, ? or #: use username and password, or token")
        address = {
            "host": parts.hostname,
            "port": parts.port or _DEFAULT_PORTS[parts.scheme],
            "ae_title": None,
        }
        if any(values.get(key, address[key]) != address[key] for key in _DIMSE_KEYS):
            raise ValueError("give either url, or host, port and ae_title")
        if parts.scheme == "https":
            return values | address | {"url": url, "tls": values.get("tls") or {}}
        if values.get("tls") is not None:
            raise ValueError("with a tls table, url must start with https://")
        return values | address | {"url": url}

    @field_validator("token")
    @classmethod
    def _fit_for_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not _is_plain(token.get_secret_value()):
            raise ValueError("should be ASCII without spaces")
        return token

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if not self.url and self.ae_title is None:
            raise ValueError("ae_title is missing; add it")
        if self.url and self.commitment:
            raise ValueError("commitment is asked by DIMSE: use host, port and ae_title, not url")
        if not self.url and (self.username or self.password or self.token):
            raise ValueError("username, password and token are for a destination with url")
        if bool(self.username) != bool(self.password) or (self.username and self.token):
            raise ValueError("give either username and password, or token")
        if self.unless is not None and not self.unless.root:
            raise ValueError("unless is empty, which would hold back every image")
        return self


def _is_plain(text: str) -> bool:
    return bool(text) and all("!" <= character <= "~" for character in text)
