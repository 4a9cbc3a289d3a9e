"""The files that a list of paths stands for, and how each is read."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dicomnode.batch.formats import Format, format_of
from dicomnode.errors import OutOfScopeError, UnreadableError

_IMAGE_SUFFIXES = {".dcm", ".dicom", ".rvg", ".png", ".jpg", ".jpeg"}


@dataclass(frozen=True)
class Input:
    path: Path
    folder: Path = Path()
    """Where its outputs go, below the output folder."""
    named: bool = True
    """False where it was found in a folder."""

    @property
    def stem(self) -> str:
        # The last part of a UID that serves as a name is no suffix.
        return self.path.name if self.path.suffix[1:].isdigit() else self.path.stem

    def readable_format(self) -> Format:
        """DICOM or PICTURE. A stray file in a folder is skipped; what should be an image fails."""
        found = format_of(self.path)
        if found is Format.DRAWN_RESULT:
            raise OutOfScopeError("it is a picture that dicomnode has drawn findings on")
        if found is Format.OTHER:
            expected = self.named or self.path.suffix.lower() in _IMAGE_SUFFIXES
            raise (UnreadableError if expected else OutOfScopeError)(
                "not a DICOM, PNG or JPEG file"
            )
        return found


def find_inputs(paths: Sequence[Path]) -> list[Input]:
    """One folder is mirrored into the output folder itself, and several each under its name."""
    folders = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112 (never raises)
    inputs: list[Input] = []
    for path in paths:
        if path in folders:
            inputs += _walk(path, Path(path.resolve().name if len(folders) > 1 else ""), set())
        else:
            inputs.append(Input(path))
    return inputs


def _walk(folder: Path, mirror: Path, above: set[Path]) -> Iterator[Input]:
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError:
        yield Input(folder, mirror)  # fails with the cause when it is read
        return
    for entry in entries:
        if os.path.isdir(entry):  # noqa: PTH112
            yield from _walk(entry, mirror / entry.name, above | {real})
        else:
            yield Input(entry, mirror, named=False)
