"""Holds a data set while it arrives. pynetdicom alone would keep any size in memory."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from pynetdicom.association import Association
from pynetdicom.dimse_messages import DIMSEMessage

from dicomnode.jobs.arrivals import Origin
from dicomnode.node.intake import NoRoomError, refused
from dicomnode.node.logs import describe

IN_MEMORY_BYTES = 6_000_000
LONGEST_COMMAND_BYTES = 1 << 16
MOST_UNANSWERED = 4


class Incoming(BytesIO):
    """Passes for pynetdicom's buffer, but spills to disk and stops keeping past the limit."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        super().__init__()
        self._folder = folder
        self._file: IO[bytes] = BytesIO()
        self._error: OSError | None = None
        self._room = limit_bytes

    def write(self, data: Any) -> int:
        if self._room >= 0 and not self._error:
            self._room -= len(data)
            try:
                if isinstance(self._file, BytesIO) and self._file.tell() > IN_MEMORY_BYTES:
                    held = self._file.getvalue()
                    self._file = TemporaryFile(dir=self._folder)  # noqa: SIM115
                    self._file.write(held)
                self._file.write(data)
            except OSError as error:
                self._error = error
        return len(data)

    def whole(self, origin: Origin) -> IO[bytes]:
        """All that was kept, from its start. Raises NoRoomError if a write has failed."""
        try:
            if self._error:
                raise self._error
            self._file.seek(0)  # which writes what is buffered
        except OSError as error:
            raise refused(origin, NoRoomError(f"cannot store: {describe(error)}")) from None
        return self._file

    def close(self) -> None:
        with suppress(OSError):  # a full disk again, for what nobody will read
            self._file.close()

    def __del__(self) -> None:
        self.close()


def guard_next_fragment(association: Association, folder: Path, limit_bytes: int) -> None:
    """Call it before each PDU is handled."""
    dimse = association.dimse
    if dimse.message is None:
        dimse.message = DIMSEMessage()
        dimse.message.data_set = Incoming(folder, limit_bytes)
    endless_command = dimse.message.encoded_command_set.tell() > LONGEST_COMMAND_BYTES
    if endless_command or dimse.msg_queue.qsize() > MOST_UNANSWERED:
        association.dul.socket.cut()  # type: ignore[union-attr]
