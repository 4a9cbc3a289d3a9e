"""The buttons of the pages. Each calls what the command line calls, and leads back to a page."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Request, UploadFile
from sqlalchemy import Row
from starlette.responses import RedirectResponse, Response

from dicomnode.console.access import same
from dicomnode.console.context import Actor, Node
from dicomnode.console.inputs import Named, Reanalysis, Resend
from dicomnode.jobs import actions


async def check_form_token(request: Request) -> None:
    offered = (await request.form()).get("form_token")
    if not (isinstance(offered, str) and same(offered, request.state.session.form_token)):
        raise HTTPException(403, "This form is not from your session. Load the page again.")


def forms_router(largest_upload: int) -> APIRouter:
    whole = APIRouter(dependencies=[Depends(check_form_token)], include_in_schema=False)
    whole.include_router(_router)
    uploads = APIRouter(max_body_size=largest_upload)
    uploads.post("/upload")(upload)
    whole.include_router(uploads)
    return whole


_router = APIRouter()


@_router.post("/jobs/{job_id}/retry")
def retry(node: Node, actor: Actor, job_id: int) -> Response:
    actions.retry_job(node.store, job_id, actor=actor)
    return _to(f"/jobs/{job_id}")


@_router.post("/jobs/{job_id}/resend")
def resend(node: Node, actor: Actor, job_id: int, form: Annotated[Resend, Form()]) -> Response:
    actions.resend_job(node.store, job_id, node.config.destinations, form.destination, actor=actor)
    return _to(f"/jobs/{job_id}#deliveries")


@_router.post("/jobs/{job_id}/reanalyse")
def reanalyse(
    node: Node, actor: Actor, job_id: int, form: Annotated[Reanalysis, Form()]
) -> Response:
    length = form.implant_length_mm
    new_id = actions.reanalyse_job(node.store, job_id, form.pipeline, length, actor=actor)
    return _to(f"/jobs/{new_id}")


@_router.post("/deliveries/{delivery_id}/resend")
def resend_delivery(node: Node, actor: Actor, delivery_id: int) -> Response:
    return _to_owner(actions.retry_delivery(node.store, delivery_id, actor=actor))


@_router.post("/deliveries/{delivery_id}/give-up")
def give_up_delivery(node: Node, actor: Actor, delivery_id: int) -> Response:
    return _to_owner(actions.cancel_delivery(node.store, delivery_id, actor=actor))


@_router.post("/destinations/pause")
def pause(node: Node, actor: Actor, form: Annotated[Named, Form()]) -> Response:
    configured = node.config.destinations
    actions.pause_destination(node.store, form.destination, configured, paused=True, actor=actor)
    return _to("/")


@_router.post("/destinations/resume")
def resume(node: Node, actor: Actor, form: Annotated[Named, Form()]) -> Response:
    configured = node.config.destinations
    actions.pause_destination(node.store, form.destination, configured, paused=False, actor=actor)
    return _to("/")


@_router.post("/destinations/give-up")
def give_up_waiting(node: Node, actor: Actor, form: Annotated[Named, Form()]) -> Response:
    actions.cancel_waiting(node.store, form.destination, actor=actor)
    return _to("/")


def upload(
    node: Node, actor: Actor, file: UploadFile, spacing_mm: Annotated[float | None, Form()] = None
) -> Response:
    return _to(f"/jobs/{node.upload(file.file, spacing_mm, actor)}")


def _to_owner(delivery: Row[Any]) -> Response:
    page = f"/jobs/{delivery.job_id}" if delivery.job_id else f"/studies/{delivery.study_id}"
    return _to(f"{page}#deliveries")


def _to(path: str) -> Response:
    return RedirectResponse(path, 303)
