"""Files to radiographs."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from pydicom import Dataset

from dicomnode.analysis.radiograph import Radiograph
from dicomnode.dicom.decoding import check_size, read_file, stored_values
from dicomnode.dicom.gate import rule_out
from dicomnode.dicom.hints import read_hints
from dicomnode.dicom.repair import repair_uids, repair_values
from dicomnode.dicom.spacing import read_spacing
from dicomnode.dicom.tones import Window, display_pixels
from dicomnode.dicom.uids import digest
from dicomnode.dicom.values import MALFORMED, number
from dicomnode.errors import OutOfScopeError, UnreadableError


@dataclass(frozen=True, eq=False)
class Source:
    """A DICOM radiograph, ready to be analysed and referred to."""

    header: Dataset
    """All but the pixel data, with valid UIDs and complete patient and study modules."""
    radiograph: Radiograph
    pixel_digest: str
    """Of the decoded values, so the same in every lossless transfer syntax."""
    window: Window
    stored: NDArray[np.integer] | None = None
    """The decoded values, kept where UIDs were missing, so that a repaired copy is due."""

    @property
    def needs_copy(self) -> bool:
        return self.stored is not None


@contextmanager
def tolerating_values() -> Iterator[None]:
    """pydicom warns of each malformed value by quoting it, and it may be a name."""
    with warnings.catch_warnings(action="ignore"):
        yield


def read_source(path: Path, *, max_pixels: int) -> Source:
    with tolerating_values():
        header = read_file(path, max_pixels=max_pixels, stop_before_pixels=True)
        if reason := rule_out(header):
            raise OutOfScopeError(reason)
        if "PixelData" not in header:  # A deflated file is read whole at once.
            try:
                header = read_file(path, max_pixels=max_pixels)
            except UnreadableError:
                check_size(*_stated_size(header), max_pixels)
                raise
        stored = stored_values(header, max_pixels=max_pixels)
        del header.PixelData
        pixel_digest = digest(stored.shape, hashlib.sha256(stored.data).hexdigest())
        try:
            repair_values(header)
            uids_were_missing = repair_uids(header, pixel_digest)
            pixels, window = display_pixels(stored, header)
        except (*MALFORMED, AttributeError) as error:
            raise UnreadableError("the DICOM header is damaged") from error
        radiograph = Radiograph(pixels, read_spacing(header), read_hints(header))
    return Source(header, radiograph, pixel_digest, window, stored if uids_were_missing else None)


def _stated_size(header: Dataset) -> tuple[int, int]:
    return int(number(header, "Rows")), int(number(header, "Columns"))


def read_picture(path: Path, *, max_pixels: int) -> Radiograph:
    """A PNG or JPEG in its stored grid: no Exif turn is applied, and no resolution believed."""
    try:
        with tolerating_values(), Image.open(path, formats=("PNG", "JPEG")) as image:
            check_size(image.height, image.width, max_pixels)
            if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
                raise OutOfScopeError("an animated picture is not a single radiograph")
            stored = np.asarray(image if image.mode in {"L", "I;16"} else image.convert("RGB"))
    except UnidentifiedImageError as error:
        raise UnreadableError("not a PNG or JPEG file") from error
    except Image.DecompressionBombError as error:
        raise UnreadableError(f"the image is over the limit of {max_pixels:,} pixels") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableError(f"the picture cannot be read: {error}") from error
    return Radiograph(display_pixels(stored, Dataset())[0])
