"""The node's log: a sentence for people and a stable event key for programs, and no names."""

import json
import logging
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

logger = logging.getLogger("dicomnode")
logger.addHandler(logging.NullHandler())


def log(event: str, message: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, "%s", message, extra={"event": event, "fields": fields})


def log_to_stderr(log_format: Literal["text", "json"] = "text") -> None:
    handler = logging.StreamHandler()
    if log_format == "json":
        handler.setFormatter(JsonFormatter())
        logging.captureWarnings(True)
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s", handlers=[handler])
    logger.setLevel(logging.INFO)


class JsonFormatter(logging.Formatter):
    """One object a line. What a library logs has the library's name as its event."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", record.name),
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[1]:
            line["error"] = describe(record.exc_info[1])
        return json.dumps(line | getattr(record, "fields", {}), default=str)


def silence_libraries() -> None:
    """Their logs and warnings quote header values, which may be names."""
    for name in ("pydicom", "pynetdicom", "highdicom"):
        library = logging.getLogger(name)
        library.propagate = False
        if not library.handlers:
            library.addHandler(logging.NullHandler())
        warnings.filterwarnings("ignore", module=name)


def describe(error: BaseException) -> str:
    """What went wrong and where. Most messages are left out, as they may quote a header."""
    cause = getattr(error, "orig", None)
    if cause is not None and type(error).__name__ == "OperationalError":
        return f"the database failed: {str(cause).partition(chr(10))[0]}"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "dicomnode" in Path(frame.filename).parts][-1:]
    places = {f"{Path(frame.filename).name}:{frame.lineno}": None for frame in frames[-1:] + ours}
    return f"{type(error).__name__} at {', from '.join(places)}"


def printable(text: str, limit: int = 128) -> str:
    """A sender's text, unable to forge a log line or steer a terminal."""
    return "".join(c if c.isprintable() else "?" for c in text.strip(" \0")[:limit])
