"""STOW-RS's media types, and the tags of its answer (PS3.18 annex I)."""

DICOM = "application/dicom"
DICOM_JSON = "application/dicom+json"
MULTIPART = "multipart/related"

STORED = "00081199"
FAILED = "00081198"
CLASS_UID = "00081150"
INSTANCE_UID = "00081155"
FAILURE_REASON = "00081197"

DUPLICATE = 0x0111
