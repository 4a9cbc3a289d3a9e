"""The JSON API. The guard has checked the token before any of this runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Response, UploadFile
from fastapi.security import HTTPBearer

from dicomnode.analysis.report import findings_json
from dicomnode.console import looking, schemas
from dicomnode.console.context import Actor, Console, Node
from dicomnode.console.inputs import AuditPage, Filters, JobsPage, Named, Reanalysis, Resend
from dicomnode.console.studies import summary_of
from dicomnode.jobs import actions, figures, queries
from dicomnode.jobs.completion import stored_findings


def api_router(largest_upload: int) -> APIRouter:
    whole = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer())])
    whole.include_router(_router)
    uploads = APIRouter(max_body_size=largest_upload)
    uploads.post("/uploads", status_code=201, tags=["Actions"])(upload)
    whole.include_router(uploads)
    return whole


_router = APIRouter()


@_router.get("/status", tags=["Monitoring"])
def status(node: Node) -> figures.Status:
    """The queue, failures, destinations and workers."""
    return figures.read_status(node.store, node.config.destinations)


@_router.get("/jobs", response_model=schemas.Jobs, tags=["Reading"])
def list_jobs(node: Node, actor: Actor, page: Annotated[JobsPage, Query()]) -> Any:
    """Jobs, newest first."""
    jobs, more = looking.jobs(node.store, actor, page)
    return {"jobs": jobs, "more": more}


@_router.get("/jobs.csv", response_class=Response, tags=["Reading"])
def export_jobs(node: Node, actor: Actor, filters: Annotated[Filters, Query()]) -> Response:
    """Every job that matches, for a spreadsheet."""
    return looking.export(node.store, actor, filters)


@_router.get("/jobs/{job_id}", response_model=schemas.JobDetails, tags=["Reading"])
def get_job(node: Node, actor: Actor, job_id: int) -> Any:
    """A job with its findings, results, deliveries and timeline."""
    job = looking.job(node.store, actor, job_id)
    return job | {"findings": job["findings"] and findings_json(stored_findings(job["findings"]))}


@_router.get("/jobs/{job_id}/image.dcm", response_class=Response, tags=["Reading"])
def get_image(node: Node, actor: Actor, job_id: int) -> Response:
    """The file as it was received."""
    return looking.image_file(node.store, actor, job_id)


@_router.get("/results/{result_id}.dcm", response_class=Response, tags=["Reading"])
def get_result(node: Node, actor: Actor, result_id: int) -> Response:
    """A result as a DICOM file."""
    return looking.result_file(node.store, actor, result_id)


@_router.get("/studies/{study_id}", response_model=schemas.Study, tags=["Reading"])
def get_study(node: Node, actor: Actor, study_id: int) -> Any:
    """A study with the summary of its images."""
    study = looking.study(node.store, actor, study_id)
    members, summary = summary_of(node, study_id)
    return study | vars(summary) | {"job_ids": [member.job_id for member in members]}


@_router.get("/audit", response_model=list[schemas.Event], tags=["Reading"])
def audit_trail(node: Node, page: Annotated[AuditPage, Query()]) -> Any:
    """What people did and looked at, newest first."""
    return queries.audit_trail(node.store, limit=page.limit, before=page.before, job_id=page.job)


@_router.post("/jobs/{job_id}/retry", tags=["Actions"])
def retry(node: Node, actor: Actor, job_id: int) -> schemas.Acted:
    """Send what is undelivered now or, if there are no results, analyse the image again."""
    return schemas.Acted(id=job_id, state=actions.retry_job(node.store, job_id, actor=actor))


@_router.post("/jobs/{job_id}/resend", tags=["Actions"])
def resend(node: Node, actor: Actor, job_id: int, body: Resend | None = None) -> schemas.Acted:
    """Send the results again."""
    to = body.destination if body else None
    actions.resend_job(node.store, job_id, node.config.destinations, to, actor=actor)
    return _acted(node, job_id)


@_router.post("/jobs/{job_id}/reanalyse", status_code=201, tags=["Actions"])
def reanalyse(node: Node, actor: Actor, job_id: int, body: Reanalysis) -> schemas.Acted:
    """Analyse the image again, in a new job."""
    length = body.implant_length_mm
    return _acted(
        node, actions.reanalyse_job(node.store, job_id, body.pipeline, length, actor=actor)
    )


@_router.post("/deliveries/{delivery_id}/resend", status_code=204, tags=["Actions"])
def resend_delivery(node: Node, actor: Actor, delivery_id: int) -> None:
    """Send one result now."""
    actions.retry_delivery(node.store, delivery_id, actor=actor)


@_router.post("/deliveries/{delivery_id}/give-up", status_code=204, tags=["Actions"])
def give_up_delivery(node: Node, actor: Actor, delivery_id: int) -> None:
    """Stop trying to send one result."""
    actions.cancel_delivery(node.store, delivery_id, actor=actor)


@_router.post("/destinations/pause", status_code=204, tags=["Actions"])
def pause(node: Node, actor: Actor, body: Named) -> None:
    """Let its results wait."""
    configured = node.config.destinations
    actions.pause_destination(node.store, body.destination, configured, paused=True, actor=actor)


@_router.post("/destinations/resume", status_code=204, tags=["Actions"])
def resume(node: Node, actor: Actor, body: Named) -> None:
    """Send to it again, at once."""
    configured = node.config.destinations
    actions.pause_destination(node.store, body.destination, configured, paused=False, actor=actor)


@_router.post("/destinations/give-up", tags=["Actions"])
def give_up_waiting(node: Node, actor: Actor, body: Named) -> schemas.GivenUp:
    """Stop trying to send all that waits for it."""
    count = actions.cancel_waiting(node.store, body.destination, actor=actor)
    return schemas.GivenUp(deliveries=count)


def upload(
    node: Node, actor: Actor, file: UploadFile, spacing_mm: Annotated[float | None, Form()] = None
) -> schemas.Acted:
    """Analyse a DICOM, PNG or JPEG file. Its results are kept, and sent nowhere."""
    return _acted(node, node.upload(file.file, spacing_mm, actor))


def _acted(node: Console, job_id: int) -> schemas.Acted:
    return schemas.Acted(id=job_id, state=queries.job_state(node.store, job_id))
