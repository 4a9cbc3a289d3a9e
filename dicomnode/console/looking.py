"""Every way to read patient data, for the pages and the API alike. Each is audited here."""

import csv
import io
import re
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from starlette.responses import FileResponse, StreamingResponse

from dicomnode.console.inputs import Filters, JobsPage
from dicomnode.dicom.wording import count
from dicomnode.jobs import queries
from dicomnode.jobs.audit import Look, audit
from dicomnode.jobs.queries import NotFoundError, Record
from dicomnode.jobs.search import LISTED, find_jobs
from dicomnode.jobs.store import Store

EXPORT_PAGE = 200
EXPORT_REST = 2
"""An export rests so many times as long as it works, to leave the interpreter to the listener."""

# Where a spreadsheet starts a formula; in some locales a semicolon starts a cell.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")


def jobs(store: Store, actor: str, page: JobsPage) -> tuple[list[Record], bool]:
    """And whether more lie beyond them, in the direction of the paging."""
    found = find_jobs(
        store, page.wanted(), limit=page.limit + 1, before=page.before, after=page.after
    )
    shown = found[-page.limit :] if page.after else found[: page.limit]
    ids = f", numbers {shown[-1]['id']} to {shown[0]['id']}" if shown else ""
    audit(store, actor, Look.LISTED, f"{count(len(shown), 'job')}{ids}; {page.for_audit()}")
    return shown, len(found) > page.limit


def job(store: Store, actor: str, job_id: int, what: str | None = None) -> Record:
    details = queries.job_details(store, job_id)
    audit(store, actor, Look.VIEWED, what, job_id=job_id)
    return details


def study(store: Store, actor: str, study_id: int) -> Record:
    details = queries.study_details(store, study_id)
    audit(store, actor, Look.VIEWED, study_id=study_id)
    return details


def image_path(store: Store, details: Record) -> Path:
    return _kept(store, details["file"], f"The image of job {details['id']}")


def image_file(store: Store, actor: str, job_id: int) -> FileResponse:
    path = image_path(store, queries.job_details(store, job_id))
    audit(store, actor, Look.DOWNLOADED, "the image", job_id=job_id)
    return _dicom(path, f"job{job_id}")


def result_file(store: Store, actor: str, result_id: int) -> FileResponse:
    result = queries.result_row(store, result_id)
    path = _kept(store, result.file, f"Result {result_id}")
    job_id, study_id = result.job_id, result.study_id
    audit(store, actor, Look.DOWNLOADED, result.kind, job_id=job_id, study_id=study_id)
    return _dicom(path, f"{f'job{job_id}' if job_id else f'study{study_id}'}.{result.kind}")


def export(store: Store, actor: str, filters: Filters) -> StreamingResponse:
    audit(store, actor, Look.EXPORTED, filters.for_audit())
    return StreamingResponse(
        _csv(store, filters), media_type="text/csv", headers=attachment("jobs.csv")
    )


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", value) if ";" in value or not value[:1].isalnum() else value
    if isinstance(value, datetime):
        return value.astimezone().isoformat(" ", "seconds")
    return value


def _csv(store: Store, filters: Filters) -> Iterator[str]:
    # The mark tells Excel that it is UTF-8.
    yield "\N{BYTE ORDER MARK}" + ",".join(column.name for column in LISTED) + "\r\n"
    before = None
    while True:
        start, text = time.thread_time(), io.StringIO()
        page = find_jobs(store, filters.wanted(), limit=EXPORT_PAGE, before=before)
        csv.writer(text).writerows(map(cell, found.values()) for found in page)
        worked = time.thread_time() - start
        yield text.getvalue()
        if len(page) < EXPORT_PAGE:
            return
        before = page[-1]["id"]
        time.sleep(EXPORT_REST * worked)


def _kept(store: Store, name: str | None, what: str) -> Path:
    if name is None or not store.spool.path(name).is_file():
        raise NotFoundError(f"{what} is not kept")
    return store.spool.path(name)


def _dicom(path: Path, stem: str) -> FileResponse:
    return FileResponse(path, media_type="application/dicom", filename=f"{stem}.dcm")
