"""Applies [retention], at the start and then every hour."""

import logging
from collections.abc import Iterator

from dicomnode.config import Config
from dicomnode.jobs.retention import count_overdue, forget_history, purge_jobs, purge_studies
from dicomnode.jobs.store import Store
from dicomnode.jobs.strays import sweep_strays
from dicomnode.node.logs import log
from dicomnode.node.service import Loop

HOUR, DAY = 3600, 86_400
BREATH_SECONDS = 0.02
"""Between batches, so that an image on its way gets the database."""


class Cleaner(Loop):
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._settings = config.retention
        self._overdue = 0
        # With no destination, a file that a restored database does not know is the only copy.
        self._sweeps = bool(config.destinations) or not self._settings.keep_undelivered
        shortest = DAY * min(self._settings.days, self._settings.skipped_days)
        super().__init__("retention", min(HOUR, max(1, shortest / 10)))

    def step(self) -> bool:
        store, settings = self._store, self._settings
        jobs = self._total(purge_jobs(store, settings))
        studies = self._total(purge_studies(store, settings))
        self._total(forget_history(store, settings))
        strays = self._total(sweep_strays(store, settings.days)) if self._sweeps else 0
        if jobs or studies or strays:
            store.database.forget_old_pages()
            log("purged", f"Purged {jobs} jobs, {studies} studies and {strays} stray files")
        if not self.stopping.is_set():
            self._tell_of_overdue()
        return False

    def _total(self, batches: Iterator[int]) -> int:
        total = 0
        while not self.stopping.is_set() and (count := next(batches, None)) is not None:
            total += count
            self.stopping.wait(BREATH_SECONDS)
        return total

    def _tell_of_overdue(self) -> None:
        before, self._overdue = self._overdue, count_overdue(self._store, self._settings)
        if self._overdue > before:
            message = (
                f"{self._overdue} jobs are kept past their time, as no destination is known to"
                " hold their results; see retention.keep_undelivered"
            )
            log("retention_overdue", message, logging.WARNING, count=self._overdue)
