"""Removes files that no row names, which a kill between the two can leave."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from sqlalchemy import Table, select

from dicomnode.jobs.clock import now
from dicomnode.jobs.spool import IMAGES, RESULTS
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import instances, results, store_facts

IN_USE = timedelta(days=2)
"""Today's and yesterday's folders may hold a file whose row is about to be written."""


def sweep_strays(store: Store, days: float) -> Iterator[int]:
    """Yields how many it took from each day's folder.

    After a restore or with a new database, a file without a row may be an acknowledged image.
    So it stays as long as any other, and for ever if it is older than the database.
    """
    last_day = (now() - max(IN_USE, timedelta(days=days + 1))).date()
    with store.database.read() as connection:
        began = connection.scalars(select(store_facts.c.created_at)).one().date()
    for area, table in ((IMAGES, instances), (RESULTS, results)):
        for day, folder in list(store.spool.days(area)):
            if began <= day <= last_day:
                yield _sweep(store, table, folder)


def _sweep(store: Store, table: Table, folder: Path) -> int:
    prefix = folder.relative_to(store.spool.root).as_posix()
    names = [f"{prefix}/{path.name}" for path in folder.glob("*.dcm")]
    strays = set(names)
    with store.database.read() as connection:
        for start in range(0, len(names), 500):
            some = table.c.file.in_(names[start : start + 500])
            strays.difference_update(connection.scalars(select(table.c.file).where(some)))
    for name in strays:
        store.spool.remove(name)
    with suppress(OSError):  # unless it is empty
        folder.rmdir()
    return len(strays)
