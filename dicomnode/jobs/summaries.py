"""Which studies are due a summary, what it is made from, and storing it once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select

from dicomnode.analysis.summary import Outcome, StudyImage
from dicomnode.dicom.kinds import Predecessor, ResultKind
from dicomnode.jobs.analysed import Addressed
from dicomnode.jobs.clock import now
from dicomnode.jobs.completion import add_results, result_files, stored_findings
from dicomnode.jobs.events import record_event
from dicomnode.jobs.queue import LeaseLostError
from dicomnode.jobs.states import Cause, Channel, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import instances, jobs, results, studies
from dicomnode.jobs.wakeups import Topic

MOST_JOBS = 1000
"""No study is so large, but a device that gives all its images one study UID makes one."""


@dataclass(frozen=True)
class QuietStudy:
    id: int
    study_instance_uid: str
    last_received_at: datetime


@dataclass(frozen=True)
class Member:
    image: StudyImage
    job_id: int
    sender: str
    file: str | None
    priority: int


@dataclass(frozen=True)
class Contents:
    members: tuple[Member, ...]
    """Empty where no radiograph was analysed or failed, as there is then nothing to say."""
    predecessors: tuple[Predecessor, ...]
    superseded: frozenset[str]
    """The UIDs of the study's summaries, but for the latest."""


class StudyTooLargeError(Exception):
    pass


NEXT_QUIET = (
    select(studies.c.id, studies.c.study_instance_uid, studies.c.last_received_at)
    .where(
        studies.c.summary_wanted,
        studies.c.purged_at.is_(None),
        studies.c.last_received_at < bindparam("since"),
        ~exists().where(
            instances.c.study_id == studies.c.id,
            exists().where(
                jobs.c.instance_id == instances.c.id,
                # Not by state, whose index SQLite would walk for each image of a backlog.
                func.coalesce(jobs.c.analysed_at, jobs.c.finished_at).is_(None),
            ),
        ),
    )
    .order_by(studies.c.last_received_at)
    .limit(1)
)
_original, _later = jobs.alias("original"), jobs.alias("later")
_its_instance = instances.alias("its_instance")
_MOVED_AWAY = exists().where(
    _later.c.source_uid == jobs.c.source_uid,
    _later.c.id > jobs.c.id,
    _its_instance.c.id == _later.c.instance_id,
    _its_instance.c.channel != Channel.UPLOAD,
    _its_instance.c.study_id != instances.c.study_id,
)
_JOBS = (
    select(
        *jobs.c["id", "instance_id", "sender", "priority", "state", "cause", "reason"],
        *jobs.c["duplicate_of", "predecessor_id", "analysed_at"],
        func.coalesce(jobs.c.source_uid, _original.c.source_uid, jobs.c.sop_instance_uid).label(
            "uid"
        ),
        # A duplicate counts where its original does not, being an upload.
        func.coalesce(jobs.c.findings, _original.c.findings).label("findings"),
        instances.c.file,
        _MOVED_AWAY.label("moved_away"),
    )
    .join_from(instances, jobs)
    .outerjoin(_original, _original.c.id == jobs.c.duplicate_of)
    .where(instances.c.study_id == bindparam("study"), instances.c.channel != Channel.UPLOAD)
    .order_by(jobs.c.id)
    .limit(MOST_JOBS + 1)
)


def next_quiet_study(store: Store, quiet_seconds: float) -> QuietStudy | None:
    """One with news, none of it recent, and no image that waits to be analysed."""
    since = now() - timedelta(seconds=quiet_seconds)
    with store.database.read() as connection:
        row = connection.execute(NEXT_QUIET, {"since": since}).first()
    return QuietStudy(*row) if row else None


def read_contents(store: Store, study_id: int) -> Contents:
    with store.database.read() as connection:
        rows = connection.execute(_JOBS, {"study": study_id}).all()
        if len(rows) > MOST_JOBS:
            raise StudyTooLargeError
        # Where every image of a study was corrected into this one, its summary is replaced too.
        emptied = [
            other
            for other in _studies_of(connection, [row.predecessor_id for row in rows])
            if other != study_id and not _members(connection.execute(_JOBS, {"study": other}).all())
        ]
        latest = (_latest_summary(connection, each) for each in (study_id, *emptied))
        made = select(results.c.sop_instance_uid).where(results.c.study_id == study_id)
        superseded = frozenset(connection.scalars(made.order_by(results.c.id.desc()).offset(1)))
        return Contents(_members(rows), tuple(filter(None, latest)), superseded)


