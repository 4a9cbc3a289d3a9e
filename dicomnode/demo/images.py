"""The DICOM files that the demo's sensor sends."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from pydicom import Dataset, uid

from dicomnode.batch.formats import Format
from dicomnode.batch.inputs import Input
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.codes import code_dataset
from dicomnode.dicom.decoding import read_file
from dicomnode.dicom.equipment import MANUFACTURER
from dicomnode.dicom.reading import read_picture, tolerating_values
from dicomnode.dicom.teeth import tooth_code
from dicomnode.dicom.values import MALFORMED, text
from dicomnode.dicom.wrapping import wrap
from dicomnode.errors import UnreadableError

SEED = 0
_NEEDED_TO_SEND = ("MediaStorageSOPClassUID", "MediaStorageSOPInstanceUID", "TransferSyntaxUID")


def generated_series() -> Iterator[tuple[str, bytes]]:
    """A radiograph of each scene, in one study, with a header that lists its teeth."""
    study = uid.generate_uid(None)
    for number, scene in enumerate(Scene, 1):
        made = generate(scene, SEED)
        image = wrap(
            made.pixels,
            spacing_mm=made.spacing_mm,
            Manufacturer=MANUFACTURER,
            StudyInstanceUID=study,
            SeriesNumber=number,
            SeriesDescription="Generated, of no patient",
            PrimaryAnatomicStructureSequence=[code_dataset(tooth_code(n)) for n in made.teeth],
        )
        yield f"generated-{scene}", _encoded(image)


def wrapped(found: Input, max_pixels: int, spacing_mm: float | None) -> bytes | None:
    """A PNG or JPEG as DICOM; None for a file that is DICOM already."""
    if found.readable_format() is Format.DICOM:
        return None
    pixels = read_picture(found.path, max_pixels=max_pixels).pixels
    unknown = {"PatientName": "", "PatientID": ""}
    return _encoded(wrap(pixels, spacing_mm=spacing_mm, Manufacturer=MANUFACTURER, **unknown))


def with_file_meta(path: Path, max_pixels: int) -> bytes | None:
    """A copy with the file meta that a C-STORE is made from; None where the file has it."""
    with tolerating_values():
        header = read_file(path, max_pixels=max_pixels, stop_before_pixels=True)
        deflated = text(header.file_meta, "TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
        complete = all(text(header.file_meta, keyword) for keyword in _NEEDED_TO_SEND)
        if complete and (deflated or header.preamble):
            return None
        image = read_file(path, max_pixels=max_pixels)
        image.file_meta.MediaStorageSOPClassUID = uid.SecondaryCaptureImageStorage
        image.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid(None)
        try:
            return _encoded(image)  # pydicom prefers the data set's own UIDs to those
        except (*MALFORMED, AttributeError) as error:
            raise UnreadableError("the DICOM header is damaged") from error


def _encoded(image: Dataset) -> bytes:
    file = BytesIO()
    image.save_as(file, enforce_file_format=True)
    return file.getvalue()
