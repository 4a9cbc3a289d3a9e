"""Stands before every route, so that a new one is closed, and no stranger's upload is read."""

from urllib.parse import quote

from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dicomnode.console.access import Access

THREADS = 3
"""Few, as they share the interpreter and the database's connections with the listener."""
OPEN_PATHS = ("/login", "/healthz", "/metrics")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self' data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none';"
    " base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Sets `request.state.actor` and, for a browser, `request.state.session`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        to_thread.current_default_thread_limiter().total_tokens = THREADS
        static = scope["path"].startswith("/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-cache" if static else "no-store"}
                MutableHeaders(scope=message).update(HEADERS | caching)
            await send(message)

        refusal = None if static else self._refusal(Request(scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path, reading = request.scope["path"], request.method in ("GET", "HEAD")
        if is_api(request):
            return self._api_refusal(request)
        if not reading and is_cross_site(request):
            return PlainTextResponse("This request came from another site.", 403)
        if session := self._access.session(request.cookies.get(cookie_name(request), "")):
            request.state.session = session
            request.state.actor = actor_of(request, session.name)
        elif path not in OPEN_PATHS:
            query = request.scope["query_string"].decode("latin-1")
            wanted = f"{quote(path)}?{query}".removesuffix("?")
            back = f"?next={quote(wanted)}" if reading and wanted != "/" else ""
            return RedirectResponse(f"/login{back}", 303)
        return None

    def _api_refusal(self, request: Request) -> Response | None:
        """No cookie counts here, so no other site can make a browser call it."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._access.admits(token):
            request.state.actor = actor_of(request, "API")
            return None
        detail = "Send `Authorization: Bearer SECRET`; `dicomnode console` shows the secret"
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def is_api(request: Request) -> bool:
    return f"{request.scope['path']}/".startswith("/api/")


def is_cross_site(request: Request) -> bool:
    """Another port of this machine is another site too, though it is sent the same cookies."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def cookie_name(request: Request) -> str:
    """Browsers keep cookies by host alone, and two nodes may share one."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"dicomnode-{port}" if port.isdecimal() else "dicomnode"


def actor_of(request: Request, name: str) -> str:
    return f"{name} at {request.client.host}" if request.client else name
