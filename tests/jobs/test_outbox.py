import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from dicomnode.jobs import outbox
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.outbox import Attempt, claim_delivery
from dicomnode.jobs.queries import job_details
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import DeliveryState
from dicomnode.jobs.store import open_store
from dicomnode.jobs.tables import deliveries, destinations
from tests.jobs.rows import analysed_job

BACKOFF = Backoff(cap_seconds=30)
SENT = Attempt(DeliveryState.SENT, status=0)
REJECTED = Attempt(DeliveryState.REJECTED, "status 0xA900", 0xA900)
BUSY = Attempt(DeliveryState.PENDING, "status 0xA700", 0xA700)
DOWN = Attempt(DeliveryState.PENDING, "no connection", unreachable=True)

pytestmark = pytest.mark.usefixtures("advance")


def attempt(store, outcome, destination="pacs"):
    parcel = claim_delivery(store, destination)
    if parcel:
        outbox.record_attempt(store, parcel, outcome, BACKOFF)
    return parcel


def test_backoff_grows_to_its_cap_and_stays_there():
    delays = [BACKOFF.delay(failures).total_seconds() for failures in (1, 2, 3, 20, 10**7)]
    assert delays == [0.5, 0.75, 1.125, 30, 30]


def test_a_job_fails_by_name_only_after_its_other_results_have_gone(store):
    job_id = analysed_job(store, "pacs")
    attempt(store, REJECTED)
    assert job_details(store, job_id)["state"] == "delivering"
    attempt(store, SENT)
    job = job_details(store, job_id)
    assert (job["state"], job["reason"]) == ("failed", "sr to pacs rejected: status 0xA900")


def test_a_cancelled_delivery_leaves_the_job_to_the_rest(store):
    job_id = analysed_job(store, "pacs")
    attempt(store, SENT)
    in_hand = claim_delivery(store, "pacs")
    with store.database.write() as connection:
        cancel = deliveries.update().where(deliveries.c.id == in_hand.delivery_id)
        connection.execute(cancel.values(state=DeliveryState.CANCELLED))
        assert settle_job(connection, job_id) == "done"
    outbox.record_attempt(store, in_hand, BUSY, BACKOFF)
    assert [d["state"] for d in job_details(store, job_id)["deliveries"]] == ["sent", "cancelled"]


def test_an_unreachable_destination_is_left_alone_until_its_time_or_a_retry(store, advance):
    job_id = analysed_job(store, "pacs", "other")
    attempt(store, DOWN)
    assert attempt(store, SENT, "other")
    assert not attempt(store, DOWN)
    advance(0.6)
    assert attempt(store, DOWN)
    retry_job(store, job_id, actor="admin")
    assert attempt(store, SENT)


def test_an_object_that_the_peer_chokes_on_holds_up_no_new_one(store, advance):
    analysed_job(store, "pacs")
    attempt(store, BUSY), attempt(store, BUSY)
    assert not attempt(store, BUSY)
    fresh = analysed_job(store, "pacs")
    assert attempt(store, SENT).job_id == fresh
    advance(60)
    assert attempt(store, SENT).job_id == fresh


def test_after_an_outage_a_live_result_goes_before_the_backlog(store, advance):
    backlog = [analysed_job(store, "pacs") for _ in range(3)]
    attempt(store, DOWN)
    advance(1)
    assert attempt(store, SENT).job_id == backlog[0]
    live = analysed_job(store, "pacs")
    assert attempt(store, SENT).job_id == live


def test_a_pause_outlasts_a_restart(store):
    analysed_job(store, "pacs")
    with store.database.write() as connection:
        connection.execute(destinations.update().values(paused=True))
    outbox.register_destination(store, "pacs")
    assert claim_delivery(store, "pacs") is None


def test_a_delivery_whose_sender_died_falls_due_again(store, advance):
    analysed_job(store, "pacs")
    lost, held = claim_delivery(store, "pacs"), claim_delivery(store, "pacs")
    advance(4)
    outbox.renew_lease(store, held)
    assert claim_delivery(store, "pacs") is None
    advance(2)
    assert claim_delivery(store, "pacs").delivery_id == lost.delivery_id
    assert claim_delivery(store, "pacs") is None


def test_senders_that_work_at_once_send_each_result_once_and_end_every_job(config, store):
    jobs = [analysed_job(store, "pacs", "other") for _ in range(15)]

    def send_all(name):
        with open_store(config) as own:
            return list(iter(lambda: attempt(own, SENT, name), None))

    with ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(send_all, ["pacs", "other"] * 2))
    assert sorted(parcel.delivery_id for share in shares for parcel in share) == [*range(1, 61)]
    assert {job_details(store, job_id)["state"] for job_id in jobs} == {"done"}


def test_whatever_the_peer_does_nothing_is_lost_or_doubled(store, advance):
    rng, ended = random.Random(0), {}
    jobs = [analysed_job(store, "pacs") for _ in range(10)]
    while outbox.pending_counts(store):
        advance(rng.uniform(0, 10))
        outcome = rng.choice([SENT, SENT, REJECTED, BUSY, DOWN, None])
        parcel = attempt(store, outcome) if outcome else claim_delivery(store, "pacs")
        if parcel and outcome in (SENT, REJECTED):
            assert parcel.kind not in ended.setdefault(parcel.job_id, {})
            ended[parcel.job_id][parcel.kind] = outcome
    for job_id in jobs:
        assert len(ended[job_id]) == 2
        expected = "failed" if REJECTED in ended[job_id].values() else "done"
        assert job_details(store, job_id)["state"] == expected
