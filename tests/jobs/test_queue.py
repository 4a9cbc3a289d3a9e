from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from dicomnode.jobs import queue
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.priority import BULK
from dicomnode.jobs.queries import job_details, list_jobs
from dicomnode.jobs.queue import LeaseLostError, claim_job, recover_lapsed
from dicomnode.jobs.states import Cause, Verdict
from dicomnode.jobs.store import open_store
from tests.jobs.rows import analysed_job, arrive, complete


def drain(store):
    return [claim.job_id for claim in iter(lambda: claim_job(store, "worker"), None)]


def test_each_job_goes_to_exactly_one_of_many_workers(config, store):
    arrived = [arrive(store) for _ in range(60)]

    def work(_):
        with open_store(config) as own:
            return drain(own)

    with ThreadPoolExecutor(4) as pool:
        claimed = [job_id for share in pool.map(work, range(4)) for job_id in share]
    assert sorted(claimed) == arrived


def test_a_lapsed_lease_frees_the_job_and_its_old_holder_changes_nothing(store, advance):
    job_id = arrive(store)
    old = claim_job(store, "worker")
    advance(4)
    queue.renew_lease(store, old)
    advance(4)
    assert recover_lapsed(store) == []
    advance(2)
    assert recover_lapsed(store) == [job_id]
    new = claim_job(store, "worker")
    with pytest.raises(LeaseLostError):
        complete(store, old)
    assert list(store.spool.root.glob("results/*/*")) == []
    assert complete(store, new)[0] == "done"
    assert len(job_details(store, job_id)["results"]) == 2


def test_a_job_that_always_takes_the_node_down_ends_as_failed(store, advance):
    job_id = arrive(store)
    while claim_job(store, "worker"):
        advance(6)
        recover_lapsed(store)
    job = job_details(store, job_id)
    assert (job["state"], job["attempts"]) == ("failed", queue.MOST_INTERRUPTIONS)


def test_versions_of_one_image_are_analysed_in_turn(store):
    first, second, other = arrive(store, "1.5", position=9), arrive(store, "1.5"), arrive(store)
    claims = [claim_job(store, "worker") for _ in range(3)]
    assert [claim and claim.job_id for claim in claims] == [other, first, None]
    complete(store, claims[1])
    assert drain(store) == [second]


def test_the_same_analysis_is_never_stored_twice(store):
    arrive(store), arrive(store)
    complete(store, claim_job(store, "worker"), key="same")
    with pytest.raises(IntegrityError):
        complete(store, claim_job(store, "worker"), key="same")
    assert len(list(store.spool.root.glob("results/*/*"))) == 2


@pytest.mark.parametrize("one_association", [True, False])
def test_live_images_go_before_a_backlog(store, one_association):
    for number in range(1, BULK + 30):
        arrive(store, sender="PACS", position=number if one_association else 1, old_study=True)
    for _ in range(BULK):
        claim_job(store, "worker")
    for _ in range(BULK):
        arrive(store, sender="PACS", position=BULK if one_association else 1, old_study=True)
    series = [arrive(store, position=number) for number in range(1, 19)]
    order = drain(store)
    assert order[:18] == series


def test_a_live_image_goes_before_its_own_senders_backlog(store):
    for number in range(1, 30):
        arrive(store, position=number)
    live = arrive(store)
    assert live in drain(store)[:3]


def test_a_claim_reads_indexes_only_and_sorts_nothing(store):
    query = queue.NEXT_JOB.compile(store.database.engine, compile_kwargs={"literal_binds": True})
    with store.database.read() as connection:
        if not store.database.is_sqlite:  # or it would rather read so small a table whole
            connection.execute(text("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off"))
        explain = "EXPLAIN QUERY PLAN" if store.database.is_sqlite else "EXPLAIN"
        plan = str(connection.execute(text(f"{explain} {query}")).all())
    assert "jobs_by_state_priority_id" in plan
    assert not any(word in plan for word in ("SCAN", "TEMP B-TREE", "Seq Scan", "Sort"))


def test_a_failed_job_can_be_retried_with_fresh_tries(store):
    job_id, crash = arrive(store), Verdict(Cause.CRASHED, "it died")
    states = [queue.count_failure(store, claim_job(store, "w"), crash, 2) for _ in range(2)]
    assert states == ["queued", "failed"]
    assert retry_job(store, job_id, actor="admin") == "queued"
    assert claim_job(store, "worker").failures == 0
    assert [e["actor"] for e in job_details(store, job_id)["events"] if e["actor"]] == ["admin"]


def test_a_retry_that_cannot_help_says_why(store):
    done = analysed_job(store)
    not_kept = arrive(store, file=None, verdict=Verdict(Cause.OUT_OF_SCOPE, "a CT"))
    for job_id, words in {done: "is done", not_kept: "not kept", 10**30: "no job"}.items():
        with pytest.raises(JobError, match=words):
            retry_job(store, job_id, actor="admin")


def test_listing_crosses_pages(store, monkeypatch):
    monkeypatch.setattr("dicomnode.jobs.queries.PAGE", 2)
    arrived = [arrive(store) for _ in range(5)]
    assert [job["id"] for job in list_jobs(store)] == arrived
    assert [job["id"] for job in list_jobs(store, latest=3)] == arrived[-3:]
