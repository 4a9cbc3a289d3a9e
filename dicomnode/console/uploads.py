"""A file to try: it is analysed like any other, but its results are sent nowhere."""

from io import BytesIO
from pathlib import Path

from dicomnode.batch.formats import Format, format_of
from dicomnode.config import Config
from dicomnode.console.darkroom import Darkroom
from dicomnode.errors import UnreadableError
from dicomnode.jobs.arrivals import Origin
from dicomnode.jobs.audit import audit
from dicomnode.jobs.states import Channel
from dicomnode.jobs.store import Store
from dicomnode.node.intake import Intake

ORIGIN = Origin("upload", channel=Channel.UPLOAD)


def upload_file(
    config: Config,
    store: Store,
    intake: Intake,
    darkroom: Darkroom,
    path: Path,
    *,
    spacing_mm: float | None,
    actor: str,
) -> int:
    """DICOM, PNG or JPEG; returns the job's id. The file's name, often a patient's, is not kept."""
    try:
        content = _as_dicom(darkroom, path, config.analysis.max_pixels, spacing_mm)
    except UnreadableError as error:
        raise UnreadableError(f"The file cannot be used: {error}") from None
    with BytesIO(content) if content else path.open("rb") as file:
        job_id = intake.accept(file, ORIGIN)
    audit(store, actor, "uploaded", job_id=job_id)
    return job_id


def _as_dicom(
    darkroom: Darkroom, path: Path, max_pixels: int, spacing_mm: float | None
) -> bytes | None:
    """None for a file that is DICOM already."""
    found = format_of(path)
    if found is Format.OTHER:
        raise UnreadableError("it is not DICOM, PNG or JPEG")
    if found is not Format.DICOM:
        content: bytes = darkroom.order("as_dicom", path, max_pixels, spacing_mm).result()
        return content
    if spacing_mm is not None:
        raise UnreadableError("a DICOM file brings its own pixel size, so give none")
    return None
