"""A DICOM file's data set and stored values, with every size checked before memory is spent."""

import io
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from openjpeg.utils import get_parameters as jpeg_2000_parameters
from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import _get_jpg_parameters, as_pixel_options

from dicomnode.dicom.syntaxes import DECODABLE
from dicomnode.dicom.turbo import is_available, turbo_decoder
from dicomnode.dicom.values import MALFORMED, number, text, uid_name, values
from dicomnode.errors import OutOfScopeError, UnreadableError

_HEADER_BYTES = 16 << 20
_BYTES_PER_PIXEL = 6
"""The most that is read: three samples of 16 bits."""
_END_OF_IMAGE = b"\xff\xd9"
_PLUGINS = {
    # Named, so that a result never depends on what else is installed.
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLSNearLossless: "pyjpegls",
    **dict.fromkeys([uid.RLELossless, *uid.JPEG2000TransferSyntaxes], "pylibjpeg"),
}


def check_size(rows: int, columns: int, max_pixels: int) -> None:
    if rows * columns > max_pixels:
        raise UnreadableError(
            f"the image has {columns} × {rows} pixels, over the limit of {max_pixels:,}"
            " (analysis.max_pixels)"
        )


def read_file(path: Path, *, max_pixels: int, stop_before_pixels: bool = False) -> Dataset:
    try:
        with path.open("rb") as file:
            return _parse(file, max_pixels, stop_before_pixels)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UnreadableError(f"the file cannot be opened: {error.strerror}") from error
    except (*MALFORMED, AttributeError, InvalidDicomError, RecursionError, zlib.error) as error:
        # The cause may quote the header, so it stays out of the message.
        raise UnreadableError("the DICOM file is truncated or damaged") from error


def _parse(file: BinaryIO, max_pixels: int, stop_before_pixels: bool) -> Dataset:
    has_preamble = read_preamble(file, force=True) is not None
    start = file.tell()
    # Old software saves a bare data set, which starts with the identifying group.
    if not has_preamble and file.read(2) not in {b"\2\0", b"\x08\0"}:
        raise UnreadableError("not a DICOM file")
    file.seek(start)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)
    limit = _HEADER_BYTES + _BYTES_PER_PIXEL * max_pixels
    if text(meta, "TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        # pydicom would inflate without a limit.
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        body = inflater.decompress(file.read(limit), limit)
        if len(body) >= limit:
            raise UnreadableError(f"the file inflates to over the limit of {limit:,} bytes")
        if not inflater.eof:
            raise EOFError
        dataset = read_dataset(io.BytesIO(body), False, True)
        dataset.file_meta = FileMetaDataset(meta)
        return dataset
    if not stop_before_pixels and file.seek(0, io.SEEK_END) > limit:
        raise UnreadableError(f"the file is larger than the limit of {limit:,} bytes")
    file.seek(0)
    dataset = dcmread(file, force=True, stop_before_pixels=stop_before_pixels)
    if not len(dataset):
        raise EOFError
    if not text(dataset.file_meta, "TransferSyntaxUID"):
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


def stored_values(dataset: Dataset, *, max_pixels: int) -> NDArray[np.integer]:
    """Rows by columns, or by 3 for RGB, in this machine's byte order."""
    rows, columns = int(number(dataset, "Rows")), int(number(dataset, "Columns"))
    check_size(rows, columns, max_pixels)
    if not any(values(dataset, "PixelData")) or not rows * columns:
        raise UnreadableError("the file holds no pixel data; it may be truncated")
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in DECODABLE:
        name = uid_name(syntax) or "a private one"
        raise UnreadableError(f"the transfer syntax ({name}) cannot be decoded")
    bits, samples = number(dataset, "BitsAllocated"), number(dataset, "SamplesPerPixel", 1)
    if bits not in {8, 16} or samples not in {1, 3}:
        raise OutOfScopeError(
            f"pixels of {samples:.0f} × {bits:.0f} bits are not those of an intraoral radiograph"
        )
    try:
        options: dict[str, Any] = {
            "samples_per_pixel": 1,
            "pixel_representation": 0,
            "planar_configuration": 0,
        }
        options |= {"bits_stored": int(bits)} | as_pixel_options(dataset) | {"number_of_frames": 1}
        if syntax in uid.RLETransferSyntaxes or not syntax.is_compressed:
            _check_length(dataset, syntax, rows * columns * int(samples * bits) // 8)
        else:
            _check_codestream(dataset.PixelData, syntax, (rows, columns, int(samples)))
        decoder = turbo_decoder(syntax) if is_available(syntax) else get_decoder(syntax)
        stored, _ = decoder.as_array(
            dataset, index=0, decoding_plugin=_PLUGINS.get(syntax, ""), **options
        )
    except (*MALFORMED, AttributeError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UnreadableError(f"the pixel data cannot be decoded: {cause}") from error
    return np.ascontiguousarray(stored, stored.dtype.newbyteorder("="))


def _check_length(dataset: Dataset, syntax: uid.UID, expected: int) -> None:
    found = len(dataset.PixelData)
    if syntax.is_compressed:
        if found > 2 * expected + 4096:  # Run lengths at worst double the size.
            raise UnreadableError("the compressed pixel data is larger than its image")
        return
    if text(dataset, "PhotometricInterpretation") == "YBR_FULL_422":
        expected = expected * 2 // 3
    if found < expected:
        raise UnreadableError(f"the pixel data is truncated: {found:,} of {expected:,} bytes")
    if found >= 2 * expected > 2:
        raise UnreadableError(
            f"the pixel data has {found:,} bytes, but the header says {expected:,}"
        )


def _check_codestream(pixel_data: bytes, syntax: uid.UID, shape: tuple[int, int, int]) -> None:
    """Decoders believe the stream's own size, and fill in what is cut off with grey."""
    frame = next(generate_frames(pixel_data, number_of_frames=1), b"")
    if _END_OF_IMAGE not in frame.rstrip(b"\0")[-16:]:
        raise UnreadableError("the compressed pixel data is truncated")
    if syntax in uid.JPEG2000TransferSyntaxes:
        stated = jpeg_2000_parameters(frame)
        found = (stated["rows"], stated["columns"], stated["samples_per_pixel"])
    else:
        stated = _get_jpg_parameters(frame)
        found = (stated.get("height", 0), stated.get("width", 0), stated.get("components", 0))
    if found != shape:
        raise UnreadableError(
            f"the compressed image has {found[1]} × {found[0]} × {found[2]} samples,"
            f" but the header says {shape[1]} × {shape[0]} × {shape[2]}"
        )
