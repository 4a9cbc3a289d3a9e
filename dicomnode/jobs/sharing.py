"""Makes sure that all who share a database also share its files.

A listener with a folder of its own would acknowledge images that no worker can read, and a
worker with one would fail every job that it takes.
"""

import secrets

from sqlalchemy import select

from dicomnode.jobs.errors import StoreError
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import store_facts


def check_shared_folder(store: Store) -> None:
    """The first node to start leaves a mark in its folder, which all later ones must find."""
    if store.database.is_sqlite:
        return
    with store.database.write() as connection:
        mark = connection.scalars(select(store_facts.c.folder_mark).with_for_update()).one()
        if mark is None:
            store.spool.leave_mark(mark := secrets.token_hex(8))
            connection.execute(store_facts.update().values(folder_mark=mark))
    if not (path := store.spool.mark_path(mark)).exists():
        raise StoreError(
            f"data_dir: {store.spool.root} is not the folder that holds this database's files."
            f" Mount the shared folder there. If that is lost for good, create the file {path}"
        )
