"""Wake-ups between processes and machines, by PostgreSQL's LISTEN and NOTIFY.

One that is lost, as when the database restarts, only delays work until the next look.
"""

import threading
from contextlib import suppress
from typing import Any

import psycopg
from sqlalchemy.exc import SQLAlchemyError

from dicomnode.jobs.database import Database
from dicomnode.jobs.wakeups import POLL_SECONDS, Topic, Wakeups

CHANNEL = "dicomnode"
_DATABASE_AWAY = (SQLAlchemyError, psycopg.Error)


class SharedWakeups(Wakeups):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_listening, name="wake-ups", daemon=True)

    def subscribe(self, topic: Topic, bell: threading.Event) -> None:
        super().subscribe(topic, bell)
        if self._thread.ident is None:
            self._thread.start()

    def notify(self, topic: Topic) -> None:
        super().notify(topic)
        # The caller's work is committed, and must not look failed.
        with suppress(*_DATABASE_AWAY), self._database.read() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql(f"NOTIFY {CHANNEL}, '{topic}'")

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(2 * POLL_SECONDS)
        super().close()

    def _keep_listening(self) -> None:
        while not self._closing.is_set():
            with suppress(*_DATABASE_AWAY), self._database.read() as connection:
                try:
                    self._listen(connection.connection.driver_connection)
                finally:
                    connection.invalidate()  # it listens, so the pool must not lend it out
            self._closing.wait(POLL_SECONDS)

    def _listen(self, driver: Any) -> None:
        driver.execute(f"LISTEN {CHANNEL}")
        driver.commit()
        for topic in Topic:  # for what came while nobody listened
            super().notify(topic)
        while not self._closing.is_set():
            for notice in driver.notifies(timeout=POLL_SECONDS):
                with suppress(ValueError):  # a newer version's topic
                    super().notify(Topic(notice.payload))
