"""[listener]: where images arrive, and from whom."""

from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Annotated, Self

from pydantic import Field, IPvAnyNetwork, PositiveFloat, PositiveInt, SecretStr, model_validator

from dicomnode.config.section import AETitle, Host, ListeningPort, Seconds, Section
from dicomnode.config.tls import ServerTls

SHORTEST_PASSWORD = 16


class AllowedCaller(Section):
    ae_title: AETitle
    address: IPvAnyNetwork
    """One address, or a network such as 10.1.2.0/24."""


class StowUser(Section):
    name: Annotated[str, Field(min_length=1, max_length=64)]
    """Rules see it as `calling_ae`."""
    password: SecretStr
    address: IPvAnyNetwork | None = None

    @model_validator(mode="after")
    def _need_a_usable_login(self) -> Self:
        if ":" in self.name or not self.name.isprintable():
            raise ValueError("a name can hold no colon or control character")
        if len(self.password.get_secret_value()) < SHORTEST_PASSWORD:
            raise ValueError(
                f"a password needs {SHORTEST_PASSWORD} characters or more:"
                " make one with `openssl rand -hex 16`"
            )
        return self


class StowSettings(Section):
    host: Host = "127.0.0.1"
    port: ListeningPort = 8104
    users: Annotated[tuple[StowUser, ...], Field(min_length=1)]
    tls: ServerTls | None = None
    max_request_mb: PositiveFloat = 2000

    @model_validator(mode="after")
    def _keep_passwords_secret(self) -> Self:
        if not self.tls and not is_loopback(self.host):
            raise ValueError(
                f"host {self.host} can be reached from other machines, so passwords need TLS:"
                " add a [listener.stow.tls] table with certificate and key"
            )
        if len({user.password for user in self.users}) < len(self.users):
            raise ValueError("two users have the same password; give each its own")
        return self


class ListenerSettings(Section):
    host: Host = "127.0.0.1"
    port: ListeningPort = 11112
    ae_title: AETitle = "DICOMNODE"
    allowed_callers: tuple[AllowedCaller, ...] = ()
    max_associations: PositiveInt = 100
    timeout_seconds: Seconds = 60
    tls: ServerTls | None = None
    stow: StowSettings | None = None

    @model_validator(mode="after")
    def _need_callers_beyond_loopback(self) -> Self:
        if not self.allowed_callers and not is_loopback(self.host):
            raise ValueError(
                f"host {self.host} can be reached from other machines, so say who may send:"
                " add a [[listener.allowed_callers]] table with ae_title and address for each"
            )
        return self

    def refusal(self, calling_ae: str, address: str) -> str | None:
        """Why this caller may not send; None if it may."""
        if not self.allowed_callers:
            return None
        networks = [c.address for c in self.allowed_callers if c.ae_title == calling_ae]
        if not networks:
            return "its AE title is not in listener.allowed_callers"
        if not any(is_within(address, network) for network in networks):
            return "listener.allowed_callers has another address for it"
        return None


def is_within(address: str, network: IPv4Network | IPv6Network) -> bool:
    try:
        peer = ip_address(address)
    except ValueError:
        return False
    if isinstance(peer, IPv6Address):
        peer = peer.ipv4_mapped or peer
    return peer in network


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
