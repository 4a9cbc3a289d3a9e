"""What carries a result to a destination."""

import ssl
from pathlib import Path
from typing import Protocol

from pydicom import Dataset, dcmread, uid

from dicomnode.config.destination import Destination
from dicomnode.errors import DicomnodeError
from dicomnode.jobs.outbox import Attempt, Parcel
from dicomnode.jobs.states import DeliveryState
from dicomnode.node.tls import client_context

UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


class Transport(Protocol):
    def send(self, parcel: Parcel, file: Path) -> Attempt:
        """Trouble with the peer is an attempt's outcome, never an exception."""

    def close(self) -> None:
        """Lets go of the connection, if any; `send` may be called again."""

    def interrupt(self) -> None:
        """From another thread: makes a `send` or `close` in progress end."""


class UnreachableError(DicomnodeError):
    """The trouble is with the destination, whatever is sent to it."""

    def __init__(self, destination: Destination, why: str) -> None:
        super().__init__(f"{why} ({destination.host}:{destination.port})")
        self.why = why
        self.attempt = Attempt(DeliveryState.PENDING, str(self), unreachable=True)


def tls_context(destination: Destination) -> ssl.SSLContext | None:
    tls = destination.tls
    return client_context(tls, f'destination "{destination.name}": tls') if tls else None


def uncompressed(file: Path) -> Dataset:
    dataset = dcmread(file)
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        dataset.decompress(generate_instance_uid=False)
    if dataset.file_meta.TransferSyntaxUID not in UNCOMPRESSED:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def attempt_from_status(status: int) -> Attempt:
    """By PS3.4 B.2.3 and PS3.7 annex C. A peer's comment is not kept: it may name the patient."""
    detail = f"status 0x{status:04X}"
    if status == 0x0000:
        return Attempt(DeliveryState.SENT, status=status)
    if status >> 12 == 0xB or status in (0x0001, 0x0107, 0x0116):
        return Attempt(DeliveryState.SENT, f"warning {detail}", status)
    if status == 0x0111:
        return Attempt(DeliveryState.SENT, f"{detail}, it has the object already", status)
    if status >> 8 == 0xA7 or status == 0x0213:
        return Attempt(DeliveryState.PENDING, f"{detail}, out of resources", status)
    if status == 0x0110:
        return Attempt(DeliveryState.PENDING, f"{detail}, processing failure", status)
    if status >> 8 == 0xA9:
        detail += ", the data set does not match the SOP class"
    elif status >> 12 == 0xC:
        detail += ", it cannot understand the object"
    elif status == 0x0122:
        detail += ", the SOP class is not supported"
    return Attempt(DeliveryState.REJECTED, detail, status)
