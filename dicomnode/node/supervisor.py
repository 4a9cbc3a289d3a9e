"""Puts a node together from its roles. This process never imports torch."""

import logging
from collections.abc import Collection
from typing import TYPE_CHECKING, Self

from dicomnode.config import Config
from dicomnode.jobs.outbox import pending_counts
from dicomnode.jobs.queue import recover_lapsed
from dicomnode.jobs.sharing import check_shared_folder
from dicomnode.jobs.store import Store, open_store
from dicomnode.memory import keep_freed_memory
from dicomnode.methods.configured import MethodLoader, load_configured_method
from dicomnode.node.cleaner import Cleaner
from dicomnode.node.connections import inbound, outbound
from dicomnode.node.intake import Intake
from dicomnode.node.keeper import Keeper
from dicomnode.node.logs import log
from dicomnode.node.roles import Role
from dicomnode.node.service import Periodic, Service

if TYPE_CHECKING:
    from dicomnode.console.service import ConsoleService

RECOVERY_SECONDS = 0.5


class Node:
    """Inside a `with` block it runs: the model is loaded and `port` takes images."""

    store: Store
    intake: Intake
    console: "ConsoleService"

    def __init__(
        self,
        config: Config,
        load_method: MethodLoader = load_configured_method,
        *,
        roles: Collection[Role] = tuple(Role),
    ) -> None:
        self.config = config
        self.roles = [role for role in Role if role in roles]
        self.keepers: list[Keeper] = []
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
        check_shared_folder(store)
        keep_freed_memory()
        self.intake = Intake(store, config.storage)
        # In every role, as its writes also keep the process on the database's clock.
        self._run(Periodic("recovery", RECOVERY_SECONDS, self._recover))
        if Role.WORKER in self.roles:
            self._start_workers()
        if Role.SENDER in self.roles:
            self._warn_of_stranded_deliveries()
            self._run(*outbound(config, store))
        if Role.CONSOLE in self.roles:
            self._start_console()
        # The port opens last: a node that cannot analyse acknowledges nothing.
        for keeper in self.keepers:
            keeper.wait_until_ready()
        if Role.LISTENER in self.roles:
            self._listener, *others = inbound(config, store, self.intake)
            self._run(*others, self._listener)
        if Role.CONSOLE in self.roles:
            self.console.parts.starting.clear()

    def _start_workers(self) -> None:
        from dicomnode.node.summariser import Summariser  # the other roles need no OpenCV

        config, store = self.config, self.store
        self.keepers = [
            Keeper(store, config, self._load_method, number)
            for number in range(1, config.workers.count + 1)
        ]
        self._run(*self.keepers, Summariser(store, config), Cleaner(store, config))

    def _start_console(self) -> None:
        from dicomnode.console.service import ConsoleService  # the other roles need no FastAPI

        self.console = ConsoleService(self.config, self.store, self.intake)
        self.console.parts.starting.set()
        self._run(self.console)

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
