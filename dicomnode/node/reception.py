"""Holds a data set while it arrives. pynetdicom alone would keep any size in memory."""

from collections import deque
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

_SPARE_BUFFERS: deque[BytesIO] = deque(maxlen=16)
"""Fresh memory for every image would cost a fifth of the time that receiving it takes."""


class Incoming(BytesIO):
    """Passes for pynetdicom's buffer, but spills to disk and stops keeping past the limit."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        super().__init__()
        self._folder = folder
        self._file: IO[bytes] = BytesIO()
        self._error: OSError | None = None
        self._limit, self._size = limit_bytes, 0
        self._is_whole = False

    def write(self, data: Any) -> int:
        if self._size <= self._limit and not self._error:
            if not self._size:
                self._file = _spare_buffer()
            self._size += len(data)
            try:
                if isinstance(self._file, BytesIO) and self._file.tell() > IN_MEMORY_BYTES:
                    held = self._file.getvalue()[: self._file.tell()]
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
            # That cuts off an earlier, longer object, and writes what is buffered.
            self._file.truncate(self._size)
            self._file.seek(0)
        except OSError as error:
            raise refused(origin, NoRoomError(f"cannot store: {describe(error)}")) from None
        self._is_whole = True
        return self._file

    def close(self) -> None:
        file, self._file = self._file, BytesIO()
        # Only a buffer that is whole is sure to get no more writes.
        if isinstance(file, BytesIO) and self._is_whole:
            _SPARE_BUFFERS.append(file)
        else:
            with suppress(OSError):  # a full disk again, for what nobody will read
                file.close()
        self._is_whole = False

    def __del__(self) -> None:
        self.close()


def _spare_buffer() -> BytesIO:
    try:
        buffer = _SPARE_BUFFERS.pop()
    except IndexError:
        return BytesIO()
    buffer.seek(0)
    return buffer


def guard_next_fragment(association: Association, folder: Path, limit_bytes: int) -> None:
    """Call it before each PDU is handled."""
    dimse = association.dimse
    if dimse.message is None:
        dimse.message = DIMSEMessage()
        dimse.message.data_set = Incoming(folder, limit_bytes)
    endless_command = dimse.message.encoded_command_set.tell() > LONGEST_COMMAND_BYTES
    if endless_command or dimse.msg_queue.qsize() > MOST_UNANSWERED:
        association.dul.socket.cut()  # type: ignore[union-attr]
