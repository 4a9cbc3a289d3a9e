"""[listener]: where images arrive, and from whom."""

from ipaddress import IPv6Address, ip_address
from typing import Self

from pydantic import IPvAnyNetwork, PositiveInt, model_validator

from dicomnode.config.section import AETitle, Host, ListeningPort, Seconds, Section


class AllowedCaller(Section):
    ae_title: AETitle
    address: IPvAnyNetwork
    """One address, or a network such as 10.1.2.0/24."""


class ListenerSettings(Section):
    host: Host = "127.0.0.1"
    port: ListeningPort = 11112
    ae_title: AETitle = "DICOMNODE"
    allowed_callers: tuple[AllowedCaller, ...] = ()
    max_associations: PositiveInt = 100
    timeout_seconds: Seconds = 60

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
        peer = ip_address(address)
        if isinstance(peer, IPv6Address):
            peer = peer.ipv4_mapped or peer
        networks = [c.address for c in self.allowed_callers if c.ae_title == calling_ae]
        if not networks:
            return "its AE title is not in listener.allowed_callers"
        if not any(peer in network for network in networks):
            return "listener.allowed_callers has another address for it"
        return None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
