"""What every result has: the source's patient and study, a series of its own, and our name."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import Any

from pydicom import Dataset, uid

from dicomnode import __version__
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.dicom import codes
from dicomnode.dicom.elements import UTF_8, Attributes, Item, item, part_10
from dicomnode.dicom.equipment import MANUFACTURER, MODEL_NAME
from dicomnode.dicom.kinds import Predecessor, Result, ResultKind
from dicomnode.dicom.repair import OPTIONAL_IDENTITY, PATIENT, STUDY
from dicomnode.dicom.uids import derive_uid
from dicomnode.dicom.values import text
from dicomnode.dicom.wording import DEFAULT_NOTICE, series_description

_SERIES = {
    ResultKind.SR: ("SR", 9001, "Bone levels"),
    ResultKind.SEG: ("SEG", 9002, "Teeth and bone"),
    ResultKind.GSPS: ("PR", 9003, "Bone levels"),
    ResultKind.PICTURE: ("OT", 9004, "Bone levels"),
    ResultKind.SUMMARY: ("SR", 9000, "Study summary"),
}
_EQUIPMENT = {
    "Manufacturer": MANUFACTURER,
    "ManufacturerModelName": MODEL_NAME,
    "DeviceSerialNumber": "none",
    "SoftwareVersions": __version__,
}
_LOSSY = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless}


@dataclass(frozen=True)
class Instance:
    """A result about to be written."""

    kind: ResultKind
    key: str
    header: Dataset
    """The source's, repaired."""
    algorithm: Algorithm | None
    predecessors: tuple[Predecessor, ...] = ()

    @property
    def sop_uid(self) -> str:
        return derive_uid(self.key, self.kind)

    @property
    def notice(self) -> str:
        return self.algorithm.notice if self.algorithm else DEFAULT_NOTICE

    @property
    def replaced(self) -> list[tuple[str, str, str]]:
        """The study, series and instance of each earlier result of this kind."""
        return [
            (
                earlier.study_instance_uid or self.header.StudyInstanceUID,
                _series_uid(earlier.sop_instance_uid),
                earlier.sop_instance_uid,
            )
            for earlier in self.predecessors
            if earlier.kind is self.kind and earlier.sop_instance_uid != self.sop_uid
        ]

    def write(
        self,
        sop_class: uid.UID,
        attributes: Attributes,
        syntax: uid.UID = uid.ExplicitVRLittleEndian,
    ) -> Result:
        whole = {**self._common(), "SOPClassUID": sop_class, **attributes}
        return Result(self.kind, sop_class, self.sop_uid, syntax, part_10(whole, syntax))

    def _common(self) -> dict[str, Any]:
        modality, series_number, subject = _SERIES[self.kind]
        day, time = now()
        content = "PresentationCreation" if self.kind is ResultKind.GSPS else "Content"
        identity = {keyword: text(self.header, keyword) for keyword in (*PATIENT, *STUDY)}
        identity |= {key: value for key in OPTIONAL_IDENTITY if (value := text(self.header, key))}
        related = [
            item(
                StudyInstanceUID=study,
                SeriesInstanceUID=series,
                PurposeOfReferenceCodeSequence=codes.REPLACED_RESULT,
            )
            for study, series, _ in self.replaced
        ]
        return {
            **identity,
            **_EQUIPMENT,
            "SpecificCharacterSet": UTF_8,
            "SOPInstanceUID": self.sop_uid,
            "InstanceNumber": 1,
            "Modality": modality,
            "SeriesInstanceUID": _series_uid(self.sop_uid),
            "SeriesNumber": series_number,
            "SeriesDescription": series_description(subject, self.notice),
            "SeriesDate": day,
            "SeriesTime": time,
            f"{content}Date": day,
            f"{content}Time": time,
            "RelatedSeriesSequence": related if related and modality != "SR" else None,
            "ContributingEquipmentSequence": [self._contributor()],
            "CodingSchemeIdentificationSequence": [
                item(
                    CodingSchemeDesignator=codes.PRIVATE_SCHEME,
                    CodingSchemeName="dicomnode periodontal terms",
                    CodingSchemeResponsibleOrganization=MANUFACTURER,
                )
            ],
        }

    def _contributor(self) -> Item:
        """IHE AI Results looks for the algorithm here."""
        versions: tuple[str, ...] = (__version__,)
        if self.algorithm:
            versions += (self.algorithm.method[:64], self.algorithm.weights_digest[:32])
        return item(
            **(_EQUIPMENT | {"SoftwareVersions": versions}),
            PurposeOfReferenceCodeSequence=codes.PROCESSING_EQUIPMENT,
        )


def now() -> tuple[str, str]:
    """Local date and time, as the modalities around the node give them."""
    moment = datetime.now().astimezone()
    return moment.strftime("%Y%m%d"), moment.strftime("%H%M%S")


def reference(header: Dataset, **attributes: Any) -> Item:
    return item(
        ReferencedSOPClassUID=header.SOPClassUID,
        ReferencedSOPInstanceUID=header.SOPInstanceUID,
        **attributes,
    )


def in_study(study_uid: str, series_uid: str, references: Iterable[Item]) -> Item:
    """The Hierarchical SOP Instance Reference Macro (PS3.3 C.17.2.1)."""
    series = item(SeriesInstanceUID=series_uid, ReferencedSOPSequence=list(references))
    return item(StudyInstanceUID=study_uid, ReferencedSeriesSequence=[series])


def pixel_module(rows: int, columns: int, photometric: str, bits: int) -> dict[str, Any]:
    colour = photometric == "RGB"
    return {
        "Rows": rows,
        "Columns": columns,
        "PhotometricInterpretation": photometric,
        "SamplesPerPixel": 3 if colour else 1,
        "PlanarConfiguration": 0 if colour else None,
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": 0,
    }


def aspect_ratio(radiograph: Radiograph) -> tuple[int, int]:
    """A pixel's height to its width."""
    spacing = radiograph.spacing
    ratio = Fraction(spacing.y_mm / spacing.x_mm if spacing else 1)
    return ratio.limit_denominator(1000).as_integer_ratio()


def laterality(radiograph: Radiograph) -> str:
    """A series has no value for both sides."""
    side = radiograph.hints.laterality
    return side if side in ("L", "R") else ""


def was_lossy(header: Dataset) -> bool:
    return (
        text(header, "LossyImageCompression") == "01"
        or text(header.file_meta, "TransferSyntaxUID") in _LOSSY
    )


def _series_uid(instance_uid: str) -> str:
    """One series a result, since OHIF shows only the last SR or SEG of a series."""
    return derive_uid("series of", instance_uid)
