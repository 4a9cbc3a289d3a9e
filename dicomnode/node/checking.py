"""Tries all that a node depends on. It creates nothing and binds no port, so one may be running."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dicomnode.config import Config
from dicomnode.config.storage import MEGABYTE
from dicomnode.config.tls import ServerTls
from dicomnode.errors import DicomnodeError
from dicomnode.jobs.store import database_url, store_exists
from dicomnode.methods.configured import MethodLoader, load_configured_method
from dicomnode.node.explaining import explain_route
from dicomnode.node.logs import describe, silence_libraries
from dicomnode.node.probing import probe_destination
from dicomnode.node.remarks import Grade, Remark
from dicomnode.node.tls import server_context


def check_node(
    config: Config,
    file: Path | None = None,
    sender: str | None = None,
    load_method: MethodLoader = load_configured_method,
) -> Iterator[Remark]:
    silence_libraries()
    with ThreadPoolExecutor(len(config.destinations) or 1) as pool:  # while the model loads
        probes = [pool.submit(probe_destination, config, each) for each in config.destinations]
        yield _data_dir(config)
        if config.storage.database_url:
            yield _database(config)
        yield from _doors(config)
        method = None
        try:
            method = load_method(config)
        except DicomnodeError as error:
            yield Remark(Grade.FAILED, "model", str(error))
        else:
            name, weights = method.algorithm.method, method.algorithm.weights_digest[:12]
            yield Remark(Grade.OK, "model", f"{name}, weights {weights}, on {method.device_name}")
        if not probes:
            yield Remark(Grade.OK, "destinations", "none, so results stay in data_dir")
        for probe in probes:
            yield from probe.result()
    if file and method:
        yield from explain_route(config, method, file, sender)


def _data_dir(config: Config) -> Remark:
    folder = config.data_dir
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()):
        return Remark(Grade.FAILED, "data_dir", f"{nearest} is no folder that this user can write")
    free = shutil.disk_usage(nearest).free
    text = f"{folder}, {free // MEGABYTE:,} MB free"
    if free < config.storage.min_free_bytes:
        return Remark(Grade.FAILED, "data_dir", f"{text}: under storage.min_free_mb")
    return Remark(Grade.OK, "data_dir", text)


def _database(config: Config) -> Remark:
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    try:
        url = database_url(config)
        if store_exists(config):
            create_engine(url, poolclass=NullPool).connect().close()
    except DicomnodeError as error:
        return Remark(Grade.FAILED, "database", str(error))
    except DBAPIError as error:
        return Remark(Grade.FAILED, "database", describe(error))
    except ImportError:
        return Remark(Grade.FAILED, "database", "install dental-dicomnode[postgres]")
    return Remark(Grade.OK, "database", str(url))  # which hides the password


def _doors(config: Config) -> Iterator[Remark]:
    listener, stow = config.listener, config.listener.stow
    callers = ", ".join(f"{c.ae_title} at {c.address}" for c in listener.allowed_callers)
    where = f"{listener.ae_title} at {listener.host}:{listener.port}"
    yield _door("listener", f"{where}, for {callers or 'this machine'}", listener.tls)
    if stow:
        users = ", ".join(user.name for user in stow.users)
        yield _door("listener.stow", f"{stow.host}:{stow.port}, for {users}", stow.tls)
    yield _door("console", f"on {config.console.host}", config.console.tls)


def _door(section: str, text: str, tls: ServerTls | None) -> Remark:
    if tls is None:
        return Remark(Grade.OK, section, text)
    try:
        server_context(tls, f"{section}.tls")
    except DicomnodeError as error:
        return Remark(Grade.FAILED, section, str(error))
    certificates = " and client certificates" if tls.client_ca else ""
    return Remark(Grade.OK, section, f"{text}, with TLS{certificates}")
