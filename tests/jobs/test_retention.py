import random
import threading
from datetime import timedelta

import pytest
from sqlalchemy import event, func, select

from dicomnode.config import Config
from dicomnode.config.retention import RetentionSettings
from dicomnode.dicom.kinds import Result, ResultKind
from dicomnode.jobs import retention, strays, tables
from dicomnode.jobs.actions import reanalyse_job, retry_delivery
from dicomnode.jobs.analysed import Addressed
from dicomnode.jobs.arrivals import Identity, Origin
from dicomnode.jobs.queries import job_details
from dicomnode.jobs.queue import claim_job, end_job
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import Cause, Channel, Verdict
from dicomnode.jobs.store import open_store
from dicomnode.jobs.summaries import next_quiet_study, pass_over, store_summary
from dicomnode.jobs.tables import deliveries, events, instances, results, studies
from dicomnode.node.cleaner import Cleaner
from tests.jobs.rows import complete, record_arrival

PATIENT = {"patient_id": "ID-4711", "patient_name": "Secret^Name", "accession_number": "ACC-0815"}
SENT, COMMITTED = {"state": "sent"}, {"state": "committed", "commitment_uid": "1.5"}
CANCELLED, PENDING, REJECTED = ({"state": s} for s in ("cancelled", "pending", "rejected"))
UNCOMMITTED = {"state": "sent", "commitment_uid": "1.5"}
PACS = {"name": "pacs", "host": "127.0.0.1", "port": 1, "ae_title": "PACS"}


@pytest.fixture
def clean(store, monkeypatch):
    """Runs retention as if so many days had passed."""

    def run(days, destinations=(PACS,), **settings):
        for module in (retention, strays):
            monkeypatch.setattr(module, "now", lambda: tables.now() + timedelta(days=days))
        Cleaner(store, Config(retention=settings, destinations=destinations)).step()

    return run


def receive(store, channel=Channel.DIMSE):
    identity = Identity(study_instance_uid="1.9", **PATIENT)
    file = store.spool.add_image([b"image"])
    record_arrival(store, Origin("SENSOR", channel=channel), identity, size_bytes=5, file=file)
    return claim_job(store, "worker")


def finish(store, *fates, claim=None, key=None, summarised=True):
    """A job with a destination for each fate, which is that of its last result there."""
    claim = claim or receive(store)
    complete(store, claim, *map(str, range(len(fates))), key=key)
    made = select(results.c.id).where(results.c.job_id == claim.job_id)
    with store.database.write() as connection:
        *others, last = connection.scalars(made.order_by(results.c.id))
        connection.execute(deliveries.update().where(deliveries.c.result_id.in_(others)), SENT)
        for name, fate in enumerate(fates):
            chosen = deliveries.c.result_id == last, deliveries.c.destination == str(name)
            connection.execute(deliveries.update().where(*chosen), fate)
        settle_job(connection, claim.job_id)
    if summarised:
        let_studies_rest(store)
    return claim.job_id


def end(store, cause):
    end_job(store, claim := receive(store), Verdict(cause, "a reason"))
    let_studies_rest(store)
    return claim.job_id


def let_studies_rest(store):
    while study := next_quiet_study(store, -1):
        pass_over(store, study)


def is_kept(store, job_id):
    job = job_details(store, job_id)
    files = [job["file"], *(result["file"] for result in job["results"])]
    if job["purged_at"] is None:
        assert all(store.spool.path(name).exists() for name in files)
    return job["purged_at"] is None


def files_of(store):
    return sorted(store.spool.root.glob("*/*/*.dcm"))


def rows(store, table):
    with store.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_nothing_of_the_patient_is_left_after_the_time_and_all_is_until_then(store, clean):
    job_id = finish(store, SENT)
    clean(29.9)
    assert is_kept(store, job_id) and job_details(store, job_id)["patient_id"] == "ID-4711"
    clean(30.1)
    job = job_details(store, job_id)
    assert (job["state"], job["findings"], job["measurements"]) == ("done", None, [])
    assert job["events"][-1]["kind"] == "purged"
    assert files_of(store) == []
    with store.database.read() as connection:
        dump = str([connection.execute(select(t)).all() for t in tables.metadata.sorted_tables])
    dump += str([path.read_bytes() for path in store.spool.root.glob("dicomnode.sqlite*-wal")])
    assert [value for value in PATIENT.values() if value in dump] == []


def test_purged_fields_leave_the_sqlite_file_itself(tmp_path):
    config = Config(data_dir=tmp_path, retention={"days": 1e-9})
    with open_store(config) as store:
        finish(store, SENT)
        Cleaner(store, config).step()
        content = b"".join(path.read_bytes() for path in tmp_path.glob("dicomnode.sqlite*"))
    assert b"SENSOR" in content
    assert [value for value in PATIENT.values() if value.encode() in content] == []


def test_skipped_jobs_go_sooner_than_failed_ones_and_waiting_ones_never(store, clean):
    skipped, failed = end(store, Cause.OUT_OF_SCOPE), end(store, Cause.UNREADABLE)
    clean(2.1)
    assert (is_kept(store, skipped), is_kept(store, failed)) == (False, True)
    in_hand = receive(store).job_id
    with store.database.write() as connection:
        connection.execute(studies.update().values(summary_wanted=False))
    clean(1000)
    assert (is_kept(store, failed), is_kept(store, in_hand)) == (False, True)


