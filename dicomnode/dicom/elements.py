"""Data sets put together from parts that pydicom has encoded once.

Most of a result is the same every time, and building and encoding it anew as nested `Dataset`s
costs more than the neural network. So sequence items are kept as their encoded bytes and reused
as raw elements.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NewType

from pydicom import config, uid
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.encaps import itemize_fragment
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import BaseTag

from dicomnode import __version__
from dicomnode.dicom.codes import Code
from dicomnode.dicom.uids import derive_uid

Item = NewType("Item", bytes)
"""A sequence item in Explicit VR Little Endian, its text in UTF-8."""

Attributes = Mapping[str, Any]
"""By keyword. A list of items or one `Code` makes a sequence, a tuple holds several values, and
None leaves the attribute out."""

UTF_8 = "ISO_IR 192"
_IMPLEMENTATION_UID = derive_uid("implementation")


def item(**attributes: Any) -> Item:
    return Item(itemize_fragment(_encode(attributes)))


def file_head(sop_class: str, sop_instance: str, transfer_syntax: str) -> bytes:
    """The preamble and the File Meta Information (PS3.10 7.1)."""
    meta = _encode(
        {
            "FileMetaInformationVersion": b"\0\1",
            "MediaStorageSOPClassUID": sop_class,
            "MediaStorageSOPInstanceUID": sop_instance,
            "TransferSyntaxUID": transfer_syntax,
            "ImplementationClassUID": _IMPLEMENTATION_UID,
            "ImplementationVersionName": f"DICOMNODE {__version__}"[:16],
        }
    )
    return bytes(128) + b"DICM" + _reusable("FileMetaInformationGroupLength", len(meta)) + meta


def part_10(attributes: Attributes, transfer_syntax: uid.UID) -> bytes:
    """The file, in Explicit VR Little Endian; compressed pixel data come encapsulated."""
    file = explicit_buffer()
    file.write(file_head(attributes["SOPClassUID"], attributes["SOPInstanceUID"], transfer_syntax))
    file.write(_encode({**attributes, "PixelData": None}))
    if pixels := attributes.get("PixelData"):
        pixels += bytes(len(pixels) % 2)
        element = DataElement("PixelData", "OB", pixels)
        element.is_undefined_length = transfer_syntax.is_encapsulated
        write_data_element(file, element)
    return file.getvalue()


def _encode(attributes: Attributes) -> bytes:
    parts = []
    for keyword in sorted(attributes, key=keyword_dict.__getitem__):
        value = attributes[keyword]
        if isinstance(value, list):
            parts.append(_raw(keyword, "SQ", b"".join(value)))
        elif isinstance(value, bytes):
            parts.append(_raw(keyword, "OB", value))
        elif value is not None:
            parts.append(_reusable(keyword, value))
    return b"".join(parts)


@lru_cache(maxsize=4096)
def _reusable(keyword: str, value: Any) -> bytes:
    if isinstance(value, Code):
        code = item(
            CodeValue=value.value, CodingSchemeDesignator=value.scheme, CodeMeaning=value.meaning
        )
        return _raw(keyword, "SQ", code)
    value = list(value) if isinstance(value, tuple) else value
    # A sender's overlong ID must reach the PACS as it came, and no warning may quote a name.
    return _written(
        DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)
    )


def _raw(keyword: str, vr: str, value: bytes) -> bytes:
    tag = BaseTag(keyword_dict[keyword])
    return _written(RawDataElement(tag, vr, len(value), value, 0, False, True))


def _written(element: DataElement | RawDataElement) -> bytes:
    buffer = explicit_buffer()
    write_data_element(buffer, element, [UTF_8])
    return buffer.getvalue()


def explicit_buffer() -> DicomBytesIO:
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    return buffer
