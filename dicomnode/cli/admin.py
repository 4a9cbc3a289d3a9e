"""What the commands share that work on a node's store, whether or not the node is running."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING

from dicomnode.jobs.errors import JobError

if TYPE_CHECKING:
    from dicomnode.config import Config
    from dicomnode.jobs.store import Store


def existing_node(config: Path | None) -> tuple["Config", "Store"]:
    from dicomnode.config import load_config
    from dicomnode.jobs.store import open_store, store_exists

    settings = load_config(config)
    if not store_exists(settings):
        raise JobError(f"No node has run with its data in {settings.data_dir}; is --config right?")
    return settings, open_store(settings)


def existing_store(config: Path | None) -> "Store":
    return existing_node(config)[1]


def local_user() -> str:
    try:
        return getpass.getuser()
    except OSError:  # a container's user often has no name
        return "command line"
