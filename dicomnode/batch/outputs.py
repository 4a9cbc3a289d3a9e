"""Where results are written, so that they replace nothing but earlier results."""

import os
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import count
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import putchunk

from dicomnode.batch.formats import RESULT_MARK, is_own_result
from dicomnode.batch.inputs import Input
from dicomnode.dicom.kinds import ResultKind
from dicomnode.errors import DicomnodeError

PICTURE_SUFFIX = ".png"
_PNG_HEADER_BYTES = 33
RESULT_SUFFIXES = {
    ResultKind.SR: ".sr.dcm",
    ResultKind.SEG: ".seg.dcm",
    ResultKind.SOURCE_COPY: ".source.dcm",
}
_SUFFIXES = (PICTURE_SUFFIX, *RESULT_SUFFIXES.values())


class OutputError(DicomnodeError):
    """An output cannot be written."""


def without_earlier_results(inputs: Sequence[Input], out: Path) -> list[Input]:
    """An output folder may lie in an input folder; what an earlier run left there is no input."""
    real = out.resolve()
    return [
        found
        for found in inputs
        if found.named
        or not found.path.name.endswith(_SUFFIXES)
        or not found.path.parent.resolve().is_relative_to(real)
        or not is_own_result(found.path)
    ]


def output_stems(inputs: Sequence[Input], out: Path) -> list[Path]:
    """For each input, the path that its outputs' suffixes are added to."""
    protected = {os.path.realpath(found.path) for found in inputs}

    def may_write(stem: Path) -> bool:
        there = (path for suffix in _SUFFIXES if os.path.lexists(path := suffixed(stem, suffix)))
        return all(os.path.realpath(p) not in protected and is_own_result(p) for p in there)

    return distinct([out / found.folder / found.stem for found in inputs], may_write)


def distinct(wishes: Sequence[Path], allowed: Callable[[Path], bool]) -> list[Path]:
    """Adds -2, -3 and so on where a name is taken; case is ignored, as some disks ignore it."""
    wished = {str(wish).casefold() for wish in wishes}
    untried: dict[str, Iterator[int]] = {}
    stems = []
    for wish in wishes:
        for number in untried.setdefault(str(wish).casefold(), count(1)):
            stem = suffixed(wish, f"-{number}") if number > 1 else wish
            if (number == 1 or str(stem).casefold() not in wished) and allowed(stem):
                stems.append(stem)
                break
    return stems


def suffixed(stem: Path, suffix: str) -> Path:
    return Path(f"{stem}{suffix}")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot make the folder {folder}: {error.strerror}") from error


def write_file(path: Path, content: bytes) -> Path:
    """Whole or not at all, whenever the process dies."""
    make_folder(path.parent)
    partial = path.with_name(f".dicomnode-{os.getpid()}.partial")
    try:
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    return path


def png(pixels: NDArray[np.uint8], *, drawn: bool) -> bytes:
    """With one fixed row filter, in under half the time that Pillow takes to choose among all."""
    rows = np.ascontiguousarray(pixels)
    encoded = imagecodecs.png_encode(rows, level=1, filter=imagecodecs.PNG.FILTER.UP)
    note = BytesIO()
    if drawn:
        putchunk(note, b"tEXt", f"Software\0{RESULT_MARK}".encode("latin-1"))
    return b"".join((encoded[:_PNG_HEADER_BYTES], note.getvalue(), encoded[_PNG_HEADER_BYTES:]))
