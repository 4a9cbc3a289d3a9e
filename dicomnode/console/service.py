"""The console as a part of a running node."""

from dicomnode.config import Config
from dicomnode.jobs.store import Store
from dicomnode.node.intake import Intake


class ConsoleService:
    def __init__(self, config: Config, store: Store, intake: Intake) -> None:
        self._config, self._store, self._intake = config, store, intake

    def start(self) -> None:
        pass

    def request_stop(self) -> None:
        pass

    def join(self) -> None:
        pass
