"""What the header alone rules out, before a pixel is read or a file is kept."""

import re

from pydicom import Dataset, uid

from dicomnode.dicom.equipment import made_here
from dicomnode.dicom.spacing import detector_field_mm
from dicomnode.dicom.values import number, text, uid_name

RADIOGRAPH_CLASSES = (
    uid.DigitalIntraOralXRayImageStorageForPresentation,
    uid.DigitalIntraOralXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
    uid.ComputedRadiographyImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
)
PLACEHOLDER_CLASS = "1.2.276.0.7230010.3.1.0.1"
"""What DCMTK writes where a data set names no SOP class."""

_MODALITIES = {"", "IO", "DX", "CR", "RG", "DR", "OT", "SC"}
_LARGEST_FIELD_MM = 120.0
# Dental software fills Body Part Examined freely, so only what is surely elsewhere rules out.
_OTHER_BODY_PARTS = re.compile(
    "CHEST|THORAX|LUNG|RIB|RIBS|STERNUM|BREAST|HEART|ABDOMEN|ABDOMENPELVIS|CHESTABDOMEN|PELVIS"
    "|[CTLS]{0,2}SPINE|COCCYX|CLAVICLE|SCAPULA|SHOULDER|HUMERUS|ARM|FOREARM|ELBOW|WRIST|HAND"
    "|FINGER|THUMB|HIP|FEMUR|THIGH|KNEE|PATELLA|LEG|ANKLE|CALCANEUS|FOOT|TOE|EXTREMITY"
)


def rule_out(header: Dataset) -> str | None:
    """The reason that this is no single intraoral radiograph; None where it may be one."""
    if own := made_here(header):
        return f"this is {own}, made by dicomnode itself"
    modality = text(header, "Modality").upper()
    if modality not in _MODALITIES:
        shown = modality if re.fullmatch(r"[A-Z0-9_]{1,16}", modality) else "unknown"
        return f"modality {shown} is not intraoral radiography"
    sop_class = sop_class_of(header)
    if sop_class and sop_class not in RADIOGRAPH_CLASSES:
        name = uid_name(sop_class) or "a private SOP class"
        return f"{name} is not a kind of intraoral radiograph"
    if (frames := number(header, "NumberOfFrames")) > 1:
        return f"a multi-frame image ({frames:.0f} frames) is not a single radiograph"
    body_part = text(header, "BodyPartExamined").upper()
    if modality != "IO" and _OTHER_BODY_PARTS.fullmatch(body_part):
        return f"body part {body_part} is not in the mouth"
    field_mm = detector_field_mm(header)
    if modality != "IO" and field_mm and field_mm > _LARGEST_FIELD_MM:
        return f"a field of {field_mm:.0f} mm is too large for an intraoral radiograph"
    return None


def sop_class_of(header: Dataset) -> str:
    """By the data set, else by the file meta; empty where neither names a real one."""
    meta = getattr(header, "file_meta", Dataset())
    named = text(header, "SOPClassUID") or text(meta, "MediaStorageSOPClassUID")
    return "" if named == PLACEHOLDER_CLASS else named
