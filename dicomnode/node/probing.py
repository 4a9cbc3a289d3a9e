"""Asks a destination whether it would take the results, and sends it none."""

from collections.abc import Iterator
from contextlib import closing

from pydicom import uid
from pynetdicom.presentation import build_context

from dicomnode.config import Config
from dicomnode.config.destination import Destination
from dicomnode.config.listener import is_loopback
from dicomnode.dicom.kinds import ResultKind
from dicomnode.errors import ConfigError
from dicomnode.node.calling import Caller
from dicomnode.node.negotiation import COMMITMENT, VERIFICATION
from dicomnode.node.remarks import Grade, Remark
from dicomnode.node.stow_out import StowTransport
from dicomnode.node.transport import UNCOMPRESSED, UnreachableError

CLASS_OF = {
    ResultKind.SR: uid.ComprehensiveSRStorage,
    ResultKind.SUMMARY: uid.ComprehensiveSRStorage,
    ResultKind.SEG: uid.SegmentationStorage,
    ResultKind.GSPS: uid.GrayscaleSoftcopyPresentationStateStorage,
    ResultKind.PICTURE: uid.SecondaryCaptureImageStorage,
}
"""A repaired copy has the class of its radiograph, which is not known ahead."""


def probe_destination(config: Config, destination: Destination) -> list[Remark]:
    try:
        found = list(_by_http(destination) if destination.url else _by_dimse(config, destination))
    except UnreachableError as error:
        found = [(Grade.FAILED, f"{destination.address}: {error.why}")]
    except ConfigError as error:
        found = [(Grade.FAILED, str(error).removeprefix(f'destination "{destination.name}": '))]
    if not destination.tls and not is_loopback(destination.host):
        found.append((Grade.WARNING, "without TLS, patient data crosses the network in the clear"))
    return [Remark(grade, f'destination "{destination.name}"', text) for grade, text in found]


def _by_http(destination: Destination) -> Iterator[tuple[Grade, str]]:
    with closing(StowTransport(destination)) as transport:
        transport.probe()
    yield Grade.OK, f"{destination.address} answers"


def _by_dimse(config: Config, destination: Destination) -> Iterator[tuple[Grade, str]]:
    kinds = {kind: CLASS_OF[kind] for kind in destination.results if kind in CLASS_OF}
    classes = sorted({VERIFICATION, COMMITMENT, *kinds.values()})
    with closing(Caller(destination, config.listener.ae_title)) as caller:
        association = caller.open([build_context(each, list(UNCOMPRESSED)) for each in classes])
        taken = {context.abstract_syntax for context in association.accepted_contexts}
        if VERIFICATION not in taken:
            yield Grade.WARNING, f"{destination.address} answers, but offers no C-ECHO"
        elif association.is_established and association.send_c_echo().get("Status") == 0:
            over = " over TLS" if destination.tls else ""
            yield Grade.OK, f"{destination.address} answers C-ECHO{over}"
        else:
            yield Grade.FAILED, f"{destination.address} fails C-ECHO"
    for kind, sop_class in kinds.items():
        if sop_class not in taken:
            yield Grade.FAILED, f'it refuses {sop_class.name}: take "{kind}" out of results'
    if destination.commitment:
        titles = {caller.ae_title for caller in config.listener.allowed_callers}
        if COMMITMENT not in taken:
            yield Grade.FAILED, "it offers no storage commitment, so nothing would be purged"
        elif titles and destination.ae_title not in titles:
            yield Grade.WARNING, "its commitment reports need it in listener.allowed_callers"
