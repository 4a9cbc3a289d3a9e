"""A header that results can be built on. Spelling is repaired; identity is never invented."""

import re
from datetime import date

from pydicom import Dataset, uid

from dicomnode.dicom.gate import sop_class_of
from dicomnode.dicom.uids import derive_uid
from dicomnode.dicom.values import text

PATIENT = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex")
STUDY = (
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
OPTIONAL_IDENTITY = ("IssuerOfPatientID", "StudyDescription")

_SEXES = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O", "OTHER": "O"}
_MODALITIES = {
    uid.DigitalIntraOralXRayImageStorageForPresentation: "IO",
    uid.DigitalIntraOralXRayImageStorageForProcessing: "IO",
    uid.DigitalXRayImageStorageForPresentation: "DX",
    uid.DigitalXRayImageStorageForProcessing: "DX",
    uid.ComputedRadiographyImageStorage: "CR",
}


def identity(header: Dataset) -> list[str]:
    """Whose image it is, and of which study. A name's trailing separators mean nothing."""
    keywords = (*PATIENT, *STUDY, "IssuerOfPatientID")
    return [text(header, keyword).rstrip("^=") for keyword in keywords]


def repair_values(header: Dataset) -> None:
    """Give the patient and study modules every attribute, valid or else empty."""
    repaired = {keyword: text(header, keyword) for keyword in (*PATIENT, *STUDY[1:])}
    repaired["PatientSex"] = _SEXES.get(repaired["PatientSex"].upper(), "")
    repaired["StudyTime"] = _time(repaired["StudyTime"])
    for keyword in ("PatientBirthDate", "StudyDate", "ContentDate"):
        if keyword in repaired or keyword in header:
            repaired[keyword] = _date(text(header, keyword))
    modality = _MODALITIES.get(uid.UID(sop_class_of(header)), "OT")
    repaired["Modality"] = text(header, "Modality").upper() or modality
    _replace(header, repaired)


def repair_uids(header: Dataset, pixel_digest: str) -> bool:
    """Derive the UIDs that are missing or unusable; true if there were any."""
    patient = [text(header, keyword) for keyword in PATIENT]
    # One patient's images of one day belong together, but nameless images do not.
    known = text(header, "PatientID") and text(header, "StudyDate")
    visit = text(header, "StudyInstanceUID") or (
        text(header, "StudyDate") if known else pixel_digest
    )
    derived = {
        "SOPClassUID": sop_class_of(header) or uid.SecondaryCaptureImageStorage,
        "StudyInstanceUID": derive_uid("study", *patient, visit, text(header, "AccessionNumber")),
    }
    image = (derived["StudyInstanceUID"], pixel_digest)
    derived["SeriesInstanceUID"] = derive_uid("series", *image)
    derived["SOPInstanceUID"] = derive_uid("image", *image)
    missing = {
        keyword: value
        for keyword, value in derived.items()
        if not usable_uid(header, keyword)
        or (keyword == "SOPClassUID" and text(header, keyword) != value)
    }
    _replace(header, missing)
    return bool(missing)


def usable_uid(header: Dataset, keyword: str) -> str | None:
    """Leading zeros break the standard too, but a PACS stores such images under those UIDs."""
    value = text(header, keyword)
    return value if re.fullmatch(r"[0-9][0-9.]{0,63}", value) else None


def _replace(header: Dataset, values: dict[str, str]) -> None:
    for keyword, value in values.items():
        header.pop(keyword, None)  # It may have come with a wrong value representation.
        setattr(header, keyword, value)


def _date(value: str) -> str:
    parts = re.fullmatch(r"(\d{4})[-./]?(\d\d)[-./]?(\d\d)", value)
    try:
        day = date(*map(int, parts.groups())) if parts else date.min
    except ValueError:
        return ""
    return day.strftime("%Y%m%d") if day.year > 1800 else ""


def _time(value: str) -> str:
    digits = re.sub(r"^(?=\d:)", "0", value).replace(":", "")
    valid = re.fullmatch(r"([01]\d|2[0-3])([0-5]\d(([0-5]\d|60)(\.\d{1,6})?)?)?", digits)
    return digits if valid else ""
