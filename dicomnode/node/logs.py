"""The node's log: a sentence for people and a stable event key for programs, and no names."""

import logging
import traceback
import warnings
from pathlib import Path

logger = logging.getLogger("dicomnode")
logger.addHandler(logging.NullHandler())


def log(event: str, message: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, "%s", message, extra={"event": event, "fields": fields})


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s")
    logger.setLevel(logging.INFO)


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
