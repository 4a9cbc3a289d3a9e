"""Puts the routes together, and turns errors into answers that name their cause."""

import logging
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.staticfiles import StaticFiles

from dicomnode import __version__
from dicomnode.console import login, monitoring, pages
from dicomnode.console.api import api_router
from dicomnode.console.context import Console
from dicomnode.console.forms import forms_router
from dicomnode.console.guard import Guard, is_api
from dicomnode.console.rendering import render
from dicomnode.errors import DicomnodeError
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.queries import NotFoundError
from dicomnode.node.intake import NoRoomError, TooLargeError
from dicomnode.node.logs import describe, log

LARGEST_FORM = 16_384
_STATUSES = ((NotFoundError, 404), (JobError, 409), (TooLargeError, 413), (NoRoomError, 507))


def build_app(console: Console) -> FastAPI:
    app = FastAPI(
        title="dicomnode",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load scripts from elsewhere
        redoc_url=None,
        # Or a variable in the environment would export URLs, which may name a patient.
        telemetry={"auto_configure": False, "exclude": lambda _: True},
        max_body_size=LARGEST_FORM,
    )
    app.state.console = console
    app.add_middleware(Guard, access=console.access)
    largest_upload = console.config.storage.max_object_bytes + LARGEST_FORM
    for router in (monitoring.router, login.router, pages.router):
        app.include_router(router)
    app.include_router(forms_router(largest_upload))
    app.include_router(api_router(largest_upload))
    app.mount("/static", StaticFiles(packages=[("dicomnode.console", "static")]))
    for kind in (DicomnodeError, HTTPException, RequestValidationError, SQLAlchemyError, OSError):
        app.add_exception_handler(kind, _explain)
    return app


def _problem(problem: dict[str, Any]) -> str:
    field = [part for part in problem["loc"] if isinstance(part, str)][-1]
    hint = "; send a JSON object, as Content-Type: application/json" if field == "body" else ""
    return f"{field}: {problem['msg']}{hint}"


async def _explain(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, DicomnodeError):
        status = next((code for kind, code in _STATUSES if isinstance(error, kind)), 422)
        message = str(error)
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, message = 422, "; ".join(map(_problem, error.errors()))
    else:
        log("error", f"console: {describe(error)}", logging.ERROR)
        status, message = 503, "The database or the disk has failed; the node's log says how"
    if is_api(request):
        return JSONResponse({"detail": message}, status, headers)
    return render(request, "error.html", status, code=status, message=message)
