"""The pages."""

import asyncio
import shutil
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, PlainTextResponse, Response

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.terms import Pipeline, View
from dicomnode.console import looking, plots
from dicomnode.console.context import Actor, Console, Node
from dicomnode.console.inputs import AuditPage, Filters, JobsPage
from dicomnode.console.rendering import render
from dicomnode.console.studies import summary_of
from dicomnode.errors import UnreadableError
from dicomnode.jobs import figures, queries
from dicomnode.jobs.actions import IMPLANT_LENGTHS_MM
from dicomnode.jobs.completion import stored_findings
from dicomnode.jobs.queries import NotFoundError, Record
from dicomnode.jobs.search import known_senders
from dicomnode.jobs.states import JobState

FULL_SIDE, THUMBNAIL_SIDE = 2400, 480

router = APIRouter(include_in_schema=False)


@router.get("/")
def overview(request: Request, node: Node, period: plots.Period = plots.Period.HOUR) -> Response:
    axis = plots.AXES[period]
    stretches = figures.read_stretches(node.store, axis.start(), axis.step, axis.count)
    return render(
        request,
        "overview.html",
        summary=figures.read_status(node.store, node.config.destinations),
        disk=shutil.disk_usage(node.store.spool.root),
        is_sqlite=node.store.database.is_sqlite,
        period=period,
        periods=plots.Period,
        axis=axis,
        stretches=stretches,
        totals={state: sum(s.ended[state] for s in stretches) for state in figures.ENDED},
        latest=next((s for s in reversed(stretches) if s.latencies), None),
        most_jobs=plots.count_ceiling(stretches),
        most_seconds=plots.latency_ceiling(stretches),
    )


@router.get("/jobs")
def jobs(
    request: Request, node: Node, actor: Actor, page: Annotated[JobsPage, Query()]
) -> Response:
    shown, more = looking.jobs(node.store, actor, page)
    return render(
        request,
        "jobs.html",
        jobs=shown,
        chosen=page.chosen(),
        newer=shown and (more if page.after else page.before),
        older=shown and (more or page.after),
        senders=known_senders(node.store),
        states=JobState,
        pipelines=Pipeline,
    )


@router.get("/jobs.csv")
def export(node: Node, actor: Actor, filters: Annotated[Filters, Query()]) -> Response:
    return looking.export(node.store, actor, filters)


@router.get("/jobs/{job_id}")
def job(request: Request, node: Node, actor: Actor, job_id: int) -> Response:
    details = looking.job(node.store, actor, job_id)
    return render(
        request,
        "job.html",
        job=details,
        findings=_findings(details),
        views=View,
        lengths=IMPLANT_LENGTHS_MM,
    )


@router.get("/jobs/{job_id}/state")
def job_state(node: Node, job_id: int) -> Response:
    """What an open page polls: no patient data, so no line in the audit trail."""
    return PlainTextResponse(queries.job_state(node.store, job_id))


@router.get("/jobs/{job_id}/view")
async def view(
    request: Request, node: Node, actor: Actor, job_id: int, small: bool = False
) -> Response:
    """A piece of a page. The darkroom is awaited, so that a slow file holds no thread."""
    details = await run_in_threadpool(looking.job, node.store, actor, job_id, "the image")
    findings, side = _findings(details), THUMBNAIL_SIDE if small else FULL_SIDE
    try:
        picture = await _develop(node, "view", details, findings, side)
    except (UnreadableError, NotFoundError) as error:
        return render(request, "view.html", problem=str(error))
    return render(request, "view.html", picture=picture, findings=findings, small=small)


@router.get("/jobs/{job_id}/picture.png")
async def picture(node: Node, actor: Actor, job_id: int) -> Response:
    details = await run_in_threadpool(looking.job, node.store, actor, job_id, "the picture's file")
    if (findings := _findings(details)) is None:
        raise NotFoundError(f"Job {job_id} has no findings to draw")
    content = await _develop(node, "drawn", details, findings)
    return Response(content, headers=looking.attachment(f"job{job_id}.png"), media_type="image/png")


@router.get("/jobs/{job_id}/image.dcm")
def image_file(node: Node, actor: Actor, job_id: int) -> Response:
    return looking.image_file(node.store, actor, job_id)


@router.get("/results/{result_id}.dcm")
def result_file(node: Node, actor: Actor, result_id: int) -> Response:
    return looking.result_file(node.store, actor, result_id)


@router.get("/studies/{study_id}")
def study(request: Request, node: Node, actor: Actor, study_id: int) -> Response:
    details = looking.study(node.store, actor, study_id)
    members, summary = summary_of(node, study_id)
    return render(request, "study.html", study=details, members=members, summary=summary)


@router.get("/upload")
def upload(request: Request) -> Response:
    return render(request, "upload.html")


@router.get("/audit")
def audit(request: Request, node: Node, page: Annotated[AuditPage, Query()]) -> Response:
    trail = queries.audit_trail(node.store, limit=page.limit, before=page.before, job_id=page.job)
    return render(request, "audit.html", events=trail, page=page)


@router.get("/reference")
def reference(request: Request) -> Response:
    return render(request, "reference.html", spec=request.app.openapi(), address=request.base_url)


@router.get("/reference/openapi.json")
def openapi(request: Request) -> Response:
    """/api/openapi.json for a browser, which has a session and no token."""
    return JSONResponse(request.app.openapi())


def _findings(details: Record) -> Findings | None:
    return stored_findings(details["findings"]) if details["findings"] else None


async def _develop(node: Console, function: str, details: Record, *arguments: object) -> Any:
    path, max_pixels = looking.image_path(node.store, details), node.config.analysis.max_pixels
    return await asyncio.wrap_future(node.darkroom.order(function, path, max_pixels, *arguments))
