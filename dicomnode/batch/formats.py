"""Knowing a file by its content: sensors name DICOM files .rvg, .dex or nothing at all."""

from enum import Enum, auto
from pathlib import Path

from dicomnode.errors import UnreadableError

RESULT_MARK = "dicomnode result"
"""In a text chunk near the start of every picture that is written with findings on it."""

_PICTURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff")
_BARE_DATA_SETS = (b"\x02\x00", b"\x08\x00")


class Format(Enum):
    DICOM = auto()
    PICTURE = auto()
    DRAWN_RESULT = auto()
    OTHER = auto()


def format_of(path: Path) -> Format:
    try:
        if path.is_dir():
            next(path.iterdir(), None)  # a folder is an input only if it could not be listed
        if path.exists() and not path.is_file():
            return Format.OTHER  # opening a pipe would wait for ever
        with path.open("rb") as file:
            start = file.read(132)
    except OSError as error:
        raise UnreadableError(f"it cannot be opened: {error.strerror}") from error
    if start[128:] == b"DICM" or start.startswith(_BARE_DATA_SETS):
        return Format.DICOM
    if start.startswith(_PICTURES):
        return Format.DRAWN_RESULT if RESULT_MARK.encode() in start else Format.PICTURE
    return Format.OTHER


def is_own_result(path: Path) -> bool:
    """Whether this program wrote the file, so that nothing is lost by writing it anew."""
    try:
        found = format_of(path)
        if found is not Format.DICOM:
            return found is Format.DRAWN_RESULT
        # pydicom is slow to import, and only a second run into one folder needs it here.
        from dicomnode.dicom.decoding import read_file
        from dicomnode.dicom.equipment import MANUFACTURER, made_here
        from dicomnode.dicom.reading import tolerating_values
        from dicomnode.dicom.values import text

        with tolerating_values():
            header = read_file(path, max_pixels=1 << 24, stop_before_pixels=True)
            # The demo's images are no results, and bear only the manufacturer's name.
            return bool(made_here(header)) or text(header, "Manufacturer") == MANUFACTURER
    except UnreadableError:
        return False
