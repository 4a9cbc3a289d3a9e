"""FDI tooth numbers and their SNOMED codes (CID 4018 and 4019)."""

from dicomnode.dicom.codes import Code

_CODES = {  # The current code, and the SRT one that older devices send.
    11: ("422653006", "T-54280"),
    12: ("424877001", "T-54270"),
    13: ("860767006", "T-54260"),
    14: ("57826002", "T-54250"),
    15: ("36492000", "T-54240"),
    16: ("865995000", "T-54230"),
    17: ("863902006", "T-54220"),
    18: ("68085002", "T-54210"),
    21: ("424399000", "T-54290"),
    22: ("423185002", "T-54300"),
    23: ("860780009", "T-54310"),
    24: ("61897005", "T-54320"),
    25: ("23226009", "T-54330"),
    26: ("865988009", "T-54340"),
    27: ("863901004", "T-54350"),
    28: ("87704003", "T-54360"),
    31: ("425106001", "T-54440"),
    32: ("423331005", "T-54430"),
    33: ("860782001", "T-54420"),
    34: ("2400006", "T-54410"),
    35: ("24573005", "T-54400"),
    36: ("866006002", "T-54390"),
    37: ("863898000", "T-54380"),
    38: ("74344005", "T-54370"),
    41: ("424575004", "T-54450"),
    42: ("423937004", "T-54460"),
    43: ("860785004", "T-54470"),
    44: ("80140008", "T-54480"),
    45: ("8873007", "T-54490"),
    46: ("866005003", "T-54500"),
    47: ("863899008", "T-54510"),
    48: ("38994002", "T-54520"),
    51: ("88824007", "T-54610"),
    52: ("65624003", "T-54620"),
    53: ("30618001", "T-54630"),
    54: ("17505006", "T-54640"),
    55: ("27855007", "T-54650"),
    61: ("51678005", "T-54660"),
    62: ("43622005", "T-54670"),
    63: ("73937000", "T-54680"),
    64: ("45234009", "T-54690"),
    65: ("51943008", "T-54700"),
    71: ("89552004", "T-54760"),
    72: ("14770005", "T-54770"),
    73: ("43281008", "T-54780"),
    74: ("38896004", "T-54790"),
    75: ("49330006", "T-54800"),
    81: ("67834006", "T-54710"),
    82: ("22445006", "T-54720"),
    83: ("6062009", "T-54730"),
    84: ("58646007", "T-54740"),
    85: ("61868007", "T-54750"),
}
_NUMBERS = {code: fdi for fdi, both in _CODES.items() for code in both}
_QUADRANTS = ("maxillary right", "maxillary left", "mandibular left", "mandibular right")
_FRONT = ("central incisor", "lateral incisor", "canine")
_MOLARS = ("first molar", "second molar", "third molar")
_PERMANENT = (*_FRONT, "first premolar", "second premolar", *_MOLARS)
_DECIDUOUS = (*_FRONT, *_MOLARS)


def fdi_number(code_value: str) -> int | None:
    # SRT's last digit tells "entire tooth" from "structure of tooth".
    return _NUMBERS.get(code_value[:-1] + "0" if code_value.startswith("T-") else code_value)


def tooth_code(fdi: int) -> Code:
    quadrant, position = divmod(fdi, 10)
    dentition, names = ("Permanent", _PERMANENT) if quadrant <= 4 else ("Deciduous", _DECIDUOUS)
    meaning = f"{dentition} {_QUADRANTS[(quadrant - 1) % 4]} {names[position - 1]} tooth"
    return Code(_CODES[fdi][0], "SCT", meaning)
