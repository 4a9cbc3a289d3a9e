"""The study that an image belongs to."""

from sqlalchemy import Connection, bindparam, select

from dicomnode.jobs.database import upsert
from dicomnode.jobs.tables import instances, jobs, now, studies

_TOUCH = (
    studies.update()
    .where(studies.c.study_instance_uid == bindparam("uid"))
    .where(studies.c.patient_id == bindparam("patient"))
    .returning(studies.c.id)
)


def touch_study(connection: Connection, study_instance_uid: str, patient_id: str | None) -> int:
    """Notes that the study has a new image, and returns its row's id."""
    news = {"last_received_at": now(), "summary_wanted": True}
    patient_id = patient_id or ""
    known: int | None = connection.scalar(
        _TOUCH, {"uid": study_instance_uid, "patient": patient_id, **news}
    )
    return known or int(
        connection.scalar(
            upsert(connection, studies)
            .values(study_instance_uid=study_instance_uid, patient_id=patient_id, **news)
            .on_conflict_do_update(index_elements=["study_instance_uid", "patient_id"], set_=news)
            .returning(studies.c.id)
        )
    )


def touch_former_study(connection: Connection, predecessor_id: int, study_id: int) -> None:
    """An image that a correction has moved to another study must leave its old one's summary."""
    former = select(instances.c.study_id).join(jobs).where(jobs.c.id == predecessor_id)
    connection.execute(
        studies.update()
        .where(studies.c.id == former.scalar_subquery(), studies.c.id != study_id)
        .where(studies.c.purged_at.is_(None))
        .values(last_received_at=now(), summary_wanted=True)
    )
