"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "destinations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("paused", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("unreachable", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("next_attempt_at", MOMENT),
        sa.Column("last_error", sa.Text()),
        sa.Column("last_error_at", MOMENT),
        sa.Column("last_sent_at", MOMENT),
        sa.PrimaryKeyConstraint("name", name="destinations_pkey"),
    )
    op.create_table(
        "events",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("job_id", ROW_ID),
        sa.Column("study_id", ROW_ID),
        sa.Column("delivery_id", ROW_ID),
        sa.Column("actor", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="events_pkey"),
        sqlite_autoincrement=True,
    )
    audited = sa.text("actor IS NOT NULL")
    op.create_index(
        "events_audited", "events", ["id"], sqlite_where=audited, postgresql_where=audited
    )
    op.create_index("events_by_at", "events", ["at"])
    op.create_index("events_by_job_id", "events", ["job_id"])
    op.create_index("events_by_study_id", "events", ["study_id"])
    op.create_table(
        "studies",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("study_instance_uid", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text()),
        sa.Column("last_received_at", MOMENT, nullable=False),
        sa.Column("summary_wanted", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("summarised_at", MOMENT),
        sa.Column("purged_at", MOMENT),
        sa.PrimaryKeyConstraint("id", name="studies_pkey"),
        sa.UniqueConstraint(
            "study_instance_uid", "patient_id", name="studies_unique_study_instance_uid"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "studies_by_summary_wanted_purged_at_last_received_at",
        "studies",
        ["summary_wanted", "purged_at", "last_received_at"],
    )
    op.create_table(
        "store_facts",
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("folder_mark", sa.Text()),
        sa.PrimaryKeyConstraint("created_at", name="store_facts_pkey"),
    )
    op.execute("INSERT INTO store_facts (created_at) VALUES (CURRENT_TIMESTAMP)")
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("weights_digest", sa.Text(), nullable=False),
        sa.Column("seen_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="workers_pkey"),
    )
    op.create_table(
        "instances",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("received_at", MOMENT, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("sender_address", sa.Text()),
        sa.Column("sop_instance_uid", sa.Text()),
        sa.Column("sop_class_uid", sa.Text()),
        sa.Column("transfer_syntax_uid", sa.Text()),
        sa.Column("modality", sa.Text()),
        sa.Column("series_instance_uid", sa.Text()),
        sa.Column("study_instance_uid", sa.Text()),
        sa.Column("study_id", ROW_ID),
        sa.Column("patient_id", sa.Text()),
        sa.Column("patient_name", sa.Text()),
        sa.Column("accession_number", sa.Text()),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Text()),
        sa.Column("purged_at", MOMENT),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="instances_study_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="instances_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_index("instances_by_accession_number", "instances", ["accession_number"])
    op.create_index("instances_by_file", "instances", ["file"])
    op.create_index("instances_by_patient_id", "instances", ["patient_id"])
    op.create_index("instances_by_series_instance_uid", "instances", ["series_instance_uid"])
    op.create_index("instances_by_study_id", "instances", ["study_id"])
    op.create_index("instances_by_study_instance_uid", "instances", ["study_instance_uid"])
    op.create_table(
        "jobs",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("instance_id", ROW_ID, nullable=False),
        sa.Column("sop_instance_uid", sa.Text()),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("priority", sa.Integer(), server_default="0", nullable=False),
        sa.Column("batch_position", sa.Integer(), server_default="1", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lease_owner", sa.Text()),
        sa.Column("lease_expires_at", MOMENT),
        sa.Column("requested_view", sa.Text()),
        sa.Column("implant_length_mm", sa.Float()),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("started_at", MOMENT),
        sa.Column("analysed_at", MOMENT),
        sa.Column("finished_at", MOMENT),
        sa.Column("purged_at", MOMENT),
        sa.Column("source_uid", sa.Text()),
        sa.Column("analysis_key", sa.Text()),
        sa.Column("duplicate_of", ROW_ID),
        sa.Column("predecessor_id", ROW_ID),
        sa.Column("method", sa.Text()),
        sa.Column("weights_digest", sa.Text()),
        sa.Column("view", sa.Text()),
        sa.Column("has_implant", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("route_reason", sa.Text()),
        sa.Column("timings", sa.JSON(none_as_null=True)),
        sa.Column("findings", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(["instance_id"], ["instances.id"], name="jobs_instance_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="jobs_pkey"),
        sa.UniqueConstraint("analysis_key", name="jobs_unique_analysis_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_created_at", "jobs", ["created_at"])
    op.create_index("jobs_by_finished_at", "jobs", ["finished_at"])
    op.create_index("jobs_by_has_implant_id", "jobs", ["has_implant", "id"])
    op.create_index("jobs_by_instance_id", "jobs", ["instance_id"])
    op.create_index(
        "jobs_by_sender_id_view_has_implant", "jobs", ["sender", "id", "view", "has_implant"]
    )
    op.create_index(
        "jobs_by_sop_instance_uid_state_id", "jobs", ["sop_instance_uid", "state", "id"]
    )
    op.create_index("jobs_by_source_uid", "jobs", ["source_uid"])
    op.create_index(
        "jobs_by_state_id_sender_view_has_implant",
        "jobs",
        ["state", "id", "sender", "view", "has_implant"],
    )
    op.create_index("jobs_by_state_finished_at_cause", "jobs", ["state", "finished_at", "cause"])
    op.create_index("jobs_by_state_priority_id", "jobs", ["state", "priority", "id"])
    op.create_index(
        "jobs_by_state_purged_at_finished_at", "jobs", ["state", "purged_at", "finished_at"]
    )
    op.create_index(
        "jobs_by_state_sender_batch_position", "jobs", ["state", "sender", "batch_position"]
    )
    op.create_index("jobs_by_view_id", "jobs", ["view", "id"])
    op.create_table(
        "measurements",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("job_id", ROW_ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("arch", sa.Text()),
        sa.Column("fdi", sa.Integer()),
        sa.Column("side", sa.Text(), nullable=False),
        sa.Column("surface", sa.Text()),
        sa.Column("level_mm", sa.Float()),
        sa.Column("loss_percent", sa.Float()),
        sa.Column("defect_angle", sa.Float()),
        sa.Column("defect_depth_mm", sa.Float()),
        sa.Column("defect_class", sa.Text()),
        sa.Column("band", sa.Text()),
        sa.Column("confidence", sa.Float()),
        sa.Column("not_measurable", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="measurements_job_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="measurements_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_index("measurements_by_job_id", "measurements", ["job_id"])
    op.create_table(
        "results",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("job_id", ROW_ID),
        sa.Column("study_id", ROW_ID),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("sop_class_uid", sa.Text(), nullable=False),
        sa.Column("sop_instance_uid", sa.Text(), nullable=False),
        sa.Column("study_instance_uid", sa.Text()),
        sa.Column("transfer_syntax_uid", sa.Text(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("file", sa.Text()),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("purged_at", MOMENT),
        sa.CheckConstraint(
            "(job_id IS NULL) <> (study_id IS NULL)", name="results_of_job_or_study"
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="results_job_id_fkey"),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="results_study_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="results_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_index("results_by_file", "results", ["file"])
    op.create_index("results_by_job_id", "results", ["job_id"])
    op.create_index("results_by_sop_instance_uid", "results", ["sop_instance_uid"])
    op.create_index("results_by_study_id", "results", ["study_id"])
    op.create_table(
        "deliveries",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("result_id", ROW_ID, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), server_default="0", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("next_attempt_at", MOMENT, nullable=False),
        sa.Column("lease_owner", sa.Text()),
        sa.Column("last_status", sa.Integer()),
        sa.Column("last_error", sa.Text()),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("sent_at", MOMENT),
        sa.Column("commitment_uid", sa.Text()),
        sa.Column("commitment_asked_at", MOMENT),
        sa.Column("committed_at", MOMENT),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="deliveries_result_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="deliveries_pkey"),
        sa.UniqueConstraint("result_id", "destination", name="deliveries_unique_result_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_commitment_uid", "deliveries", ["commitment_uid"])
    op.create_index(
        "deliveries_by_state_destination_priority_id",
        "deliveries",
        ["state", "destination", "priority", "id"],
    )
