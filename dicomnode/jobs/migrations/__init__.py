"""Brings a database to the schema of this version. Alembic is imported only if it has work."""

import threading
from pathlib import Path

from sqlalchemy import inspect, text

from dicomnode.jobs.database import Database
from dicomnode.jobs.errors import StoreError

HEAD = "0001"
ADVISORY_LOCK = 0x44434D4E
_ALEMBIC = threading.Lock()  # it keeps its context in globals


def upgrade(database: Database) -> None:
    if _revision(database) == HEAD:
        return
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _ALEMBIC, database.write() as connection:
        if not database.is_sqlite:  # several roles may start at once
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": ADVISORY_LOCK})
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise StoreError(
                f"The database was written by a newer dicomnode; upgrade this one ({error})"
            ) from None


def _revision(database: Database) -> str | None:
    with database.read() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        return revision
