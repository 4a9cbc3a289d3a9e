"""Lets arrivals of the same moment share one transaction, and so one sync."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from sqlalchemy import Connection

from dicomnode.jobs.database import Database

Record = Callable[[Connection], int]


class GroupCommit:
    """Nobody waits for company: a group is whoever came while the last one was being synced."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: deque[tuple[Record, Future[int]]] = deque()
        self._turn = threading.Lock()

    def commit(self, record: Record) -> int:
        """Returns what `record` does, once that is on disk. A group fails as a whole."""
        if not self._database.is_sqlite:  # A server groups its syncs itself.
            with self._database.write() as connection:
                return record(connection)
        outcome: Future[int] = Future()
        self._waiting.append((record, outcome))
        with self._turn:
            if not outcome.done():
                self._commit_all()
        return outcome.result()

    def _commit_all(self) -> None:
        group = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            with self._database.write() as connection:
                results = [record(connection) for record, _ in group]
        except Exception as error:  # noqa: BLE001  Each member raises it.
            for _, outcome in group:
                outcome.set_exception(error)
            return
        for (_, outcome), result in zip(group, results, strict=True):
            outcome.set_result(result)
