"""The radiograph again, with the UIDs that it came without, so that references resolve."""

import contextlib
import io

from pydicom import Dataset, FileMetaDataset, uid
from pydicom.filewriter import write_data_element

from dicomnode.dicom import codes
from dicomnode.dicom.elements import explicit_buffer
from dicomnode.dicom.equipment import MANUFACTURER, MODEL_NAME, copy_mark
from dicomnode.dicom.instance import was_lossy
from dicomnode.dicom.kinds import Result, ResultKind
from dicomnode.dicom.reading import Source
from dicomnode.dicom.values import MALFORMED, items, number, text

_OF_THE_OLD_ENCODING = {"IconImageSequence", "ExtendedOffsetTable", "ExtendedOffsetTableLengths"}
_EMPTY_IF_ABSENT = ("SeriesNumber", "InstanceNumber", "PatientOrientation")


def encode_source_copy(source: Source) -> Result | None:
    """None where the radiograph had its UIDs, and so reached the PACS by itself."""
    header, stored = source.header, source.stored
    if stored is None:
        return None
    copy, trial = Dataset(), explicit_buffer()
    for tag in list(header.keys()):
        # An element too damaged to be written again is left out.
        with contextlib.suppress(*MALFORMED, AttributeError):
            if tag.group >= 8 and header[tag].keyword not in _OF_THE_OLD_ENCODING:
                write_data_element(trial, header[tag], header.get("SpecificCharacterSet"))
                copy.add(header[tag])
    for keyword in _EMPTY_IF_ABSENT:
        copy.setdefault(keyword, None)
    if "ImageLaterality" not in copy:
        copy.setdefault("Laterality", None)
    if copy.SOPClassUID == uid.SecondaryCaptureImageStorage:
        copy.setdefault("ConversionType", "DI")
    if was_lossy(header):
        copy.add_new("LossyImageCompression", "CS", "01")
    copy.add_new(
        "ContributingEquipmentSequence",
        "SQ",
        [*items(header, "ContributingEquipmentSequence"), _signature(header)],
    )
    copy.file_meta = FileMetaDataset()
    photometric = "RGB" if stored.ndim == 3 else text(header, "PhotometricInterpretation")
    bits = int(number(header, "BitsStored", 8 * stored.itemsize))
    copy.set_pixel_data(stored, photometric, bits, generate_instance_uid=False)
    file = io.BytesIO()
    copy.save_as(file, enforce_file_format=True)
    syntax = copy.file_meta.TransferSyntaxUID
    return Result(
        ResultKind.SOURCE_COPY, copy.SOPClassUID, copy.SOPInstanceUID, syntax, file.getvalue()
    )


def _signature(header: Dataset) -> Dataset:
    equipment = Dataset()
    equipment.Manufacturer = MANUFACTURER
    equipment.ManufacturerModelName = MODEL_NAME
    equipment.ContributionDescription = copy_mark(header)
    equipment.PurposeOfReferenceCodeSequence = [codes.code_dataset(codes.MODIFYING_EQUIPMENT)]
    return equipment
