"""The DICOMweb door: STOW-RS (PS3.18 10.5) into the intake."""

import asyncio
import base64
import logging
import secrets
from contextlib import closing, suppress
from typing import NoReturn

from python_multipart.multipart import parse_options_header
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dicomnode.config import Config
from dicomnode.config.listener import StowSettings, StowUser, is_within
from dicomnode.config.storage import MEGABYTE
from dicomnode.jobs.arrivals import Origin
from dicomnode.jobs.states import Channel
from dicomnode.node import stow_terms as terms
from dicomnode.node.http import HttpService
from dicomnode.node.intake import Intake
from dicomnode.node.logs import log
from dicomnode.node.stow_parts import MOST_OBJECTS, Parts, TooManyObjectsError

ROOT = "/dicom-web"
_HEADERS = {401: {"WWW-Authenticate": 'Basic realm="dicomnode"'}, 405: {"Allow": "POST"}}


class StowService(HttpService):
    def __init__(self, config: Config, settings: StowSettings, intake: Intake) -> None:
        self._config, self._settings, self._intake = config, settings, intake
        self._requests_open = 0
        paths = (f"{ROOT}/studies", f"{ROOT}/studies/", f"{ROOT}/studies/{{study}}")
        app = Starlette(routes=[Route(p, self._answer, methods=["GET", "POST"]) for p in paths])
        app.router.redirect_slashes = False
        super().__init__("listener.stow", app, settings.host, settings.port, settings.tls)

    def start(self) -> None:
        super().start()
        log("stow_listening", f"Taking STOW-RS at {self.url}{ROOT}")

    async def _answer(self, request: Request) -> Response:
        origin = self._authenticate(request)
        if request.method != "POST":
            raise HTTPException(405, "This node only stores", _HEADERS[405])
        if self._requests_open >= self._config.listener.max_associations:
            _refuse(origin, 503, "listener.max_associations requests are open")
        self._check_size(int(request.headers.get("content-length", 0)), origin)
        self._requests_open += 1
        try:
            with closing(self._parts(request, origin)) as parts:
                await self._read(request, parts, origin)
        except ValueError:
            _refuse(origin, 400, "the body is not multipart with the boundary stated")
        except TooManyObjectsError:
            _refuse(origin, 413, f"a request can hold {MOST_OBJECTS:,} objects")
        except TimeoutError:
            _refuse(origin, 408, "the sender stalled for listener.timeout_seconds")
        finally:
            self._requests_open -= 1
        if not (parts.complete and parts.count):
            _refuse(origin, 400, "the body is cut short, or holds no object")
        return JSONResponse(parts.answer(), parts.http_status, media_type=terms.DICOM_JSON)

    def _authenticate(self, request: Request) -> Origin:
        address = request.client.host if request.client else ""
        user = _user(self._settings.users, request.headers.get("authorization", ""))
        if user is None:  # The name is not logged: it may be a password in the wrong field.
            why = "its login is not in listener.stow.users"
            _refuse(Origin("a caller", address), 401, why)
        origin = Origin(user.name, address, Channel.STOW)
        if user.address and not is_within(address, user.address):
            _refuse(origin, 403, "listener.stow.users has another address for it")
        return origin

    def _check_size(self, size: int, origin: Origin) -> None:
        limit = self._settings.max_request_mb
        if size > limit * MEGABYTE:
            _refuse(origin, 413, f"larger than listener.stow.max_request_mb, {limit:g} MB")

    def _parts(self, request: Request, origin: Origin) -> Parts:
        kind, options = parse_options_header(request.headers.get("content-type"))
        kinds = (kind.lower(), options.get(b"type", terms.DICOM.encode()).lower())
        encoded = request.headers.get("content-encoding", "identity") != "identity"
        if encoded or kinds != (terms.MULTIPART.encode(), terms.DICOM.encode()):
            _refuse(origin, 415, f'send {terms.MULTIPART}; type="{terms.DICOM}", not encoded')
        if not options.get(b"boundary"):
            _refuse(origin, 400, "Content-Type names no boundary")
        config, study = self._config, request.path_params.get("study")
        limit = config.storage.max_object_bytes
        return Parts(options[b"boundary"], self._intake, origin, study, config.data_dir, limit)

    async def _read(self, request: Request, parts: Parts, origin: Origin) -> None:
        chunks, size = request.stream(), 0
        with suppress(ClientDisconnect):
            while True:
                async with asyncio.timeout(self._config.listener.timeout_seconds):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                self._check_size(size := size + len(chunk), origin)
                await run_in_threadpool(parts.write, chunk)


def _user(users: tuple[StowUser, ...], authorization: str) -> StowUser | None:
    """By name and password, or by the password alone as a bearer token."""
    scheme, _, value = authorization.partition(" ")
    basic = scheme.lower() == "basic"
    if not basic and scheme.lower() != "bearer":
        return None
    try:
        shown = base64.b64decode(value) if basic else value.strip().encode("latin-1")
    except ValueError:
        return None
    for user in users:
        expected = (f"{user.name}:" if basic else "") + user.password.get_secret_value()
        if secrets.compare_digest(shown, expected.encode()):
            return user
    return None


def _refuse(origin: Origin, status: int, why: str) -> NoReturn:
    message = f"Refused STOW-RS from {origin.sender} at {origin.address} with {status}: {why}"
    log("caller_refused", message, logging.WARNING)
    raise HTTPException(status, why, _HEADERS.get(status))
