"""Jobs as text. Plain columns, which never wrap or cut a UID and can be searched with grep."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from dicomnode.jobs.queries import Record

_FACTS = {
    "State": "state",
    "Reason": "reason",
    "Route": "route_reason",
    "Method": "method",
    "Sender": "sender",
    "SOP instance": "sop_instance_uid",
    "Study": "study_instance_uid",
    "Patient ID": "patient_id",
    "Accession": "accession_number",
    "Replaces job": "predecessor_id",
    "Replaced by job": "successor_id",
}


def json_line(record: Record) -> str:
    return json.dumps(record, default=datetime.isoformat)


def job_list(jobs: Sequence[Record], destinations: Iterable[Record]) -> str:
    rows = [
        (j["id"], j["created_at"], j["sender"], j["state"], j["reason"] or j["route_reason"])
        for j in jobs
    ]
    lines = [_columns(("ID", "Received", "Sender", "State", "Detail"), rows) or "No jobs."]
    for destination in destinations:
        if destination["paused"]:
            lines.append(f"Destination {destination['name']} is paused.")
        elif destination["failures"]:
            lines.append(f"Destination {destination['name']}: {destination['last_error']}")
    return "\n".join(lines)


def job_page(job: Record, data_dir: Path) -> str:
    facts = [(label, job[key]) for label, key in _FACTS.items() if job[key]]
    files = [("image", job["file"]), *((r["kind"], r["file"]) for r in job["results"])]
    sites = [
        (
            m["name"],
            m["surface"] or m["side"],
            *(m[key] for key in ("level_mm", "loss_percent", "defect_angle")),
            m["not_measurable"] or m["band"],
        )
        for m in job["measurements"]
    ]
    deliveries = [
        [d[key] for key in ("id", "kind", "destination", "state", "attempts", "last_error")]
        for d in job["deliveries"]
    ]
    events = [
        (
            e["at"],
            e["kind"],
            " ".join(filter(None, [e["detail"], e["actor"] and f"by {e['actor']}"])),
        )
        for e in job["events"]
    ]
    parts = (
        _columns(("Job", job["id"]), facts),
        _columns(("Object", "Site", "Level mm", "Loss %", "Angle", "Note"), sites),
        _columns(("File", "Path"), [(kind, data_dir / name) for kind, name in files if name]),
        _columns(
            ("Delivery", "Result", "Destination", "State", "Attempts", "Last error"), deliveries
        ),
        _columns(("Time", "Event", "Detail"), events),
    )
    return "\n\n".join(filter(None, parts))


def destination_list(destinations: Iterable[Record]) -> str:
    rows = [
        (
            d["name"],
            d["state"],
            d["waiting"],
            d["last_sent_at"],
            d["last_error"] if d["failures"] else None,
        )
        for d in destinations
    ]
    return (
        _columns(("Name", "State", "Waiting", "Last sent", "Trouble"), rows) or "No destinations."
    )


def audit_list(events: Iterable[Record]) -> str:
    rows = [
        [e[key] for key in ("at", "actor", "kind", "job_id", "study_id", "detail")] for e in events
    ]
    return (
        _columns(("Time", "Who", "What", "Job", "Study", "Detail"), rows) or "Nothing is recorded."
    )


def _columns(headings: Sequence[object], rows: Sequence[Sequence[object]]) -> str:
    if not rows:
        return ""
    cells = [[_text(value) for value in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, float):
        return f"{value:.1f}"
    return "" if value is None else str(value)
