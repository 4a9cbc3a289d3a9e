"""The console as a part of a running node."""

import logging

from dicomnode.config import Config
from dicomnode.config.console import USUAL_PORT
from dicomnode.console.access import Access
from dicomnode.console.app import build_app
from dicomnode.console.context import UPLOAD_SECONDS, Console
from dicomnode.console.darkroom import Darkroom
from dicomnode.errors import ConfigError
from dicomnode.jobs.store import Store
from dicomnode.node.http import HttpService
from dicomnode.node.intake import Intake
from dicomnode.node.logs import log
from dicomnode.node.service import Periodic


class ConsoleService(HttpService):
    def __init__(self, config: Config, store: Store, intake: Intake) -> None:
        self.parts = Console(config, store, intake, Access(config), Darkroom())
        settings = config.console
        port = USUAL_PORT if settings.port is None else settings.port
        super().__init__("console", build_app(self.parts), settings.host, port, settings.tls)
        self._sweeper = Periodic("uploads", UPLOAD_SECONDS, self.parts.sweep_uploads)

    def start(self) -> None:
        self.parts.access.prepare()
        self._sweeper.start()
        try:
            super().start()
        except ConfigError as error:
            if self.parts.config.console.port is not None:
                raise
            self.port = 0
            super().start()  # fails in the same way if the port was not the trouble
            message = f"{error}. For now the console has port {self.port}"
            log("console_moved", message, logging.WARNING)
        url = self.url.replace("//0.0.0.0:", "//localhost:").replace("//[::]:", "//localhost:")
        self.parts.access.announce(url)
        message = f"The console is at {url}; `dicomnode console` shows how to sign in"
        log("console_ready", message, url=url)

    def request_stop(self) -> None:
        super().request_stop()
        self._sweeper.request_stop()

    def join(self) -> None:
        super().join()
        self._sweeper.join()
        self.parts.darkroom.close()
