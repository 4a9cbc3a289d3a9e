import csv
import io
import itertools
import json
import random
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from dicomnode.analysis.terms import Pipeline
from dicomnode.config.retention import RetentionSettings
from dicomnode.console import looking
from dicomnode.jobs import retention, search
from dicomnode.jobs.arrivals import Identity, Origin
from dicomnode.jobs.queries import audit_trail, job_details
from dicomnode.jobs.search import JobFilter, find_jobs
from dicomnode.jobs.states import JobState
from dicomnode.jobs.tables import instances, jobs, studies
from tests.jobs.rows import analysed_job, record_arrival

MIDNIGHT = datetime(2026, 3, 10, 5, tzinfo=UTC)  # in the zone below


@pytest.fixture
def five_hours_west(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


def arrive_as(store, **identity):
    return record_arrival(store, Origin("SENSOR"), Identity(**identity), size_bytes=1, file=None)


def random_jobs(store, rng, count=200):
    """Around three midnights, and as far out of order as listeners leave them."""
    rows = []
    for number in range(1, count + 1):
        offset = timedelta(
            days=number // 70, seconds=20 * (number % 70 - 35) + rng.uniform(-90, 90)
        )
        row = {"instance_id": number, "created_at": MIDNIGHT + offset}
        row |= {"state": rng.choice(["done", "skipped", "failed"]), "sender": rng.choice("AB")}
        row |= {"view": rng.choice([None, "bitewing"]), "has_implant": rng.random() < 0.3}
        rows.append(row)
    received = {"received_at": MIDNIGHT, "channel": "dimse", "sender": "", "size_bytes": 0}
    with store.database.write() as connection:
        patients = [received | {"patient_id": f"P{n % 3}"} for n in range(1, count + 1)]
        connection.execute(instances.insert(), patients)
        connection.execute(jobs.insert(), rows)
    return rows


def fits(row, wanted):
    day = row["created_at"].astimezone().date()
    pipelines = (None, row["view"], "implant" if row["has_implant"] else None)
    return (
        wanted.state in (None, row["state"])
        and wanted.pipeline in pipelines
        and wanted.sender in (None, row["sender"])
        and (wanted.since or day) <= day <= (wanted.until or day)
        and wanted.search in (None, f"p{row['instance_id'] % 3}")
    )


def test_any_filter_paged_either_way_finds_exactly_the_jobs_that_fit(
    on_each_database, five_hours_west, monkeypatch
):
    store, rng = on_each_database.store, random.Random(5)
    monkeypatch.setattr(search, "FEW", 30)
    rows = random_jobs(store, rng)
    days = [None] * 4 + [date(2026, 3, day) for day in range(8, 14)]
    choices = (
        [None, JobState.DONE, JobState.FAILED],
        [None, None, Pipeline.BITEWING, Pipeline.IMPLANT],
        [None, "A"],
        days,
        days,
        [None, None, "p1"],
    )
    sizes = set()
    for _ in range(80):
        wanted = JobFilter(*map(rng.choice, choices))
        expected = [row["instance_id"] for row in reversed(rows) if fits(row, wanted)]
        found = []
        while page := find_jobs(store, wanted, limit=25, before=found[-1] if found else None):
            found += [job["id"] for job in page]
        assert found == expected, wanted
        newer = [job["id"] for job in find_jobs(store, wanted, limit=5, after=100)]
        assert newer == [number for number in expected if number > 100][-5:], wanted
        sizes.add(len(found))
    assert max(sizes) > 50 and 0 in sizes


def test_search_finds_a_job_by_each_identifier_and_takes_no_wildcards(on_each_database):
    console = on_each_database
    analysed_job(console.store)
    uids = {"sop_instance_uid": "1.5.1", "series_instance_uid": "1.5.2"}
    uids |= {"study_instance_uid": "1.5.3"}
    arrive_as(console.store, patient_id="AB 1'2", accession_number="Acc-9", **uids)

    def found(words):
        return [
            job["id"] for job in console.api.get("/api/jobs", params={"q": words}).json()["jobs"]
        ]

    for words in ("AB 1'2", " ab 1'2 ", "Acc-9", *uids.values()):
        assert found(words) == [2], words
    assert found(job_details(console.store, 1)["results"][0]["sop_instance_uid"]) == [1]
    assert found("%") == found("1.5._") == found("' OR 1=1 --") == []


def test_a_bad_query_names_its_field(console, command):
    assert console.browser.get("/jobs?q=&state=&pipeline=&sender=&since=&until=").is_success
    for query in ("state=lost", "since=0001-01-01", "q=%00", f"before={2**63}", "stat=done"):
        answer = console.api.get(f"/api/jobs?{query}")
        assert answer.status_code == 422
        assert answer.json()["detail"].startswith(query.partition("=")[0])
    assert "send a JSON object" in console.api.post("/api/jobs/1/reanalyse", data={"a": 1}).text
    assert command("audit", "--job", 2**64) == "Nothing is recorded.\n"
    for path in (f"/jobs/{2**64}", "/jobs/0", "/studies/1", "/results/1.dcm"):
        assert (
            console.browser.get(path).status_code
            == console.api.get(f"/api{path}").status_code
            == 404
        )


def test_the_export_holds_every_match_and_no_formula(console, monkeypatch):
    monkeypatch.setattr(looking, "EXPORT_PAGE", 2)
    names = {
        "=1+1": "'=1+1",
        "+SUM(A1)": "'+SUM(A1)",
        "-2": "'-2",
        " @cmd": "' @cmd",
        "A;=1+1": "A;'=1+1",
        'Müller-Lee, "Jo"^山田': 'Müller-Lee, "Jo"^山田',
    }
    for name in names:
        arrive_as(console.store, patient_name=name, patient_id="P")
    arrive_as(console.store, patient_id="Q")
    content = console.browser.get("/jobs.csv?q=P").content
    assert content.startswith(b"\xef\xbb\xbfid,")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["patient_name"] for row in reversed(rows)] == list(names.values())


