"""Who looked at patient data. What people do is recorded by the action itself."""

from enum import StrEnum

from dicomnode.jobs.events import record_event
from dicomnode.jobs.store import Store


class Look(StrEnum):
    """Events that belong to the audit trail, and to no timeline."""

    LISTED = "listed"
    VIEWED = "viewed"
    DOWNLOADED = "downloaded"
    EXPORTED = "exported"


def audit(
    store: Store,
    actor: str,
    kind: str,
    detail: str | None = None,
    *,
    job_id: int | None = None,
    study_id: int | None = None,
) -> None:
    """Call it before the data is shown, so that nothing is seen unrecorded."""
    # Not synced: a sync would hold the write lock that receiving waits for.
    with store.database.write(synced=False) as connection:
        record_event(connection, kind, detail, job_id=job_id, study_id=study_id, actor=actor)
