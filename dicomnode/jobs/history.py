"""What earlier jobs made of the same image."""

from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from dicomnode.dicom.kinds import Predecessor, ResultKind
from dicomnode.jobs.analysed import Identified
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import jobs, results


@dataclass(frozen=True)
class History:
    duplicate_of: int | None = None
    """The job that has made these very results."""
    predecessor_id: int | None = None
    predecessors: tuple[Predecessor, ...] = ()


_SAME_ANALYSIS = select(jobs.c.id).where(jobs.c.analysis_key == bindparam("key"))
_LATEST_ANALYSIS = select(func.max(jobs.c.id)).where(
    jobs.c.source_uid == bindparam("uid"), jobs.c.id < bindparam("job")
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
