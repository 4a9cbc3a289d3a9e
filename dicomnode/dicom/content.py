"""The content items of a structured report (PS3.3 C.17.3), and the document around them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from pydicom import uid

from dicomnode import __version__
from dicomnode.analysis.terms import Point
from dicomnode.dicom import codes
from dicomnode.dicom.codes import Code
from dicomnode.dicom.elements import Item, item
from dicomnode.dicom.equipment import MODEL_NAME
from dicomnode.dicom.instance import Instance, in_study
from dicomnode.dicom.kinds import Result
from dicomnode.dicom.uids import derive_uid

CONTAINS = "CONTAINS"
CONTEXT = "HAS OBS CONTEXT"
MODIFIER = "HAS CONCEPT MOD"


def text_item(name: Code, value: str, relationship: str = CONTAINS) -> Item:
    return _item(relationship, "TEXT", name, TextValue=value)


@lru_cache(maxsize=512)
def code_item(name: Code, value: Code, relationship: str = CONTAINS, *children: Item) -> Item:
    return _item(relationship, "CODE", name, children, ConceptCodeSequence=value)


def uid_item(name: Code, value: str, relationship: str = CONTEXT) -> Item:
    return _item(relationship, "UIDREF", name, UID=value)


def number_item(name: Code, value: float, unit: Code, *children: Item) -> Item:
    measured = item(NumericValue=f"{value:.6g}", MeasurementUnitsCodeSequence=unit)
    return _item(CONTAINS, "NUM", name, children, MeasuredValueSequence=[measured])


def image_item(reference: Item) -> Item:
    return _item("SELECTED FROM", "IMAGE", codes.SOURCE, ReferencedSOPSequence=[reference])


def polyline_item(points: Iterable[Point], image: Item) -> Item:
    return _item(
        "INFERRED FROM",
        "SCOORD",
        codes.SOURCE_OF_MEASUREMENT,
        [image],
        GraphicType="POLYLINE",
        GraphicData=tuple(float(value) for point in points for value in point),
    )


def container(name: Code, children: Sequence[Item], template: str | None = None) -> Item:
    return _item(CONTAINS, "CONTAINER", name, children, **_container(template))


def observer() -> list[Item]:
    return [
        code_item(codes.LANGUAGE, codes.ENGLISH, MODIFIER),
        code_item(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        uid_item(codes.DEVICE_UID, derive_uid("observer", __version__)),
        text_item(codes.DEVICE_NAME, MODEL_NAME, CONTEXT),
    ]


def write_report(
    instance: Instance,
    title: Code,
    children: list[Item],
    *,
    template: str | None = None,
    evidence: list[Item] | None = None,
) -> Result:
    sop_class = uid.ComprehensiveSRStorage
    predecessors = [
        in_study(
            study, series, [item(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=sop)]
        )
        for study, series, sop in instance.replaced
    ]
    return instance.write(
        sop_class,
        {
            "CompletionFlag": "COMPLETE",
            "VerificationFlag": "UNVERIFIED",
            "PreliminaryFlag": "PRELIMINARY",
            "ReferencedPerformedProcedureStepSequence": [],
            "PerformedProcedureCodeSequence": [],
            "CurrentRequestedProcedureEvidenceSequence": evidence,
            "PredecessorDocumentsSequence": predecessors or None,
            "ValueType": "CONTAINER",
            "ConceptNameCodeSequence": title,
            "ContentSequence": children,
            **_container(template),
        },
    )


@lru_cache
def _container(template: str | None) -> dict[str, Any]:
    templates = [item(MappingResource="DCMR", TemplateIdentifier=template)] if template else None
    # Weasis lists the items of SEPARATE containers only.
    return {"ContinuityOfContent": "SEPARATE", "ContentTemplateSequence": templates}


def _item(
    relationship: str, value_type: str, name: Code, children: Sequence[Item] = (), **value: Any
) -> Item:
    return item(
        RelationshipType=relationship,
        ValueType=value_type,
        ConceptNameCodeSequence=name,
        ContentSequence=list(children) or None,
        **value,
    )