def store_summary(store: Store, study: QuietStudy, summary: Addressed, priority: int) -> bool:
    """False if it was made before, another process was quicker, or an image came meanwhile."""
    same = exists().where(
        results.c.study_id == study.id,
        results.c.sop_instance_uid == str(summary.result.sop_instance_uid),
    )
    with store.database.read() as connection:
        made_before = connection.scalar(select(same))
    if made_before:
        pass_over(store, study)
        return False
    try:
        with (
            result_files(store.spool, f"study{study.id}", [summary]) as files,
            store.database.write() as connection,
        ):
            if not _take(connection, study, summarised_at=now()):
                raise LeaseLostError
            uid = study.study_instance_uid
            add_results(connection, [summary], files, uid, priority=priority, study_id=study.id)
            record_event(connection, "summarised", study_id=study.id)
    except LeaseLostError:
        return False
    store.wakeups.notify(Topic.DELIVERIES)
    return True


def pass_over(store: Store, study: QuietStudy, trouble: str | None = None) -> None:
    """The study gets no summary until it has another image."""
    with store.database.write(synced=False) as connection:
        if _take(connection, study) and trouble:
            record_event(connection, "summary_failed", trouble, study_id=study.id)


def _take(connection: Connection, study: QuietStudy, **columns: Any) -> bool:
    as_it_was_read = (
        studies.c.id == study.id,
        studies.c.summary_wanted,
        studies.c.last_received_at == study.last_received_at,
    )
    update = studies.update().where(*as_it_was_read).values(summary_wanted=False, **columns)
    return bool(connection.execute(update).rowcount)


def _members(rows: Sequence[Row[*tuple[Any, ...]]]) -> tuple[Member, ...]:
    """Each image once, by its latest analysis; a later version that failed is listed as well."""
    standing: dict[object, Member] = {}
    failed_since: dict[object, Member] = {}
    for row in rows:
        key = row.uid or row.instance_id
        earlier = standing.get(key)
        analysed = earlier is not None and earlier.image.outcome is Outcome.ANALYSED
        failed_since.pop(key, None)
        if row.cause == Cause.DUPLICATE and analysed:
            continue
        member = Member(_image(row), row.duplicate_of or row.id, row.sender, row.file, row.priority)
        if analysed and member.image.outcome is Outcome.FAILED:
            failed_since[key] = member
        else:
            standing[key] = member
    members = (*standing.values(), *failed_since.values())
    return members if any(m.image.outcome is not Outcome.SKIPPED for m in members) else ()


def _image(row: Row[*tuple[Any, ...]]) -> StudyImage:
    uid = row.uid or "none"
    if row.moved_away:
        return StudyImage(uid, Outcome.SKIPPED, reason="sent again for another patient or study")
    if row.findings:
        return StudyImage(uid, Outcome.ANALYSED, stored_findings(row.findings))
    if row.analysed_at or row.duplicate_of:
        return StudyImage(uid, Outcome.SKIPPED, reason="purged from the node; see its own report")
    outcome = Outcome.SKIPPED if row.state == JobState.SKIPPED else Outcome.FAILED
    return StudyImage(uid, outcome, reason=row.reason)


def _studies_of(connection: Connection, job_ids: Sequence[int | None]) -> Sequence[int]:
    query = select(instances.c.study_id).join(jobs).where(jobs.c.id.in_(set(job_ids) - {None}))
    return connection.scalars(query.distinct().order_by(instances.c.study_id)).all()


def _latest_summary(connection: Connection, study_id: int) -> Predecessor | None:
    query = select(results.c.sop_instance_uid, results.c.study_instance_uid)
    row = connection.execute(
        query.where(results.c.study_id == study_id).order_by(results.c.id.desc()).limit(1)
    ).first()
    return Predecessor(ResultKind.SUMMARY, *row) if row else None
