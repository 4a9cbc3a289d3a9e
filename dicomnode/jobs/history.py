"""What earlier jobs made of the same image."""

from dataclasses import dataclass

from sqlalchemy import bindparam, exists, or_, select

from dicomnode.dicom.kinds import Predecessor, ResultKind
from dicomnode.dicom.uids import digest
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
    analysis_key: str
    """The key that this job's results go by."""
    duplicate_of: int | None = None
    """The job that has made these very results."""
    predecessor_id: int | None = None
    predecessors: tuple[Predecessor, ...] = ()


_SAME_ANALYSIS = select(jobs.c.id).where(jobs.c.analysis_key == bindparam("key"))
_LATEST_ANALYSIS = (
    select(jobs.c.id, jobs.c.analysis_key)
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
    .order_by(jobs.c.id.desc())
    .limit(1)
)
_RESULTS = select(results.c.kind, results.c.sop_instance_uid, results.c.study_instance_uid).where(
    results.c.job_id == bindparam("job")
)


def look_back(store: Store, job_id: int, image: Identified) -> History:
    key = image.analysis_key
    with store.database.read() as connection:
        same = connection.scalar(_SAME_ANALYSIS, {"key": key})
        latest = connection.execute(
            _LATEST_ANALYSIS, {"uid": image.source_uid, "job": job_id}
        ).first()
        if latest and (latest.analysis_key or "").startswith(key):
            same = latest.id
        elif latest and same and same < latest.id:
            # Changed back: the first results have been replaced, so only new ones can stand.
            key = f"{key}-after-{digest(latest.analysis_key)}"
            same = connection.scalar(_SAME_ANALYSIS, {"key": key})
        if same or not latest:
            return History(key, duplicate_of=same)
        rows = connection.execute(_RESULTS, {"job": latest.id})
        earlier = tuple(Predecessor(ResultKind(kind), uid, study) for kind, uid, study in rows)
    return History(key, predecessor_id=latest.id, predecessors=earlier)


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
