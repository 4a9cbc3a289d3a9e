"""What earlier jobs made of the same image."""

from dataclasses import dataclass

from sqlalchemy import bindparam, exists, func, or_, select

from dicomnode.dicom.kinds import Predecessor, ResultKind
from dicomnode.jobs.analysed import Identified
from dicomnode.jobs.events import record_event
from dicomnode.jobs.outbox import add_delivery
from dicomnode.jobs.queue import Claim
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import Channel
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import deliveries, instances, jobs, results
from dicomnode.jobs.wakeups import Topic


@dataclass(frozen=True)
class History:
    duplicate_of: int | None = None
    """The job that has made these very results."""
    predecessor_id: int | None = None
    predecessors: tuple[Predecessor, ...] = ()


_SAME_ANALYSIS = select(jobs.c.id).where(jobs.c.analysis_key == bindparam("key"))
_LATEST_ANALYSIS = (
    select(func.max(jobs.c.id))
    .join(instances)
    .where(
        jobs.c.source_uid == bindparam("uid"),
        jobs.c.id < bindparam("job"),
        # What was only tried in the console is in no PACS, and must not hide what is.
        or_(
            instances.c.channel != Channel.UPLOAD,
            exists().where(results.c.job_id == jobs.c.id, deliveries.c.result_id == results.c.id),
        ),
    )
)
_RESULTS = select(results.c.kind, results.c.sop_instance_uid, results.c.study_instance_uid).where(
    results.c.job_id == bindparam("job")
)


def look_back(store: Store, job_id: int, image: Identified) -> History:
    with store.database.read() as connection:
        if same := connection.scalar(_SAME_ANALYSIS, {"key": image.analysis_key}):
            return History(duplicate_of=same)
        latest = connection.scalar(_LATEST_ANALYSIS, {"uid": image.source_uid, "job": job_id})
        if latest is None:
            return History()
        rows = connection.execute(_RESULTS, {"job": latest})
        earlier = tuple(Predecessor(ResultKind(kind), uid, study) for kind, uid, study in rows)
    return History(predecessor_id=latest, predecessors=earlier)


def forward_results(store: Store, claim: Claim, image: Identified, earlier_job: int) -> list[str]:
    """On a resend, what was made before goes to destinations added since. Returns their names."""
    of_job = results.c.job_id == earlier_job
    kept = select(results.c.id, results.c.kind).where(of_job, results.c.file.is_not(None))
    addressed = select(deliveries.c.result_id, deliveries.c.destination).join(results).where(of_job)
    with store.database.write(synced=False) as connection:
        stored = connection.execute(kept.order_by(results.c.id).with_for_update()).all()
        known = {tuple(row) for row in connection.execute(addressed)}
        new = [
            (result_id, name)
            for result_id, kind in stored
            for name in image.recipients.get(kind, ())
            if (result_id, name) not in known
        ]
        if not new:
            return []
        for result_id, name in new:
            add_delivery(connection, result_id, name, claim.priority)
        record_event(connection, "forwarded", f"on job {claim.job_id}'s resend", job_id=earlier_job)
        settle_job(connection, earlier_job)
    store.wakeups.notify(Topic.DELIVERIES)
    return sorted({name for _, name in new})
