"""Signing in and out."""

import logging
import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request
from starlette.responses import RedirectResponse, Response

from dicomnode.console.context import Actor, Node
from dicomnode.console.forms import check_form_token
from dicomnode.console.guard import actor_of, cookie_name
from dicomnode.console.rendering import render
from dicomnode.jobs.audit import audit
from dicomnode.node.logs import log, printable

_OWN_PAGE = re.compile(r"/[a-z][\w/.?&=%+*~#-]*", re.ASCII)

router = APIRouter(include_in_schema=False)

Next = Annotated[str, Query(alias="next")]


@router.get("/login")
def login_page(request: Request) -> Response:
    return render(request, "login.html")


@router.post("/login")
def sign_in(
    request: Request,
    node: Node,
    secret: Annotated[str, Form()] = "",
    name: Annotated[str, Form()] = "",
    wanted: Next = "/",
) -> Response:
    if not node.access.admits(secret):
        # Logged, not stored, so that a stranger cannot fill the tables; nor is the name, which
        # may be a secret typed into the wrong field.
        message = f"A wrong secret from {actor_of(request, 'someone')}"
        log("sign_in_refused", message, logging.WARNING)
        return render(request, "login.html", status=401, refused=True, name=name)
    name = "" if node.access.admits(name) else printable(name, 40)
    name = name or "admin"
    audit(node.store, actor_of(request, name), "signed_in")
    response = RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
    response.set_cookie(
        cookie_name(request),
        node.access.open_session(name),
        httponly=True,
        samesite="lax",
        secure=bool(node.config.console.tls)
        or request.headers.get("Origin", "").startswith("https:"),
    )
    return response


@router.post("/logout", dependencies=[Depends(check_form_token)])
def sign_out(request: Request, node: Node, actor: Actor) -> Response:
    node.access.close_session(request.cookies[cookie_name(request)])
    audit(node.store, actor, "signed_out")
    response = RedirectResponse("/login", 303)
    response.delete_cookie(cookie_name(request))
    return response
