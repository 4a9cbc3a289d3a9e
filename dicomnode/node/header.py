"""The little that intake reads of an object: enough to rule it out and to find it again."""

import zlib
from datetime import date, timedelta
from io import BytesIO
from typing import IO

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.filereader import read_dataset, read_preamble

from dicomnode.dicom.values import MALFORMED, text
from dicomnode.jobs.arrivals import Identity
from dicomnode.jobs.tables import now
from dicomnode.node.logs import printable

USUAL_HEADER_BYTES, HEADER_BYTES = 1 << 15, 1 << 20
NO_UID = "0"
"""Stands in where a request has no UID but the protocol needs one."""
_LAST_GROUP = 0x0028


def read_header(file: IO[bytes], prefix: bytes = b"") -> Dataset:
    """`prefix` and `file` make a Part 10 file. Damage reads as empty; a worker will say why."""
    for most in (USUAL_HEADER_BYTES, HEADER_BYTES):
        file.seek(0)
        header, complete = _parsed(prefix + file.read(most))
        if complete:
            break
    return header


def _parsed(head: bytes) -> tuple[Dataset, bool]:
    stream, meta, complete = BytesIO(head), Dataset(), False

    def is_past(tag: int, *_: object) -> bool:
        nonlocal complete
        return (complete := tag >> 16 > _LAST_GROUP)

    try:
        read_preamble(stream, force=True)
        meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
        syntax = text(meta, "TransferSyntaxUID")
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            stream = BytesIO(inflater.decompress(stream.read(), HEADER_BYTES))
        header = read_dataset(
            stream,
            is_implicit_VR=syntax == uid.ImplicitVRLittleEndian,
            is_little_endian=syntax != uid.ExplicitVRBigEndian,
            stop_when=is_past,
        )
    except (*MALFORMED, AttributeError, RecursionError, zlib.error):
        header = Dataset()
    header.file_meta = FileMetaDataset(meta)
    return header, complete


def identity_of(header: Dataset) -> Identity:
    def field(keyword: str, in_meta: str | None = None) -> str | None:
        value = text(header, keyword) or (text(header.file_meta, in_meta) if in_meta else "")
        return printable(value) or None

    sop_instance_uid = field("SOPInstanceUID", "MediaStorageSOPInstanceUID")
    return Identity(
        sop_instance_uid=None if sop_instance_uid == NO_UID else sop_instance_uid,
        sop_class_uid=field("SOPClassUID", "MediaStorageSOPClassUID"),
        transfer_syntax_uid=field("TransferSyntaxUID", "TransferSyntaxUID"),
        modality=field("Modality"),
        series_instance_uid=field("SeriesInstanceUID"),
        study_instance_uid=field("StudyInstanceUID"),
        patient_id=field("PatientID"),
        patient_name=field("PatientName"),
        accession_number=field("AccessionNumber"),
    )


def is_old_study(header: Dataset) -> bool:
    try:
        day = date.fromisoformat(text(header, "StudyDate"))
    except ValueError:
        return False
    return day < now().date() - timedelta(days=1)  # a day's slack for time zones
