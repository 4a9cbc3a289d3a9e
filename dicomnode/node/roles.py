"""The parts into which a node can be split. The command line imports this, so it is light."""

from enum import StrEnum


class Role(StrEnum):
    LISTENER = "listener"
    WORKER = "worker"
    SENDER = "sender"
    CONSOLE = "console"
