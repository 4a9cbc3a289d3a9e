"""Times the console's pages with a million jobs, and receiving while the console is busy.

    python -m benchmarks.console [--jobs N] [--postgres]

The jobs span 30 days. 10,000 are queued, and 10,000 wait for a destination that is down.
"""

import argparse
import json
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import httpx2
from sqlalchemy import text

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.report import dump_findings
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.config import load_config
from dicomnode.console.access import Access
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.clock import now
from dicomnode.jobs.store import Store, open_store
from tests.analysis.scripted import Scripted
from tests.console.client import signed_in
from tests.node.harness import FakePacs, Served, association, contexts_for, part10, write_config
from tests.postgres import Postgres

ROUNDS = 15
DAYS = 30
BACKLOG = 10_000


def fill(store: Store, count: int) -> None:
    made = generate(Scene.BITEWING)
    findings = Analyser(Scripted(made.anatomy), AnalysisSettings()).analyse(made.radiograph)
    file = store.spool.add_image([part10(wrap(made.pixels, spacing_mm=made.spacing_mm))])
    seconds = f"{now().timestamp() - DAYS * 86_400} + i * {DAYS * 86_400 / count}"
    sqlite = store.database.is_sqlite
    as_time = "strftime('%Y-%m-%d %H:%M:%f000', {}, 'unixepoch')" if sqlite else "to_timestamp({})"
    came, ended = as_time.format(seconds), as_time.format(f"{seconds} + 0.2 + i % 7 * 0.03")
    rows = f"""
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}),
        j AS (SELECT i, {came} AS came, {ended} AS ended, 'ROOM' || (i % 20) AS sender,
            CASE WHEN i > {count - BACKLOG} THEN 'queued'
                WHEN i > {count - 2 * BACKLOG} THEN 'delivering'
                WHEN i % 101 = 0 THEN 'failed' WHEN i % 11 = 0 THEN 'skipped' ELSE 'done'
            END AS state FROM n)"""
    statements = (
        """INSERT INTO studies (study_instance_uid, patient_id, last_received_at)
            SELECT '2.25.7' || (i / 18), 'P' || (i / 18), came FROM j WHERE i % 18 = 1""",
        """INSERT INTO instances (received_at, channel, sender, size_bytes, file, study_id,
            study_instance_uid, series_instance_uid, patient_id, patient_name, accession_number)
            SELECT came, 'dimse', sender, 1, :file, (i + 17) / 18, '2.25.7' || ((i - 1) / 18),
            '2.25.8' || i, 'P' || ((i - 1) / 18), 'Name^' || i,
            'A' || ((i - 1) / 18) FROM j""",
        f"""INSERT INTO jobs (instance_id, sop_instance_uid, sender, priority, state, cause,
            created_at,
            finished_at, view, has_implant, method, weights_digest, route_reason,
            findings)
            SELECT i, '2.25.' || i, sender, 1, state,
            CASE state WHEN 'failed' THEN 'error' END, came,
            CASE WHEN state NOT IN ('queued', 'delivering') THEN ended END,
            CASE WHEN state NOT IN ('done', 'delivering') THEN NULL
                WHEN i % 4 = 0 THEN 'bitewing' ELSE 'periapical' END,
            state = 'done' AND i % 30 = 1, 'fused', '{"0" * 64}', 'periapical by the picture',
            CASE state WHEN 'delivering' THEN {":findings" if sqlite else "CAST(:findings AS json)"}
            END FROM j""",
        """INSERT INTO results (job_id, kind, sop_class_uid, sop_instance_uid, transfer_syntax_uid,
            size_bytes, created_at) SELECT i, 'sr', '1', '2.25.9' || i, '1', 1, came FROM j""",
        """INSERT INTO deliveries (result_id, destination, state, next_attempt_at, created_at)
            SELECT i, 'pacs', CASE state WHEN 'delivering' THEN 'pending' ELSE 'sent' END,
            came, came FROM j""",
        """INSERT INTO events (at, kind, job_id, actor)
            SELECT came, 'received', i, CASE WHEN i % 5000 = 0 THEN 'admin' END FROM j""",
    )
    values = {"file": file, "findings": json.dumps(json.loads(dump_findings(findings)))}
    for statement in statements:
        with store.database.write(synced=False) as connection:
            connection.execute(text(f"{rows} {statement}"), values)
    if not sqlite:  # as its autovacuum would, within a minute
        with store.database.read().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


