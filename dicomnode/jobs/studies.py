"""The study that an image belongs to."""

from sqlalchemy import Connection, bindparam

from dicomnode.jobs.database import upsert
from dicomnode.jobs.tables import now, studies

_TOUCH = (
    studies.update()
    .where(studies.c.study_instance_uid == bindparam("uid"))
    .where(studies.c.patient_id == bindparam("patient"))
    .returning(studies.c.id)
)


def touch_study(connection: Connection, study_instance_uid: str, patient_id: str | None) -> int:
    """Notes that the study has a new image, and returns its row's id."""
    news = {"last_received_at": now(), "summary_wanted": True, "purged_at": None}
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
