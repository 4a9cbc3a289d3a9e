"""What the listener agrees to receive.

Every storage class is accepted, private ones too, so that a PACS that forwards everything
never has a batch broken; intake then skips what is no radiograph.
"""

from collections.abc import Iterable

from pydicom.uid import UID, AllTransferSyntaxes, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom.pdu_primitives import SOPClassCommonExtendedNegotiation
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import ServiceClass, StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

from dicomnode.dicom.syntaxes import DECODABLE

VERIFICATION = UID("1.2.840.10008.1.1")
COMMITMENT = UID("1.2.840.10008.1.20.1")


def supported_contexts(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    offers: dict[UID, set[UID]] = {}
    for context in proposed:
        sop_class = context.abstract_syntax
        if sop_class and (sop_class == VERIFICATION or _is_storage(sop_class)):
            offers.setdefault(sop_class, set()).update(context.transfer_syntax)
    return [
        build_context(sop_class, list(syntaxes))
        for sop_class, offered in offers.items()
        if (syntaxes := _acceptable(offered))
    ]


def report_context() -> PresentationContext:
    """A PACS calls back with its storage commitment report, keeping the provider's role."""
    context = build_context(COMMITMENT, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
    context.scu_role, context.scp_role = False, True
    return context


def as_storage(
    supported: Iterable[PresentationContext],
) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """Tells pynetdicom that classes it does not know belong to the storage service."""
    items = {}
    for context in supported:
        if (sop_class := context.abstract_syntax) and sop_class not in (VERIFICATION, COMMITMENT):
            item = items[sop_class] = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid = sop_class
            item.service_class_uid = UID(StorageServiceClass.uid)
    return items


def _is_storage(sop_class: UID) -> bool:
    service = uid_to_service_class(sop_class)
    return service is ServiceClass or issubclass(service, StorageServiceClass)


def _acceptable(offered: set[UID]) -> list[UID]:
    """In our order of preference. What we cannot decode, such as video, only if nothing else."""
    return [syntax for syntax in DECODABLE if syntax in offered] or [
        syntax for syntax in AllTransferSyntaxes if syntax in offered
    ]
