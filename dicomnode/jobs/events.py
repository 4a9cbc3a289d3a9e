"""A job's timeline and the audit trail. A detail never holds a patient's name."""

from sqlalchemy import Connection

from dicomnode.jobs.tables import events, now

_INSERT = events.insert()


def record_event(
    connection: Connection,
    kind: str,
    detail: str | None = None,
    *,
    job_id: int | None = None,
    study_id: int | None = None,
    delivery_id: int | None = None,
    actor: str | None = None,
) -> None:
    """`actor` is the person who asked for it; what the node does by itself has none."""
    connection.execute(
        _INSERT,
        {
            "at": now(),
            "kind": kind,
            "detail": detail,
            "job_id": job_id,
            "study_id": study_id,
            "delivery_id": delivery_id,
            "actor": actor,
        },
    )
