"""Each action by each of its three doors."""

import os
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.outbox import Attempt, claim_delivery, record_attempt
from dicomnode.jobs.queries import audit_trail, job_details, list_jobs
from dicomnode.jobs.queue import claim_job
from dicomnode.jobs.states import Cause, DeliveryState, Verdict
from tests.console.client import form_token
from tests.jobs.rows import analysed_job, arrive
from tests.node.harness import image, part10

OPTIONS = {"destination": "--to", "pipeline": "--pipeline", "implant_length_mm": "--implant-length"}


@pytest.fixture(params=["page", "api", "command"])
def act(request, console, command):
    """`act("jobs", 1, "retry")` returns None, or the words of the refusal."""

    def by_page(noun, which, verb, **fields):
        path, fields = _path(noun, which, verb, fields)
        data = fields | {"form_token": form_token(console.browser)}
        answer = console.browser.post(path, data=data)
        return None if answer.status_code == 303 else answer.text

    def by_api(noun, which, verb, **fields):
        path, fields = _path(noun, which, verb, fields)
        answer = console.api.post(f"/api{path}", json=fields)
        return None if answer.is_success else answer.json()["detail"]

    def by_command(noun, which, verb, **fields):
        options = [f"{OPTIONS[key]}={value}" for key, value in fields.items()]
        options += ["--yes"] if (noun, verb) == ("destinations", "give-up") else []
        said = command(noun, verb, which, *options)
        return said if said.startswith("Error") else None

    return {"page": by_page, "api": by_api, "command": by_command}[request.param]


def _path(noun, which, verb, fields):
    if noun == "destinations":
        return f"/destinations/{verb}", {"destination": which}
    return f"/{noun}/{which}/{verb}", fields


def deliver(store, *states, to="pacs"):
    for state in states:
        record_attempt(store, claim_delivery(store, to), Attempt(DeliveryState(state)), Backoff(1))


def standing(store, job_id=1):
    job = job_details(store, job_id)
    return job["state"], [(d["destination"], d["state"]) for d in job["deliveries"]]


def acts(store):
    return [e["kind"] for e in audit_trail(store, limit=99)[::-1] if e["kind"] != "signed_in"]


def test_retry_and_analyse_again(console, act):
    store = console.store
    arrive(store, verdict=Verdict(Cause.UNREADABLE, "truncated"))
    assert act("jobs", 1, "retry") is None
    assert "is queued, so there is nothing to retry" in act("jobs", 1, "retry")
    assert "There is no job 9" in act("jobs", 9, "retry")
    assert "4 to 25 mm long, not 115" in act("jobs", 1, "reanalyse", implant_length_mm=115)
    assert act("jobs", 1, "reanalyse", pipeline="bitewing", implant_length_mm=11.5) is None
    new = job_details(store, 2)
    assert (new["instance_id"], new["state"]) == (1, "queued")
    assert (new["requested_view"], new["implant_length_mm"]) == ("bitewing", 11.5)
    arrive(store, file=None, verdict=Verdict(Cause.OUT_OF_SCOPE, "a CT"))
    assert "is not kept" in act("jobs", 3, "reanalyse")
    assert acts(store) == ["retried", "reanalysed", "requested"]


def test_resend_and_give_up(console, act):
    store = console.store
    analysed_job(store, "pacs")
    deliver(store, "sent", "rejected")
    assert "is sent: nothing waits" in act("deliveries", 1, "give-up")
    assert act("deliveries", 2, "give-up") is None
    assert standing(store) == ("done", [("pacs", "sent"), ("pacs", "cancelled")])
    assert act("deliveries", 2, "resend") is None
    assert standing(store) == ("delivering", [("pacs", "sent"), ("pacs", "pending")])
    assert act("jobs", 1, "resend") is None
    assert standing(store) == ("delivering", [("pacs", "pending")] * 2)
    deliver(store, "sent", "sent")
    assert "No destination is named" in act("jobs", 1, "resend", destination="nowhere")
    assert act("jobs", 1, "resend", destination="archive") is None
    assert standing(store) == ("delivering", [("pacs", "sent")] * 2 + [("archive", "pending")] * 2)
    assert acts(store) == ["cancelled", "resent", "resent", "resent"]


