"""The tables. A change here needs a migration; docs/jobs.md describes the columns."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)

from dicomnode.jobs.clock import now as now


class Moment(TypeDecorator[datetime]):
    """An aware time; SQLite keeps no zone, so it holds UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


RowId = BigInteger().with_variant(Integer, "sqlite")
LARGEST_ID = 2**63 - 1

metadata = MetaData(
    naming_convention={
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "uq": "%(table_name)s_unique_%(column_0_name)s",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "pk": "%(table_name)s_pkey",
    }
)


def _numbered(name: str, *parts: Any) -> Table:
    """A table whose ids are never used again, even after a purge."""
    key = Column("id", RowId, primary_key=True)
    return Table(name, metadata, key, *parts, sqlite_autoincrement=True)


def _count(name: str, default: int = 0) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default=str(default))


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


studies = _numbered(
    "studies",
    Column("study_instance_uid", Text, nullable=False),
    Column("patient_id", Text),  # NULL once purged, so that a later image starts a new row
    Column("last_received_at", Moment, nullable=False),
    _flag("summary_wanted"),
    Column("summarised_at", Moment),
    Column("purged_at", Moment),
    # With the patient, so that a device that reuses a UID never mixes two people.
    UniqueConstraint("study_instance_uid", "patient_id"),
    Index(None, "summary_wanted", "purged_at", "last_received_at"),
)

instances = _numbered(
    "instances",
    Column("received_at", Moment, nullable=False),
    Column("channel", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("sender_address", Text),
    Column("sop_instance_uid", Text),
    Column("sop_class_uid", Text),
    Column("transfer_syntax_uid", Text),
    Column("modality", Text),
    Column("series_instance_uid", Text, index=True),
    Column("study_instance_uid", Text, index=True),
    Column("study_id", RowId, ForeignKey("studies.id"), index=True),
    Column("patient_id", Text, index=True),
    Column("patient_name", Text),
    Column("accession_number", Text, index=True),
    Column("size_bytes", BigInteger, nullable=False),
    Column("file", Text, index=True),
    Column("purged_at", Moment),
)

jobs = _numbered(
    "jobs",
    Column("instance_id", RowId, ForeignKey("instances.id"), nullable=False, index=True),
    # These two repeat the instance's, so that one index serves a claim or a filtered page.
    Column("sop_instance_uid", Text),
    Column("sender", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("cause", Text),
    Column("reason", Text),
    _count("priority"),
    _count("batch_position", 1),
    _count("attempts"),
    _count("failures"),
    Column("lease_owner", Text),
    Column("lease_expires_at", Moment),
    Column("requested_view", Text),
    Column("implant_length_mm", Float),
    Column("created_at", Moment, nullable=False, index=True),
    Column("started_at", Moment),
    Column("analysed_at", Moment),
    Column("finished_at", Moment, index=True),
    Column("purged_at", Moment),
    Column("source_uid", Text, index=True),
    Column("analysis_key", Text, unique=True),
    Column("duplicate_of", RowId),
    Column("predecessor_id", RowId),
    Column("method", Text),
    Column("weights_digest", Text),
    Column("view", Text),
    _flag("has_implant"),
    Column("route_reason", Text),
    Column("timings", JSON(none_as_null=True)),
    Column("findings", JSON(none_as_null=True)),  # last: SQLite reads a row only as far as it must
    Index(None, "state", "priority", "id"),
    Index(None, "state", "id", "sender", "view", "has_implant"),
    Index(None, "state", "finished_at", "cause"),
    Index(None, "state", "sender", "batch_position"),
    Index(None, "state", "purged_at", "finished_at"),
    Index(None, "sop_instance_uid", "state", "id"),
    Index(None, "sender", "id", "view", "has_implant"),
    Index(None, "view", "id"),
    Index(None, "has_implant", "id"),
)

results = _numbered(
    "results",
    Column("job_id", RowId, ForeignKey("jobs.id"), index=True),
    Column("study_id", RowId, ForeignKey("studies.id"), index=True),
    Column("kind", Text, nullable=False),
    Column("sop_class_uid", Text, nullable=False),
    Column("sop_instance_uid", Text, nullable=False, index=True),
    Column("study_instance_uid", Text),
    Column("transfer_syntax_uid", Text, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("file", Text, index=True),
    Column("created_at", Moment, nullable=False),
    Column("purged_at", Moment),
    CheckConstraint("(job_id IS NULL) <> (study_id IS NULL)", name="results_of_job_or_study"),
)

deliveries = _numbered(
    "deliveries",
    Column("result_id", RowId, ForeignKey("results.id"), nullable=False),
    Column("destination", Text, nullable=False),
    Column("state", Text, nullable=False),
    _count("priority"),
    _count("attempts"),
    Column("next_attempt_at", Moment, nullable=False),
    Column("lease_owner", Text),
    Column("last_status", Integer),
    Column("last_error", Text),
    Column("created_at", Moment, nullable=False),
    Column("sent_at", Moment),
    Column("commitment_uid", Text, index=True),
    Column("commitment_asked_at", Moment),
    Column("committed_at", Moment),
    UniqueConstraint("result_id", "destination"),
    Index(None, "state", "destination", "priority", "id"),
)

destinations = Table(
    "destinations",
    metadata,
    Column("name", Text, primary_key=True),
    _flag("paused"),
    _flag("unreachable"),
    _count("failures"),
    Column("next_attempt_at", Moment),
    Column("last_error", Text),
    Column("last_error_at", Moment),
    Column("last_sent_at", Moment),
)

measurements = _numbered(
    "measurements",
    Column("job_id", RowId, ForeignKey("jobs.id"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("arch", Text),
    Column("fdi", Integer),
    Column("side", Text, nullable=False),
    Column("surface", Text),
    Column("level_mm", Float),
    Column("loss_percent", Float),
    Column("defect_angle", Float),
    Column("defect_depth_mm", Float),
    Column("defect_class", Text),
    Column("band", Text),
    Column("confidence", Float),
    Column("not_measurable", Text),
)

_BY_A_PERSON = text("actor IS NOT NULL")
# No foreign keys: the audit trail may outlive what it speaks of.
events = _numbered(
    "events",
    Column("at", Moment, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("job_id", RowId, index=True),
    Column("study_id", RowId, index=True),
    Column("delivery_id", RowId),
    Column("actor", Text),
    Column("detail", Text),
    Index("events_audited", "id", sqlite_where=_BY_A_PERSON, postgresql_where=_BY_A_PERSON),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("device", Text, nullable=False),
    Column("method", Text, nullable=False),
    Column("weights_digest", Text, nullable=False),
    Column("seen_at", Moment, nullable=False),
)

# One row, which the first migration writes.
store_facts = Table(
    "store_facts",
    metadata,
    Column("created_at", Moment, primary_key=True),
    Column("folder_mark", Text),
)
