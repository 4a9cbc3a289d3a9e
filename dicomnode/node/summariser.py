"""Sums up each study that has gone quiet, in a thread of its own, so that no image waits for it."""

import logging

from pydicom import Dataset
from sqlalchemy.exc import SQLAlchemyError

from dicomnode.analysis.summary import Outcome, summarise
from dicomnode.config import Config
from dicomnode.dicom.decoding import read_file
from dicomnode.dicom.kinds import Result
from dicomnode.dicom.reading import tolerating_values
from dicomnode.dicom.repair import repair_values
from dicomnode.dicom.summary import encode_summary
from dicomnode.errors import UnreadableError
from dicomnode.jobs import summaries
from dicomnode.jobs.analysed import Addressed
from dicomnode.jobs.store import Store
from dicomnode.jobs.summaries import Contents, Member, QuietStudy, StudyTooLargeError
from dicomnode.node.addressing import summary_recipients
from dicomnode.node.logs import describe, log
from dicomnode.node.service import Loop

LONGEST_LOOK_SECONDS = 2.0


class Summariser(Loop):
    def __init__(self, store: Store, config: Config) -> None:
        super().__init__("summaries", min(config.summary.quiet_seconds, LONGEST_LOOK_SECONDS))
        self._store = store
        self._config = config

    def step(self) -> bool:
        study = summaries.next_quiet_study(self._store, self._config.summary.quiet_seconds)
        if study is None:
            return False
        try:
            self._summarise(study)
        except (OSError, SQLAlchemyError):
            raise  # no fault of the study's, which stays due
        except StudyTooLargeError:
            self._give_up(study, f"it has over {summaries.MOST_JOBS} jobs")
        except _NoHeaderError:
            self._give_up(study, "none of its images can be read")
        except Exception as error:  # noqa: BLE001  One study must not hold up the others.
            self._give_up(study, describe(error))
        return True

    def _summarise(self, study: QuietStudy) -> None:
        contents = summaries.read_contents(self._store, study.id)
        destinations = self._config.destinations
        images = ((self._header(member), member.sender) for member in contents.members)
        names = summary_recipients(destinations, images)
        if not contents.members or (destinations and not names):
            summaries.pass_over(self._store, study)
            return
        summary = Addressed(self._encode(study, contents), names)
        last = max(member.priority for member in contents.members)  # behind its own images
        if summaries.store_summary(self._store, study, summary, last):
            message = f"Study {study.id} summarised: {len(contents.members)} images"
            log("study_summarised", message, study=study.id)

    def _encode(self, study: QuietStudy, contents: Contents) -> Result:
        # The latest, as a correction comes after what it corrects.
        ours = [m for m in reversed(contents.members) if m.image.outcome is not Outcome.SKIPPED]
        header = next(filter(None, map(self._header, ours)), None)
        if header is None:
            raise _NoHeaderError
        header.pop("StudyInstanceUID", None)  # it may have come without a valid one
        header.StudyInstanceUID = study.study_instance_uid
        summary = summarise([m.image for m in contents.members], self._config.analysis.bands)
        return encode_summary(
            summary, header, predecessors=contents.predecessors, superseded=contents.superseded
        )

    def _header(self, member: Member) -> Dataset | None:
        if member.file is None:
            return None
        path, most = self._store.spool.path(member.file), self._config.analysis.max_pixels
        try:
            with tolerating_values():
                header = read_file(path, max_pixels=most, stop_before_pixels=True)
                repair_values(header)
        except UnreadableError:
            return None
        return header

    def _give_up(self, study: QuietStudy, why: str) -> None:
        summaries.pass_over(self._store, study, why)
        message = f"Study {study.id} gets no summary: {why}"
        log("summary_failed", message, logging.ERROR, study=study.id)


class _NoHeaderError(Exception):
    pass
