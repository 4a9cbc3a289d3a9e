"""The services by which images come in and results go out."""

from dicomnode.config import Config
from dicomnode.jobs.store import Store
from dicomnode.node.cstore import CStoreTransport
from dicomnode.node.intake import Intake
from dicomnode.node.listener import Listener
from dicomnode.node.sender import Sender
from dicomnode.node.service import Service


def inbound(config: Config, store: Store, intake: Intake) -> tuple[Listener, *tuple[Service, ...]]:
    """The first is the DIMSE listener, whose `port` tells where images are taken."""
    return (Listener(config, intake),)


def outbound(config: Config, store: Store) -> list[Service]:
    return [
        Sender(store, destination, CStoreTransport(destination, config.listener.ae_title))
        for destination in config.destinations
    ]
