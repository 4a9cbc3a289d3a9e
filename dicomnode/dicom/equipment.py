"""How the node signs what it makes, and knows it again."""

from pydicom import Dataset

from dicomnode.dicom.uids import digest
from dicomnode.dicom.values import items, text

MANUFACTURER = "dicomnode"
MODEL_NAME = "dental-dicomnode"


def is_ours(equipment: Dataset) -> bool:
    return text(equipment, "ManufacturerModelName") == MODEL_NAME


def copy_mark(header: Dataset) -> str:
    """What a repaired copy says of itself; it stops matching once its patient is corrected."""
    patient = digest(text(header, "PatientID"), text(header, "PatientName").rstrip("^="))
    return f"Added the missing UIDs; patient check {patient[:8]}"


def made_here(header: Dataset) -> str | None:
    """What the object is, if this node or another like it made it."""
    if is_ours(header):
        return "a result"
    for equipment in filter(is_ours, items(header, "ContributingEquipmentSequence")):
        description = text(equipment, "ContributionDescription")
        if not description:
            return "a result"  # A PACS has put its own name in the equipment module.
        if description == copy_mark(header):
            return "the repaired copy of a radiograph already analysed"
    return None
