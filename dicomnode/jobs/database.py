"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects import sqlite

from dicomnode.jobs import clock

BUSY_SECONDS = 30
_NOTICE_A_DEAD_SERVER = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 1000 * BUSY_SECONDS,
}
# The limit frees the rows that a machine had locked when its power went.
_BEGIN_ON_SERVER = (
    "SELECT clock_timestamp(),"
    f" set_config('idle_in_transaction_session_timeout', '{BUSY_SECONDS}s', true)"
)


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        on_server = {k: v for k, v in _NOTICE_A_DEAD_SERVER.items() if k not in url.query}
        self.engine = create_engine(
            url,
            hide_parameters=True,  # or an error would put patient data in the log
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": BUSY_SECONDS} if self.is_sqlite else on_server,
        )
        # SQLite's own way to wait for the write lock is to sleep and look again.
        self._sqlite_writer = threading.Lock()
        if self.is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)
            # The WAL files inherit this mode. Never open an existing file: closing it
            # would drop the locks that SQLite holds on it in this process.
            if url.database and not Path(url.database).exists():
                Path(url.database).touch(mode=0o600)

    def read(self) -> Connection:
        """For a `with` block of queries; it never waits for a writer."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, synced: bool = True) -> Iterator[Connection]:
        """One transaction. Leave `synced` on unless a power cut would only repeat harmless work."""
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                clock.follow(lambda: connection.exec_driver_sql(_BEGIN_ON_SERVER).scalar_one())
                yield connection
            return
        with self._sqlite_writer, self.engine.begin() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def set_clock(self) -> None:
        """Every write does so too."""
        if not self.is_sqlite:
            with self.write():
                pass

    def forget_old_pages(self) -> None:
        """Empties SQLite's log, which still holds what was purged, unless a reader needs it."""
        if self.is_sqlite:
            with self._sqlite_writer, self.read() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout = 200")  # writers wait meanwhile
                try:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")

    def close(self) -> None:
        self.engine.dispose()


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    _switch_to_wal(connection)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # purged patient fields leave the file too


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """Of two that switch a new file at once, SQLite refuses one without its usual wait."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def upsert(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)
