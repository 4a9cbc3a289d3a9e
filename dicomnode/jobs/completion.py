"""Stores an analysis: its files first, then every row in one transaction."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, bindparam
from sqlalchemy.exc import IntegrityError

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.report import dump_findings, load_findings
from dicomnode.analysis.terms import Pipeline
from dicomnode.jobs.analysed import Addressed, Analysed, Identified
from dicomnode.jobs.events import record_event
from dicomnode.jobs.outbox import add_delivery
from dicomnode.jobs.queue import Claim, LeaseLostError, give_up_lease
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.spool import Spool
from dicomnode.jobs.states import JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.studies import touch_former_study, touch_study
from dicomnode.jobs.tables import instances, measurements, now, results
from dicomnode.jobs.wakeups import Topic

_INSERT_RESULT = results.insert().returning(results.c.id)
_INSERT_MEASUREMENT = measurements.insert()
_UPDATE_INSTANCE = instances.update().where(instances.c.id == bindparam("instance"))
_OF_OBJECT = ("kind", "name", "arch", "fdi")
_OF_SITE = [c.name for c in measurements.c if c.name not in ("id", "job_id", *_OF_OBJECT)]


def complete_job(
    store: Store, claim: Claim, image: Identified, analysed: Analysed, predecessor_id: int | None
) -> tuple[JobState, list[str]]:
    """Returns the job's state and its results' files.

    Raises IntegrityError if another job has made the same results meanwhile.
    """
    findings, job_id = analysed.findings, claim.job_id
    columns = {
        "analysed_at": now(),
        "source_uid": image.source_uid,
        "analysis_key": image.analysis_key,
        "predecessor_id": predecessor_id,
        "method": findings.algorithm.method,
        "weights_digest": findings.algorithm.weights_digest,
        "view": findings.view,
        "has_implant": Pipeline.IMPLANT in findings.pipelines,
        "route_reason": findings.routing_reason,
        "timings": analysed.timings,
        "findings": json.loads(dump_findings(findings)),
    }
    sites = list(_measurements(job_id, findings))
    with (
        result_files(store.spool, f"job{job_id}", analysed.results) as files,
        store.database.write() as connection,
    ):
        # Again, since the study's UID may have been missing when the image came.
        study_id = touch_study(connection, image.study_instance_uid, image.patient_id)
        connection.execute(_UPDATE_INSTANCE, {"instance": claim.instance_id, "study_id": study_id})
        if predecessor_id:
            touch_former_study(connection, predecessor_id, study_id)
        give_up_lease(connection, claim, JobState.DELIVERING, **columns)
        if sites:
            connection.execute(_INSERT_MEASUREMENT, sites)
        add_results(
            connection,
            analysed.results,
            files,
            image.study_instance_uid,
            priority=claim.priority,
            job_id=job_id,
        )
        replaces = f"; replaces job {predecessor_id}" if predecessor_id else ""
        record_event(connection, "analysed", findings.routing_reason + replaces, job_id=job_id)
        waits = any(addressed.destinations for addressed in analysed.results)
        state = JobState.DELIVERING if waits else settle_job(connection, job_id)
    store.wakeups.notify(Topic.DELIVERIES)
    return state, files


@contextmanager
def result_files(spool: Spool, label: str, made: Sequence[Addressed]) -> Iterator[list[str]]:
    """Writes them, and removes them again if the block surely stored no row that names them."""
    files: list[str] = []
    try:
        for addressed in made:
            result = addressed.result
            files.append(spool.add_result(f"{label}-{result.kind}", result.content))
        yield files
    except (OSError, LeaseLostError, IntegrityError):
        for name in files:
            spool.remove(name)
        raise


def add_results(
    connection: Connection,
    made: Sequence[Addressed],
    files: Sequence[str],
    study_instance_uid: str,
    *,
    priority: int,
    job_id: int | None = None,
    study_id: int | None = None,
) -> None:
    """The rows for the results of a job or of a study, and for their deliveries."""
    for addressed, file in zip(made, files, strict=True):
        result = addressed.result
        row = {
            "job_id": job_id,
            "study_id": study_id,
            "kind": result.kind,
            "sop_class_uid": str(result.sop_class_uid),
            "sop_instance_uid": str(result.sop_instance_uid),
            "study_instance_uid": study_instance_uid,
            "transfer_syntax_uid": str(result.transfer_syntax_uid),
            "size_bytes": len(result.content),
            "file": file,
            "created_at": now(),
        }
        result_id = connection.execute(_INSERT_RESULT, row).scalar_one()
        for name in addressed.destinations:
            add_delivery(connection, result_id, name, priority)


def stored_findings(column: dict[str, Any]) -> Findings:
    """From the value of `jobs.findings`."""
    return load_findings(json.dumps(column))


def _measurements(job_id: int, findings: Findings) -> Iterator[dict[str, Any]]:
    for finding in findings.objects:
        shared = {"job_id": job_id} | {name: getattr(finding, name) for name in _OF_OBJECT}
        for site in finding.sites:
            yield shared | {name: getattr(site, name) for name in _OF_SITE}
