"""The services by which images come in and results go out."""

from dicomnode.config import Config
from dicomnode.config.destination import Destination
from dicomnode.jobs.store import Store
from dicomnode.node.committer import Committer
from dicomnode.node.cstore import CStoreTransport
from dicomnode.node.intake import Intake
from dicomnode.node.listener import Listener
from dicomnode.node.sender import Sender
from dicomnode.node.service import Service
from dicomnode.node.stow_out import StowTransport
from dicomnode.node.transport import Transport


def inbound(config: Config, store: Store, intake: Intake) -> tuple[Listener, *tuple[Service, ...]]:
    """The first is the DIMSE listener, whose `port` tells where images are taken."""
    listener = Listener(config, intake, reports_to=store)
    if config.listener.stow is None:
        return (listener,)
    from dicomnode.node.stow_in import StowService

    return listener, StowService(config, config.listener.stow, intake)


def outbound(config: Config, store: Store) -> list[Service]:
    title, destinations = config.listener.ae_title, config.destinations
    return [
        *(Sender(store, each, _transport(each, title)) for each in destinations),
        *(Committer(store, each, title) for each in destinations if each.commitment),
    ]


def _transport(destination: Destination, calling_ae: str) -> Transport:
    if destination.url:
        return StowTransport(destination)
    return CStoreTransport(destination, calling_ae)
