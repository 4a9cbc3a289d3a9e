import json
import logging
import re
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from dicomnode.config import load_config
from dicomnode.console.access import Access
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.clock import now
from dicomnode.jobs.outbox import Attempt, claim_delivery, record_attempt
from dicomnode.jobs.roster import report_worker
from dicomnode.jobs.spool import Spool
from dicomnode.jobs.states import Cause, DeliveryState, Verdict
from dicomnode.jobs.tables import jobs
from dicomnode.node.logs import JsonFormatter
from tests.console.client import signed_in, stranger
from tests.jobs.rows import FINDINGS, analysed_job, arrive
from tests.node.harness import ROOT, FakePacs, Served, image, send, write_config
from tests.peers import wait_until


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {
        " ".join([sample.name.removeprefix("dicomnode_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def made_ago(store, job_id, seconds):
    with store.database.write() as connection:
        moment = now() - timedelta(seconds=seconds)
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(created_at=moment))


def test_metrics_and_overview_tell_what_the_tables_hold(on_each_database):
    console, store = on_each_database, on_each_database.store
    made_ago(store, analysed_job(store), 300)
    analysed_job(store, "pacs")
    down = Attempt(DeliveryState.PENDING, "no connection", unreachable=True)
    record_attempt(store, claim_delivery(store, "pacs"), down, Backoff(1))
    arrive(store, verdict=Verdict(Cause.UNREADABLE, "truncated"))
    made_ago(store, arrive(store, verdict=Verdict(Cause.CRASHED, "died")), 90_000)
    retry_job(store, 4, actor="admin")
    made_ago(store, arrive(store), 3000)
    report_worker(store, "elsewhere", "cuda", FINDINGS.algorithm)
    seen = metrics(console.nobody)
    assert (
        seen.items()
        >= {
            "jobs_received_total": 5,
            "jobs queued": 2,
            "jobs delivering": 1,
            "jobs done": 1,
            "jobs failed": 1,
            "failed_jobs unreadable": 1,
            "failed_jobs crashed": 0,
            "recent_jobs done": 1,
            "destination_up pacs": 0,
            "destination_up archive": 1,
            "destination_waiting pacs": 2,
            "workers cuda scripted 000000000000": 1,
        }.items()
    )
    assert seen["queue_oldest_wait_seconds"] == pytest.approx(3000, abs=100)
    assert seen["recent_latency_seconds 0.5"] == pytest.approx(300, abs=1)
    assert not re.search("Secret|SENSOR", console.nobody.get("/metrics").text)
    for period in ("hour", "day", "week"):
        page = console.browser.get(f"/?period={period}").text
        for words in ("Unreachable", "no connection", "cuda", "median 5 min", "1 done, 0 skipped"):
            assert words in page


def test_a_job_that_an_admin_ends_late_counts_as_done_but_not_for_latency(console):
    made_ago(console.store, analysed_job(console.store, "pacs"), 90_000)
    console.api.post("/api/destinations/give-up", json={"destination": "pacs"})
    seen = metrics(console.nobody)
    assert seen["recent_jobs done"] == 1 and "recent_latency_seconds 0.5" not in seen


def test_the_manual_names_every_metric(console):
    page = (ROOT / "docs/console.md").read_text("utf-8")
    names = re.findall(r"# TYPE dicomnode_(\w+)", console.nobody.get("/metrics").text)
    assert len(names) > 10 and [name for name in names if f"`{name}`" not in page] == []


def test_health_fails_with_the_disk_or_the_database(console, monkeypatch):
    assert console.nobody.get("/healthz").json() == {"status": "ok", "problems": [], "workers": 0}
    assert console.nobody.head("/healthz").status_code == 200
    console.service.parts.starting.set()
    assert console.nobody.get("/healthz").json()["problems"] == ["the node is starting"]
    console.service.parts.starting.clear()
    monkeypatch.setattr(Spool, "free_bytes", lambda _: 1)
    with console.store.database.write() as connection:
        connection.execute(text("DROP TABLE workers"))
    answer = console.nobody.get("/healthz")
    assert answer.status_code == 503
    assert answer.json()["problems"] == ["the database does not answer", "the disk is nearly full"]
    assert console.nobody.get("/metrics").status_code == 503
    assert "log says how" in console.browser.get("/").text


def test_roles_apart_share_their_figures_log_json_and_keep_torch_from_the_listener(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("DICOMNODE_LOG_FORMAT", "json")
    with FakePacs() as pacs:
        file = write_config(tmp_path, pacs.destination())
        with (
            Served(file, roles=["listener", "console"], name="front") as front,
            Served(file, roles=["worker", "sender"], name="back") as back,
        ):
            access = Access(load_config(file))
            assert send(front.port, image()) == [0]
            with stranger(access.announced()) as nobody:
                wait_until(lambda: metrics(nobody)["jobs done"] == 1)
                assert metrics(nobody)["workers_alive"] == 1
            with signed_in(access.announced(), access.prepare()) as browser:
                assert "<image" in browser.get("/jobs/1/view").text
            loaded = {
                name for part in front.process.memory_maps() for name in Path(part.path).parts
            }
            assert "pydantic_core" in loaded and "torch" not in loaded
    log = front.log() + back.log()
    lines = {line["event"]: line for line in map(json.loads, log.splitlines())}
    assert lines["job_received"].items() >= {"level": "info", "job": 1}.items()
    assert lines["console_ready"]["url"] == access.announced()
    assert "Secret" not in log and access.prepare() not in log


def test_a_json_line_leaves_out_what_an_exception_says():
    error = ValueError("Secret^Name")
    record = logging.makeLogRecord({"name": "asyncio", "msg": "a\nb", "levelname": "ERROR"})
    record.exc_info = ValueError, error, None
    line = JsonFormatter().format(record)
    assert json.loads(line).items() >= {"event": "asyncio", "message": "a\nb"}.items()
    assert "ValueError" in line and "Secret" not in line and "\n" not in line
