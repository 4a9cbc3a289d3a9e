"""Templates, and how values read in them. Everything is escaped, and no template undoes that."""

from collections.abc import Iterable
from datetime import datetime
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse

from dicomnode import __version__
from dicomnode.analysis.naming import side_name
from dicomnode.analysis.terms import Point
from dicomnode.dicom import wording
from dicomnode.jobs.clock import now

_WORDS = {
    "sr": "Report (SR)",
    "seg": "Masks (SEG)",
    "gsps": "Lines (GSPS)",
    "source_copy": "Repaired copy",
    "ok": "OK",
    "unconfigured": "Not in the config",
    "cancelled": "Given up",
    "dimse": "C-STORE",
    "stow": "STOW-RS",
}


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    shared = {
        "session": getattr(request.state, "session", None),
        "path": request.scope["path"],
        "config": request.app.state.console.config,
        "now": now().astimezone(),
    }
    return HTMLResponse(_TEMPLATES.get_template(template).render(shared | values), status)


def words(key: str) -> str:
    return _WORDS.get(key) or key.replace("_", " ").capitalize()


def moment(value: datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return value.astimezone().strftime(pattern)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{1000 * seconds:.0f} ms"
    for unit, length, limit in (("s", 1, 60), ("min", 60, 60), ("h", 3600, 48)):
        if seconds / length < limit:
            return f"{_short(seconds / length)} {unit}"
    return f"{_short(seconds / 86_400)} days"


def size(count: int) -> str:
    unit = min(4, max(1, (len(str(count)) - 1) // 3))
    return f"{_short(count / 1000**unit)} {'kMGT'[unit - 1]}B"


def person(name: str) -> str:
    """DICOM's Family^Given^Middle as "Family, Given Middle"."""
    family, *rest = name.split("^")
    return ", ".join(filter(None, [family, " ".join(filter(None, rest))]))


def points(polygon: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in polygon)


def query(values: dict[str, object], **changes: object) -> str:
    kept = {key: value for key, value in (values | changes).items() if value is not None}
    return f"?{urlencode(kept)}" if kept else ""


def _short(number: float) -> str:
    return f"{number:.{1 if number < 10 else 0}f}".removesuffix(".0")


_TEMPLATES = Environment(
    loader=PackageLoader("dicomnode.console"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
_TEMPLATES.filters |= {
    f.__name__: f for f in (words, moment, duration, size, person, points, query)
}
_TEMPLATES.filters |= {"number": "{:,}".format, "rgb": lambda colour: f"#{bytes(colour).hex()}"}
_TEMPLATES.globals |= {"version": __version__, "wording": wording, "side_name": side_name}