def test_pause_resume_and_give_up_on_a_destination(console, act):
    store = console.store
    analysed_job(store, "pacs", "removed")
    assert "No destination is named" in act("destinations", "pcas", "pause")
    assert act("destinations", "pacs", "pause") is None
    assert claim_delivery(store, "pacs") is None
    assert act("destinations", "pacs", "resume") is None
    deliver(store, "sent", "sent")
    assert act("destinations", "removed", "give-up") is None
    assert standing(store) == ("done", [("pacs", "sent"), ("removed", "cancelled")] * 2)
    assert acts(store) == ["paused", "resumed", "cancelled", "cancelled"]


def test_actions_hold_on_each_database_while_a_sender_is_at_work(on_each_database):
    store, post = on_each_database.store, on_each_database.api.post
    for _ in range(30):
        analysed_job(store, "pacs")
    in_hand = claim_delivery(store, "pacs")
    assert post("/api/destinations/give-up", json={"destination": "pacs"}).json() == {
        "deliveries": 60
    }
    record_attempt(store, in_hand, Attempt(DeliveryState.PENDING, "no answer"), Backoff(1))
    assert {job["state"] for job in list_jobs(store)} == {"done"}
    assert post("/api/jobs/1/resend").json() == {"id": 1, "state": "delivering"}
    assert post("/api/destinations/pause", json={"destination": "archive"}).is_success
    deliver(store, "sent", "sent")
    assert standing(store) == ("done", [("pacs", "sent")] * 2)
    assert post("/api/jobs/1/reanalyse", json={}).json() == {"id": 31, "state": "queued"}
    assert claim_job(store, "worker").job_id == 31


def test_a_picture_is_uploaded_as_dicom_without_its_name(console, command, tmp_path):
    pixels, file = np.random.default_rng(0).integers(0, 256, (40, 30), np.uint8), BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    upload = {"file": ("Secret Name.png", file.getvalue())}
    refused = console.api.post("/api/uploads", files=upload, data={"spacing_mm": 25})
    assert "a pixel is 0.004 to 0.2 mm wide, not 25" in refused.json()["detail"]
    assert console.api.post("/api/uploads", files=upload, data={"spacing_mm": 0.1}).is_success
    stored = dcmread(BytesIO(console.api.get("/api/jobs/1/image.dcm").content))
    assert (stored.pixel_array == pixels).all() and stored.ImagerPixelSpacing == [0.1, 0.1]
    assert "Secret" not in str(stored) + str(job_details(console.store, 1))
    (tmp_path / "a.rvg").write_bytes(part10(image()))
    assert command("jobs", "upload", tmp_path / "a.rvg") == "The file is job 2\n"
    assert job_details(console.store, 2)["channel"] == "upload"
    assert acts(console.store).count("uploaded") == 2


def test_a_bad_upload_is_refused_with_its_cause_and_leaves_nothing(console, command, tmp_path):
    for content, status, words in (
        (b"", 422, "not DICOM, PNG or JPEG"),
        (b"%PDF-1.7", 422, "not DICOM, PNG or JPEG"),
        (part10(image(width=1000, height=1005)), 413, "storage.max_object_mb"),
        (part10(image(width=1000, height=1100)), 413, "Too Large"),
    ):
        answer = console.api.post("/api/uploads", files={"file": ("a", content)})
        assert (answer.status_code, words in answer.text) == (status, True), answer.text
    assert "cannot be opened: No such file" in command("jobs", "upload", tmp_path / "absent")
    assert list(list_jobs(console.store)) == []
    assert list(console.service.parts.access.folder.glob("upload*")) == []


def test_an_upload_that_a_kill_left_behind_is_swept(console):
    parts = console.service.parts
    for name in ("upload-old", "upload-new"):
        (parts.access.folder / name).mkdir()
        (parts.access.folder / name / "file").touch()
    os.utime(parts.access.folder / "upload-old", (0, 0))
    parts.sweep_uploads()
    assert [folder.name for folder in parts.access.folder.glob("upload-*")] == ["upload-new"]
