"""The job store: all that listener, workers and senders know of each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from dicomnode.config import Config
from dicomnode.errors import ConfigError
from dicomnode.jobs import migrations
from dicomnode.jobs.database import Database
from dicomnode.jobs.errors import StoreError
from dicomnode.jobs.spool import Spool
from dicomnode.jobs.wakeups import Wakeups

SQLITE_FILE = "dicomnode.sqlite"


@dataclass(frozen=True)
class Store:
    database: Database
    spool: Spool
    wakeups: Wakeups

    def close(self) -> None:
        self.wakeups.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_store(config: Config) -> Store:
    """Creates or upgrades it as needed."""
    url = database_url(config)
    try:
        spool = Spool(config.data_dir)
        database = Database(url)
    except OSError as error:
        raise StoreError(
            f"Cannot use {error.filename}: {error.strerror}. Set data_dir to a folder of your own"
        ) from None
    except ImportError:
        raise ConfigError(
            "storage.database_url: PostgreSQL needs `pip install 'dental-dicomnode[postgres]'`"
        ) from None
    try:
        migrations.upgrade(database)
        database.set_clock()
    except DBAPIError as error:
        database.close()
        raise StoreError(f"Cannot open the database {url}: {error.orig}") from None
    except StoreError:
        database.close()
        raise
    if database.is_sqlite:
        return Store(database, spool, Wakeups())
    from dicomnode.jobs.notifications import SharedWakeups

    return Store(database, spool, SharedWakeups(database))


def store_exists(config: Config) -> bool:
    """So that looking at the jobs creates nothing."""
    url = database_url(config)
    try:
        return url.get_backend_name() != "sqlite" or Path(url.database or "").exists()
    except OSError as error:
        raise StoreError(
            f"Cannot read {url.database}: {error.strerror}. Run this as the node's user"
        ) from None


def database_url(config: Config) -> URL:
    if config.storage.database_url is None:
        return URL.create("sqlite", database=str(config.data_dir / SQLITE_FILE))
    try:
        url = make_url(config.storage.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(config.data_dir / url.database))
    raise ConfigError(
        "storage.database_url: write postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE"
    )
