"""The coded terms of the results. pydicom's dictionary of all codes takes 0.2 s to import."""

from typing import NamedTuple

from pydicom import Dataset


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


def code_dataset(code: Code) -> Dataset:
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = code
    return item


MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
IMAGING_REPORT = Code("18748-4", "LN", "Diagnostic Imaging Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en-US", "RFC5646", "English (United States)")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PROCEDURE = Code("121058", "DCM", "Procedure reported")
DENTAL_RADIOGRAPHY = Code("1290849002", "SCT", "Dental radiography")
MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
TRACKING_IDENTIFIER = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
FINDING = Code("121071", "DCM", "Finding")
FINDINGS = Code("121070", "DCM", "Findings")
SUMMARY = Code("121111", "DCM", "Summary")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
MODIFIER = Code("106233006", "SCT", "Topographical modifier")
COMMENT = Code("121106", "DCM", "Comment")
SOURCE_OF_MEASUREMENT = Code("121112", "DCM", "Source of Measurement")
SOURCE = Code("260753009", "SCT", "Source")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
MODIFYING_EQUIPMENT = Code("109103", "DCM", "Modifying Equipment")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
PHYSICAL_OBJECT = Code("260787004", "SCT", "Physical object")
TOOTH = Code("38199008", "SCT", "Tooth")
BONE = Code("3138006", "SCT", "Bone")
IMPLANT = Code("40388003", "SCT", "Implant")
DISTAL = Code("46053002", "SCT", "Distal")
LENGTH = Code("410668003", "SCT", "Length")
ANGLE = Code("110859", "DCM", "Angle")
MILLIMETRE = Code("mm", "UCUM", "mm")
PIXELS = Code("{pixels}", "UCUM", "pixels")
PERCENT = Code("%", "UCUM", "%")
DEGREE = Code("deg", "UCUM", "deg")

# No public scheme in DICOM has these terms; docs/results.md lists them.
PRIVATE_SCHEME = "99DICOMNODE"
MESIAL = Code("MESIAL", PRIVATE_SCHEME, "Mesial")
CROWN = Code("CROWN", PRIVATE_SCHEME, "Tooth crown")
IMPLANT_CROWN = Code("IMPLANT-CROWN", PRIVATE_SCHEME, "Implant crown")
SITE = Code("SITE", PRIVATE_SCHEME, "Site")
BONE_LEVEL = Code("BONE-LEVEL", PRIVATE_SCHEME, "Bone level")
BONE_LOSS = Code("BONE-LOSS", PRIVATE_SCHEME, "Bone loss")
ANGULAR_DEFECT = Code("ANGULAR-DEFECT", PRIVATE_SCHEME, "Angular defect")
DEFECT_DEPTH = Code("DEFECT-DEPTH", PRIVATE_SCHEME, "Defect depth")
DEFECT_CLASS = Code("DEFECT-CLASS", PRIVATE_SCHEME, "Defect class")
BAND = Code("BAND", PRIVATE_SCHEME, "Band")
NOT_MEASURABLE = Code("NOT-MEASURABLE", PRIVATE_SCHEME, "Not measurable")
NOTICE = Code("NOTICE", PRIVATE_SCHEME, "Notice")
SCALE = Code("SCALE", PRIVATE_SCHEME, "Scale")
VIEW = Code("VIEW", PRIVATE_SCHEME, "View")
REPLACED_RESULT = Code("REPLACED", PRIVATE_SCHEME, "Replaced result")
IMAGE = Code("IMAGE", PRIVATE_SCHEME, "Image")
IMAGES = Code("IMAGES", PRIVATE_SCHEME, "Images")
SITES = Code("SITES", PRIVATE_SCHEME, "Sites")
WORST_SITE = Code("WORST-SITE", PRIVATE_SCHEME, "Worst tooth site")
WORST_IMPLANT_SITE = Code("WORST-IMPLANT", PRIVATE_SCHEME, "Worst implant site")
LOSS_OVER_AGE = Code("LOSS-OVER-AGE", PRIVATE_SCHEME, "Bone loss over age")


def private_term(word: str) -> Code:
    """A band or a defect class."""
    return Code(word.upper(), PRIVATE_SCHEME, word.capitalize())
