"""The node's two neighbours in the demo, on loopback: a sensor and a PACS."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom.filereader import read_file_meta_info
from pynetdicom import ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt

from dicomnode.errors import UnreadableError
from dicomnode.node.dimse import Entity, tune_connection

LOOPBACK = "127.0.0.1"
SENSOR_TITLE = "DEMO_SENSOR"
PACS_TITLE = "DEMO_PACS"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Pacs:
    port: int
    files: dict[str, bytes]
    """What it has received, by SOP Instance UID."""


@contextmanager
def stand_in_pacs() -> Iterator[Pacs]:
    files: dict[str, bytes] = {}

    def store(event: Any) -> int:
        files[str(event.request.AffectedSOPInstanceUID)] = event.encoded_dataset()
        return 0

    entity = Entity(PACS_TITLE, TIMEOUT_SECONDS)
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(str(context.abstract_syntax), ALL_TRANSFER_SYNTAXES)
    handlers: list[Any] = [(evt.EVT_CONN_OPEN, tune_connection), (evt.EVT_C_STORE, store)]
    server = entity.start_server((LOOPBACK, 0), block=False, evt_handlers=handlers)
    assert server is not None
    try:
        yield Pacs(server.server_address[1], files)
    finally:
        entity.shutdown()


def send_as_sensor(file: Path, port: int, called_title: str) -> None:
    """One C-STORE of the file as it is."""
    meta = read_file_meta_info(file)
    entity = Entity(SENSOR_TITLE, TIMEOUT_SECONDS)
    entity.add_requested_context(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID)
    association = entity.associate(
        LOOPBACK, port, ae_title=called_title, evt_handlers=[(evt.EVT_CONN_OPEN, tune_connection)]
    )
    if not association.is_established:
        raise UnreadableError("the node does not take its SOP class in this transfer syntax")
    try:
        status = association.send_c_store(file).get("Status")
    finally:
        association.release()
    if status is None:
        raise UnreadableError("the node did not answer the C-STORE")
    if status:
        raise UnreadableError(f"the node refused it with status 0x{status:04X}")
