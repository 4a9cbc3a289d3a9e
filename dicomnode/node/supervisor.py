"""Puts a whole node together. Neither this process nor the listener in it imports torch."""

import logging
from typing import Self

from dicomnode.config import Config
from dicomnode.jobs.outbox import pending_counts
from dicomnode.jobs.queue import recover_lapsed
from dicomnode.jobs.store import Store, open_store
from dicomnode.node.cstore import CStoreTransport
from dicomnode.node.intake import Intake
from dicomnode.node.keeper import Keeper
from dicomnode.node.listener import Listener
from dicomnode.node.logs import log
from dicomnode.node.messages import MethodLoader
from dicomnode.node.process import load_configured_method
from dicomnode.node.sender import Sender
from dicomnode.node.service import Periodic, Service

RECOVERY_SECONDS = 0.5


class Node:
    """Inside a `with` block it runs: the model is loaded and `port` takes images."""

    store: Store
    intake: Intake
    keepers: list[Keeper]

    def __init__(self, config: Config, load_method: MethodLoader = load_configured_method) -> None:
        self.config = config
        self._load_method = load_method
        self._running: list[Service] = []

    @property
    def port(self) -> int:
        return self._listener.port

    def __enter__(self) -> Self:
        self.store = open_store(self.config)
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        services, self._running = self._running[::-1], []
        for service in services:
            service.request_stop()
        for service in services:
            service.join()
        self.store.close()

    def _start(self) -> None:
        config, store = self.config, self.store
        log("starting", f"Keeping data in {config.data_dir}")
        self._warn_of_stranded_deliveries()
        self.keepers = [
            Keeper(store, config, self._load_method, number)
            for number in range(1, config.workers.count + 1)
        ]
        self._run(*self.keepers, Periodic("recovery", RECOVERY_SECONDS, self._recover))
        for destination in config.destinations:
            transport = CStoreTransport(destination, config.listener.ae_title)
            self._run(Sender(store, destination, transport))
        # The port opens last: a node that cannot analyse acknowledges nothing.
        for keeper in self.keepers:
            keeper.wait_until_ready()
        self.intake = Intake(store, config.storage)
        self._listener = Listener(config, self.intake)
        self._run(self._listener)

    def _run(self, *services: Service) -> None:
        for service in services:
            self._running.append(service)
            service.start()

    def _recover(self) -> None:
        for job_id in recover_lapsed(self.store):
            log("job_recovered", f"Job {job_id} was interrupted", logging.WARNING, job=job_id)

    def _warn_of_stranded_deliveries(self) -> None:
        configured = {destination.name for destination in self.config.destinations}
        for name, count in pending_counts(self.store).items():
            if name not in configured:
                message = f'{count} results wait for "{name}", which is not in [[destinations]]'
                log("destination_unknown", message, logging.WARNING, destination=name)