def pages(count: int, job_id: int) -> dict[str, str]:
    day = (now() - timedelta(days=DAYS - 2)).date()
    return {
        "Overview of an hour": "/",
        "Overview of a week": "/?period=week",
        "/metrics": "/metrics",
        "/healthz": "/healthz",
        "Jobs, the first page": "/jobs",
        "Jobs, far back": f"/jobs?before={count // 10}",
        "By state": "/jobs?state=failed",
        "By pipeline": "/jobs?pipeline=implant",
        "By sender": "/jobs?sender=ROOM7",
        "By date": f"/jobs?since={day}&until={day}",
        "By all four": f"/jobs?state=done&pipeline=bitewing&sender=ROOM4&since={day}&until={day}",
        "None match: state, pipeline": "/jobs?state=skipped&pipeline=periapical",
        "None match: sender, pipeline": "/jobs?sender=ROOM7&pipeline=bitewing",
        "None match: all four": f"/jobs?state=done&pipeline=bitewing&sender=ROOM7&since={day}",
        "None match: state, sender": "/jobs?state=done&sender=GONE",
        "Search, patient ID": "/jobs?q=P777",
        "Search, UID and state": "/jobs?q=2.25.7777&state=done",
        "Search, nothing found": "/jobs?q=nobody",
        "A job": f"/jobs/{job_id}",
        "A study of 18": f"/studies/{job_id // 18}",
        "Audit": "/audit",
        "A job's image": f"/jobs/{job_id}/view",
    }


def milliseconds(action: Callable[[], object], rounds: int = ROUNDS) -> str:
    action()
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(times):6.1f} ms, at most {max(times):.0f}"


def receiving(port: int) -> str:
    image = wrap(generate(Scene.BITEWING).pixels, spacing_mm=0.04)
    with association(port, contexts_for(image)) as opened:
        return milliseconds(lambda: opened.send_c_store(image), rounds=100)


@contextmanager
def busy_with(browser: httpx2.Client, path: str) -> Iterator[None]:
    stop = threading.Event()

    def fetch() -> None:
        while not stop.is_set():
            with browser.stream("GET", path) as answer:
                any(stop.is_set() for _ in answer.iter_raw())

    thread = threading.Thread(target=fetch)
    thread.start()
    yield
    stop.set()
    thread.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder, storage = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if arguments.postgres:
            storage["database_url"] = stack.enter_context(Postgres()).new_database()
        file = write_config(folder, FakePacs().destination(), storage=storage)
        config = load_config(file)
        with open_store(config) as store:
            fill(store, arguments.jobs)
        os.sync()
        node = stack.enter_context(Served(file, Served.SHIPPED, roles=["listener", "console"]))
        access = Access(config)
        browser = stack.enter_context(signed_in(access.announced(), access.prepare()))
        print(f"{arguments.jobs:,} jobs; load {os.getloadavg()[0]:.1f}; the median of {ROUNDS}")
        job_id = arguments.jobs - BACKLOG - 100
        for name, path in pages(arguments.jobs, job_id).items():
            took = milliseconds(lambda path=path: browser.get(path).raise_for_status())
            print(f"{name:32}{took}")
        print(f"{'C-STORE, console idle':32}{receiving(node.port)}")
        for name, path in (("an export", "/jobs.csv"), ("images shown", f"/jobs/{job_id}/view")):
            with busy_with(browser, path):
                print(f"{f'C-STORE during {name}':32}{receiving(node.port)}")


if __name__ == "__main__":
    main()
