"""The objects in one STOW-RS request, each taken in as soon as it is whole."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from python_multipart import MultipartParser

from dicomnode.jobs.arrivals import Identity, Origin
from dicomnode.node import stow_terms as terms
from dicomnode.node.header import identity_of, read_header
from dicomnode.node.intake import Intake, NoRoomError, RefusedError, refused
from dicomnode.node.reception import Incoming

MOST_OBJECTS = 10_000

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes what it cannot parse


class NotDicomError(RefusedError):
    status = 0xC000


class OtherStudyError(RefusedError):
    status = 0xC409  # PS3.18 I.2.2 leaves the code to us, within "cannot understand"


class TooManyObjectsError(Exception):
    pass


class Parts:
    """`write` blocks on the disk, and raises ValueError for what is not multipart."""

    def __init__(
        self,
        boundary: bytes,
        intake: Intake,
        origin: Origin,
        study_uid: str | None,
        folder: Path,
        limit_bytes: int,
    ) -> None:
        self._intake, self._origin, self._study_uid = intake, origin, study_uid
        self._folder, self._limit_bytes = folder, limit_bytes
        self._incoming = Incoming(folder, limit_bytes)
        self._stored: list[dict[str, Any]] = []
        self._failed: list[dict[str, Any]] = []
        self._only_for_want_of_room = True
        self.complete = False
        self.write = MultipartParser(
            boundary,
            {"on_part_data": self._on_data, "on_part_end": self._on_part, "on_end": self._on_end},
        ).write

    @property
    def count(self) -> int:
        return len(self._stored) + len(self._failed)

    @property
    def http_status(self) -> int:
        """PS3.18 10.5.3.1. A full disk gives 503, as many senders read no further than that."""
        if not self._failed:
            return 200
        if self._only_for_want_of_room:
            return 503
        return 202 if self._stored else 409

    def answer(self) -> dict[str, Any]:
        sequences = {terms.FAILED: self._failed, terms.STORED: self._stored}
        return {tag: {"vr": "SQ", "Value": items} for tag, items in sequences.items() if items}

    def close(self) -> None:
        self._incoming.close()

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._incoming.write(memoryview(data)[start:end])

    def _on_end(self) -> None:
        self.complete = True

    def _on_part(self) -> None:
        if self.count >= MOST_OBJECTS:
            raise TooManyObjectsError
        origin, identity = replace(self._origin, batch_position=self.count + 1), Identity()
        try:
            with self._incoming as incoming:
                file = incoming.whole(origin)
                identity = _identify(file, origin)
                if self._study_uid and identity.study_instance_uid != self._study_uid:
                    raise refused(origin, OtherStudyError("it is not of the study in the URL"))
                self._intake.accept(file, origin)
        except RefusedError as error:
            reason = {terms.FAILURE_REASON: {"vr": "US", "Value": [error.status]}}
            self._failed.append(_reference(identity) | reason)
            self._only_for_want_of_room &= isinstance(error, NoRoomError)
        else:
            self._stored.append(_reference(identity))
        self._incoming = Incoming(self._folder, self._limit_bytes)


def _identify(file: IO[bytes], origin: Origin) -> Identity:
    if file.read(132)[128:] != b"DICM":
        raise refused(origin, NotDicomError("a part of the request is not a DICOM file"))
    return identity_of(read_header(file))


def _reference(identity: Identity) -> dict[str, Any]:
    uids = {terms.CLASS_UID: identity.sop_class_uid, terms.INSTANCE_UID: identity.sop_instance_uid}
    return {tag: {"vr": "UI"} | ({"Value": [uid]} if uid else {}) for tag, uid in uids.items()}