@pytest.mark.parametrize("keep_undelivered", [True, False])
def test_whatever_became_of_the_deliveries_no_only_copy_is_purged(
    store, clean, monkeypatch, caplog, keep_undelivered
):
    monkeypatch.setattr(retention, "BATCH", 3)
    draw, fates = random.Random(4), [SENT, COMMITTED, CANCELLED, PENDING, REJECTED, UNCOMMITTED]
    cases = [(), *((fate,) for fate in fates), *(draw.choices(fates, k=2) for _ in range(10))]
    job_ids = [finish(store, *case) for case in cases]
    clean(31, keep_undelivered=keep_undelivered)
    for job_id, case in zip(job_ids, cases, strict=True):
        owed = PENDING in case or UNCOMMITTED in case
        undelivered = not case or REJECTED in case
        assert is_kept(store, job_id) == (owed or (undelivered and keep_undelivered)), case
    assert "kept past their time" in caplog.text


def test_an_upload_is_no_only_copy(store, clean):
    tried, sent = finish(store, claim=receive(store, Channel.UPLOAD)), finish(store)
    clean(31)
    assert (is_kept(store, tried), is_kept(store, sent)) == (False, True)


def test_an_image_stays_as_long_as_any_of_its_jobs(store, clean):
    first = end(store, Cause.OUT_OF_SCOPE)
    reanalyse_job(store, first, None, None, actor="admin")
    second = finish(store, SENT, claim=claim_job(store, "worker"))
    clean(3)
    assert job_details(store, first)["purged_at"] and is_kept(store, second)
    assert job_details(store, second)["patient_id"] == "ID-4711"
    clean(31)
    assert files_of(store) == []


def test_a_job_that_is_resent_while_it_is_being_purged_stays(store, clean, monkeypatch):
    job_id, find = finish(store, SENT), retention._batches

    def resend_meanwhile(*arguments):
        for ids in find(*arguments):
            admin = threading.Thread(target=lambda: retry_delivery(store, 1, actor="admin"))
            admin.start()
            admin.join()
            yield ids

    monkeypatch.setattr(retention, "_batches", resend_meanwhile)
    clean(31)
    assert is_kept(store, job_id) and job_details(store, job_id)["state"] == "delivering"


def test_a_purged_image_can_be_analysed_again(store, clean):
    finish(store, SENT, key="the same")
    clean(31)
    assert is_kept(store, finish(store, SENT, key="the same"))


def test_findings_wait_for_their_summary_and_that_for_its_delivery(store, clean):
    complete(store, claim := receive(store))
    with store.database.write() as connection:  # the helper's analysis names no patient
        connection.execute(studies.delete().where(studies.c.patient_id != ""))
    clean(31, keep_undelivered=False)
    assert is_kept(store, claim.job_id)
    summary = Addressed(Result(ResultKind.SUMMARY, "1.3", "1.4", "1.2", b"summary"), ("pacs",))
    assert store_summary(store, next_quiet_study(store, -1), summary, 1)
    clean(31, keep_undelivered=False)
    assert [path.read_bytes() for path in files_of(store)] == [b"summary"]
    with store.database.write() as connection:
        connection.execute(deliveries.update(), SENT)
    clean(31)
    assert files_of(store) == []


def test_in_the_end_only_the_audit_trail_and_what_is_undelivered_remain(store, clean):
    end(store, Cause.OUT_OF_SCOPE)
    resent = finish(store, SENT)
    retry_delivery(store, 1, actor="admin")
    with store.database.write() as connection:
        connection.execute(deliveries.update(), SENT)
        settle_job(connection, resent)
    clean(31)
    clean(31 + 364)
    assert rows(store, tables.jobs) == 2
    kept = finish(store, REJECTED)
    clean(31 + 366)
    assert is_kept(store, kept)
    assert [rows(store, table) for table in (tables.jobs, instances, results)] == [1, 1, 2]
    with store.database.read() as connection:
        left = connection.scalars(select(events.c.actor).where(events.c.job_id != kept)).all()
    assert left == ["admin"]


def test_a_stray_file_is_swept_but_no_sooner_than_an_image_and_no_other_file(store, clean):
    kept = finish(store, PENDING)
    stray = [store.spool.add_image([b"half"]), store.spool.add_result("job9-sr", b"half")]
    others = ["spool/2001-01-01/older-than-the-database.dcm", "spool/notes/a.dcm", "console/a.dcm"]
    for path in map(store.spool.path, others):
        path.parent.mkdir(exist_ok=True)
        path.touch()

    def exist(names):
        return {store.spool.path(name).exists() for name in names}

    clean(29)
    clean(32, destinations=())
    assert exist(stray) == {True}
    clean(32)
    assert (exist(stray), exist(others), is_kept(store, kept)) == ({False}, {True}, True)


def test_what_is_spared_is_found_by_its_job_and_not_by_a_search_of_all(tmp_path):
    config, plans = Config(data_dir=tmp_path, retention={"days": 1e-9}), []

    def explain(connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT"):
            plans.extend(
                row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
            )

    with open_store(config) as store:
        event.listen(store.database.engine, "before_cursor_execute", explain)
        finish(store, SENT)
        plans.clear()
        next_quiet_study(store, 0)
        Cleaner(store, config).step()
    assert any("deliveries" in step for step in plans)
    assert [step for step in plans if step.startswith("SCAN") or "(state=?)" in step] == []


def test_zero_days_is_refused_as_it_might_mean_for_ever():
    with pytest.raises(ValueError, match="greater than 0"):
        RetentionSettings(days=0)
