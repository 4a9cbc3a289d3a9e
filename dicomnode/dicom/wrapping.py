"""Pixels as a valid Intra-oral image, for the demo, tests and benchmarks."""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from dicomnode.dicom.codes import Code, code_dataset


def wrap(
    pixels: NDArray[np.uint8] | NDArray[np.uint16], *, spacing_mm: float | None, **attributes: Any
) -> Dataset:
    """`attributes` are DICOM keywords that replace the defaults; None leaves one out.

    The standard requires a spacing, a laterality and an orientation. Without `spacing_mm` the
    first is left out, as scans do; the defaults of the others hint at no side and no arch.
    """
    bits = attributes.get("BitsStored", 8 * pixels.itemsize)
    now = datetime.now().astimezone()
    region = code_dataset(Code("661005", "SCT", "Jaw region"))
    if "PrimaryAnatomicStructureSequence" not in attributes:
        modifier = Code("699508001", "SCT", "Second premolar region")
        region.AnatomicRegionModifierSequence = [code_dataset(modifier)]
    defaults = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.DigitalIntraOralXRayImageStorageForPresentation,
        "SOPInstanceUID": uid.generate_uid(None),
        "StudyInstanceUID": uid.generate_uid(None),
        "SeriesInstanceUID": uid.generate_uid(None),
        "PatientName": "Generated^Radiograph",
        "PatientID": "GENERATED",
        "PatientBirthDate": "",
        "PatientSex": "",
        "StudyDate": now.strftime("%Y%m%d"),
        "StudyTime": now.strftime("%H%M%S"),
        "StudyID": "1",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "Modality": "IO",
        "Manufacturer": "",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "PresentationIntentType": "FOR PRESENTATION",
        "PositionerType": "NONE",
        "DetectorType": "",
        "AnatomicRegionSequence": [region],
        "AcquisitionContextSequence": [],
        "ImageLaterality": "B",
        "PatientOrientation": ["L", "F"],
        "ImagerPixelSpacing": [format_number_as_ds(float(spacing_mm))] * 2 if spacing_mm else None,
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": 0,
        "PixelIntensityRelationship": "LOG",
        "PixelIntensityRelationshipSign": -1,
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
        "RescaleType": "US",
        "WindowCenter": 2 ** (bits - 1),
        "WindowWidth": 2**bits,
        "PresentationLUTShape": "IDENTITY",
        "LossyImageCompression": "00",
        "BurnedInAnnotation": "NO",
    }
    image = Dataset()
    for keyword, value in (defaults | attributes).items():
        if value is not None:
            setattr(image, keyword, value)
    data = pixels.tobytes()
    image.add_new("PixelData", "OB" if pixels.itemsize == 1 else "OW", data + bytes(len(data) % 2))
    image.preamble = bytes(128)
    image.file_meta = FileMetaDataset()
    image.file_meta.FileMetaInformationGroupLength = 0  # pydicom sets it when writing.
    image.file_meta.FileMetaInformationVersion = b"\0\1"
    image.file_meta.MediaStorageSOPClassUID = image.get("SOPClassUID", defaults["SOPClassUID"])
    image.file_meta.MediaStorageSOPInstanceUID = image.get(
        "SOPInstanceUID", defaults["SOPInstanceUID"]
    )
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.file_meta.ImplementationClassUID = uid.PYDICOM_IMPLEMENTATION_UID
    return image