def test_each_look_at_patient_data_is_audited_without_any(console, command):
    analysed_job(console.store, "pacs")
    paths = (
        "/jobs?q=Secret^Name&state=done",
        "/jobs.csv",
        "/jobs/1",
        "/results/1.dcm",
        "/studies/1",
    )
    for (client, root), path in itertools.product(
        ((console.browser, ""), (console.api, "/api")), paths
    ):
        client.get(root + path).raise_for_status()
    for path in ("/", "/jobs/1/state", "/audit", "/metrics"):
        assert "Secret" not in console.browser.get(path).raise_for_status().text
    trail = [json.loads(line) for line in command("audit", "--json").splitlines()][1:]
    looks = [
        ("listed", None),
        ("exported", None),
        ("viewed", 1),
        ("downloaded", 1),
        ("viewed", None),
    ]
    assert [(event["kind"], event["job_id"]) for event in trail] == looks * 2
    assert [e["actor"] for e in trail] == ["Anna at 127.0.0.1"] * 5 + ["API at 127.0.0.1"] * 5
    assert trail[0]["detail"] == "0 jobs; a search, state done"
    assert len(audit_trail(console.store, limit=99, job_id=1)) == 4
    assert "viewed" not in command("jobs", "show", 1)


def test_the_api_gives_findings_in_the_public_shape_and_no_paths(console):
    analysed_job(console.store, "pacs")
    answer = console.api.get("/api/jobs/1")
    assert answer.json()["findings"]["objects"][0]["sites"][0]["level_mm"] == 3.2
    assert [delivery["state"] for delivery in answer.json()["deliveries"]] == ["pending"] * 2
    assert ".dcm" not in answer.text
    study = console.api.get("/api/studies/1").json()
    assert (study["job_ids"], study["worst"]["level_mm"]) == ([1], 3.2)
    assert console.api.get("/api/results/1.dcm").content == b"content"
    assert "is not kept" in console.api.get("/api/jobs/1/image.dcm").json()["detail"]


def test_a_purged_job_and_study_still_have_their_pages(console):
    analysed_job(console.store)
    with console.store.database.write() as connection:
        connection.execute(jobs.update().values(finished_at=MIDNIGHT - timedelta(days=999)))
        connection.execute(studies.update().values(summary_wanted=False))
    for purge in (retention.purge_jobs, retention.purge_studies):
        assert sum(purge(console.store, RetentionSettings(keep_undelivered=False))) == 1
    for path in ("/jobs/1", "/studies/1"):
        page = console.browser.get(path).raise_for_status().text
        assert "purged on" in page and "Secret" not in page
        assert console.api.get(f"/api{path}").json()["patient_name"] is None
    assert console.api.post("/api/jobs/1/resend").status_code == 409
