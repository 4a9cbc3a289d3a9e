"""Takes an object into the store, whichever way it came. It decodes no pixels."""

import logging
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import chain
from typing import IO

from sqlalchemy.exc import SQLAlchemyError

from dicomnode.config.storage import MEGABYTE, StorageSettings
from dicomnode.dicom.gate import rule_out
from dicomnode.errors import DicomnodeError
from dicomnode.jobs.arrivals import Origin, add_arrival, is_own_result
from dicomnode.jobs.states import Cause, Verdict
from dicomnode.jobs.store import Store
from dicomnode.jobs.wakeups import Topic
from dicomnode.node.grouping import GroupCommit
from dicomnode.node.header import identity_of, is_old_study, read_header
from dicomnode.node.logs import describe, log

CONCURRENT_WRITES = 8
"""Enough to overlap their syncs, and few enough to leave connections for workers and senders."""


class RefusedError(DicomnodeError):
    """Nothing was stored, so the sender must keep the object."""

    status: int
    """For C-STORE, and as STOW-RS's failure reason."""


class NoRoomError(RefusedError):
    status = 0xA700  # PS3.4 B.2.3: out of resources; senders try again


class TooLargeError(RefusedError):
    status = 0xC001  # not 0xA7xx, as sending it again cannot help


class Intake:
    def __init__(self, store: Store, limits: StorageSettings) -> None:
        self._store = store
        self._limits = limits
        self._writers = threading.Semaphore(CONCURRENT_WRITES)
        self._group = GroupCommit(store.database)

    def accept(self, file: IO[bytes], origin: Origin, *, prefix: bytes = b"") -> int:
        """Returns the job's id once all is synced to disk, or raises RefusedError.

        `prefix` followed by `file` is a Part 10 file. Of one over the limit, a part is enough.
        """
        try:
            with self._writers:
                return self._accept(file, origin, prefix)
        except RefusedError as error:
            raise refused(origin, error) from None
        except (OSError, SQLAlchemyError) as error:
            raise refused(origin, NoRoomError(f"cannot store: {describe(error)}")) from None

    def _accept(self, file: IO[bytes], origin: Origin, prefix: bytes) -> int:
        store, size = self._store, file.seek(0, os.SEEK_END)
        header = read_header(file, prefix)
        identity = identity_of(header)
        verdict = None
        if is_own_result(store, identity.sop_instance_uid):
            verdict = Verdict(Cause.OWN_RESULT, "this is one of the node's own results")
        elif reason := rule_out(header):
            verdict = Verdict(Cause.OUT_OF_SCOPE, reason)
        self._check_room(0 if verdict else size)
        if verdict:
            name, identity = None, replace(identity, patient_name=None)
        else:
            name = store.spool.add_image(chain([prefix], _pieces(file)))
        record = partial(
            add_arrival,
            origin=origin,
            identity=identity,
            size_bytes=len(prefix) + size,
            file=name,
            verdict=verdict,
            old_study=is_old_study(header),
        )
        try:
            job_id = self._group.commit(record)
        except SQLAlchemyError:
            if name and store.database.is_sqlite:  # a server may have committed, its answer lost
                store.spool.remove(name)
            raise
        message = f"Job {job_id} received from {origin.sender}"
        if verdict:
            log("job_skipped", f"{message} and skipped: {verdict.reason}", job=job_id)
        else:
            store.wakeups.notify(Topic.JOBS)
            log("job_received", message, job=job_id)
        return job_id

    def _check_room(self, size: int) -> None:
        limits = self._limits
        if size > limits.max_object_bytes:
            raise TooLargeError(f"larger than storage.max_object_mb, {limits.max_object_mb:g} MB")
        free = self._store.spool.free_bytes()
        if free - size < limits.min_free_bytes:
            raise NoRoomError(f"the disk is nearly full: {free // MEGABYTE} MB are free")


def _pieces(file: IO[bytes]) -> Iterable[bytes]:
    if isinstance(file, BytesIO):
        return [file.getvalue()]  # which copies nothing
    file.seek(0)
    return iter(partial(file.read, 1 << 20), b"")


def refused(origin: Origin, error: RefusedError) -> RefusedError:
    """Logs it, and hands it back."""
    message = f"Refused an object from {origin.sender} with 0x{error.status:04X}: {error}"
    log("object_refused", message, logging.WARNING, status=error.status)
    return error
