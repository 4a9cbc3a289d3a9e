"""Records a received instance and its job."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam, or_, select

from dicomnode.dicom.kinds import ResultKind
from dicomnode.jobs.events import record_event
from dicomnode.jobs.priority import arrival_priority
from dicomnode.jobs.states import Channel, JobState, Verdict
from dicomnode.jobs.store import Store
from dicomnode.jobs.studies import touch_study
from dicomnode.jobs.tables import instances, jobs, now, results


@dataclass(frozen=True)
class Origin:
    sender: str
    """The calling AE title, or a user's name."""
    address: str | None = None
    channel: Channel = Channel.DIMSE
    batch_position: int = 1
    """Counts the objects of one association or request."""


@dataclass(frozen=True)
class Identity:
    """What a header says, as plain text; the fields are columns of `instances`."""

    sop_instance_uid: str | None = None
    sop_class_uid: str | None = None
    transfer_syntax_uid: str | None = None
    modality: str | None = None
    series_instance_uid: str | None = None
    study_instance_uid: str | None = None
    patient_id: str | None = None
    patient_name: str | None = None
    accession_number: str | None = None


_INSERT_INSTANCE = instances.insert().returning(instances.c.id)
_INSERT_JOB = jobs.insert().returning(jobs.c.id)
_OWN_RESULT = (
    select(results.c.kind)
    .outerjoin(jobs, jobs.c.id == results.c.job_id)
    .where(
        results.c.sop_instance_uid == bindparam("uid"),
        # A repaired copy may keep its source's UID, and the source may yet be corrected.
        or_(
            results.c.kind != ResultKind.SOURCE_COPY,
            jobs.c.sop_instance_uid.is_distinct_from(results.c.sop_instance_uid),
        ),
    )
    .limit(1)
)


def is_own_result(store: Store, sop_instance_uid: str | None) -> bool:
    with store.database.read() as connection:
        return connection.scalar(_OWN_RESULT, {"uid": sop_instance_uid}) is not None


def add_arrival(
    connection: Connection,
    origin: Origin,
    identity: Identity,
    *,
    size_bytes: int,
    file: str | None,
    verdict: Verdict | None = None,
    old_study: bool = False,
) -> int:
    """Its rows, in the caller's transaction. The caller wakes the workers after the commit."""
    moment = now()
    study_id = None
    # What is ruled out joins no study: our own summary, sent back, would ask for the next.
    if identity.study_instance_uid and not verdict:
        study_id = touch_study(connection, identity.study_instance_uid, identity.patient_id)
    instance = asdict(identity) | {
        "received_at": moment,
        "channel": origin.channel,
        "sender": origin.sender,
        "sender_address": origin.address,
        "study_id": study_id,
        "size_bytes": size_bytes,
        "file": file,
    }
    job = {
        "instance_id": connection.execute(_INSERT_INSTANCE, instance).scalar_one(),
        "sop_instance_uid": identity.sop_instance_uid,
        "sender": origin.sender,
        "batch_position": origin.batch_position,
        "created_at": moment,
    }
    if verdict:
        job |= asdict(verdict) | {"state": verdict.cause.job_state, "finished_at": moment}
    else:
        priority = arrival_priority(
            connection, origin.sender, origin.batch_position, old_study=old_study
        )
        job |= {"state": JobState.QUEUED, "priority": priority}
    job_id: int = connection.execute(_INSERT_JOB, job).scalar_one()
    record_event(connection, "received", f"from {origin.sender}", job_id=job_id)
    if verdict:
        record_event(connection, verdict.cause.job_state, verdict.reason, job_id=job_id)
    return job_id
