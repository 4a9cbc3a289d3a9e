"""Storage commitment: against Orthanc, against a scripted PACS, and in the tables."""

import json
import queue
from datetime import timedelta

import pytest
from pydicom import Dataset
from pynetdicom import evt
from sqlalchemy import event, select

from dicomnode.jobs import commitments, outbox
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.queries import job_details
from dicomnode.jobs.states import DeliveryState
from dicomnode.jobs.store import open_store
from dicomnode.jobs.tables import deliveries
from dicomnode.node.committer import WELL_KNOWN_INSTANCE
from dicomnode.node.connections import outbound
from dicomnode.node.dimse import Entity, tune_connection
from dicomnode.node.negotiation import COMMITMENT
from tests.node.connected import address_of, new_job, running, sending
from tests.node.harness import SEG, SR, FakePacs, make_config, wait_for_state
from tests.peers import LOOPBACK, Orthanc, wait_until

AT_ONCE = timedelta(microseconds=1)
NO_SUCH_OBJECT = 0x0112


def states(store, job_id):
    return [row["state"] for row in job_details(store, job_id)["deliveries"]]


def uncommitted(store):
    with store.database.read() as connection:
        return len(connection.execute(select(deliveries).where(commitments.UNCOMMITTED)).all())


def send_all(store):
    while parcel := outbox.claim_delivery(store, "pacs"):
        sent = outbox.Attempt(DeliveryState.SENT)
        outbox.record_attempt(store, parcel, sent, Backoff(1), AT_ONCE)


def ask(store):
    return commitments.claim_request(store, "pacs", AT_ONCE)


def report(store, request, *reasons):
    uids = [instance for _, instance in request.objects]
    commitments.record_report(store, request.transaction_uid, dict(zip(uids, reasons, strict=True)))


def test_orthanc_commits_and_what_it_has_lost_is_sent_again(listen, tmp_path):
    node = listen(destinations=[FakePacs().destination(commitment=True)])
    store, job_id = node.store, new_job(node.store)
    with Orthanc(tmp_path, modalities={"DICOMNODE": node.port}) as pacs:
        settings = {"commitment": True, "commitment_wait_seconds": 1}
        sender, committer = outbound(
            make_config(tmp_path, destinations=[address_of(pacs) | settings]), store
        )
        with running([sender]):
            job = wait_for_state(store, job_id, "done")
            assert uncommitted(store) == 2
            lost = job["results"][1]["sop_instance_uid"]
            [found] = json.loads(pacs.request("/tools/lookup", lost.encode()))
            pacs.request(found["Path"], method="DELETE")
            with running([committer]):
                wait_until(lambda: states(store, job_id) == ["committed"] * 2)
        assert lost in [dataset.SOPInstanceUID for dataset in pacs.datasets()]
    job = job_details(store, job_id)
    assert (job["state"], job["reason"], uncommitted(store)) == ("done", None, 0)
    assert [row["attempts"] for row in job["deliveries"]] == [1, 2]
    assert any("0x0112" in (row["detail"] or "") for row in job["events"])


def test_a_report_can_come_on_the_association_that_asked(store):
    asked, entity = queue.Queue(), Entity("PACS", timeout_seconds=60)
    for sop_class in (SR, SEG, COMMITMENT):
        entity.add_supported_context(sop_class)
    handlers = [
        (evt.EVT_CONN_OPEN, tune_connection),
        (evt.EVT_C_STORE, lambda e: 0),
        (evt.EVT_N_ACTION, lambda e: asked.put((e.assoc, e.action_information)) or (0, None)),
    ]
    server = entity.start_server((LOOPBACK, 0), False, evt_handlers=handlers)
    job_id = new_job(store)
    send_all(store)
    try:
        with sending(store, FakePacs().destination(port=server.server_address[1]), commitment=True):
            association, question = asked.get(timeout=30)
            wait_until(lambda: job_details(store, job_id)["deliveries"][0]["commitment_asked_at"])
            answer = Dataset(question)
            association.send_n_event_report(answer, 1, COMMITMENT, WELL_KNOWN_INSTANCE)
            assert states(store, job_id) == ["committed"] * 2
    finally:
        server.shutdown()


def test_a_pacs_without_the_service_leaves_results_kept_until_it_is_switched_off(store, caplog):
    job_id = new_job(store)
    with FakePacs() as pacs:
        with sending(store, pacs.destination(), commitment=True, commitment_wait_seconds=0.1):
            wait_for_state(store, job_id, "done")
            wait_until(lambda: "it does not offer that service" in caplog.text)
        assert uncommitted(store) == 2
        with sending(store, pacs.destination()):
            assert uncommitted(store) == 0
    assert pacs.classes() == [SR, SEG]


@pytest.fixture
def tables(tmp_path, database_url):
    with open_store(make_config(tmp_path, storage={"database_url": database_url})) as opened:
        yield opened


def test_asking_never_reads_through_what_was_sent_before(store):
    plans = []

    def explain(connection, cursor, statement, parameters, *_):
        if " deliveries" in statement:
            plans.extend(
                row[-1] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
            )

    new_job(store)
    send_all(store)
    event.listen(store.database.engine, "before_cursor_execute", explain)
    commitments.record_asked(store, ask(store))
    commitments.stop_waiting(store, "pacs")
    steps = [step for step in plans if " deliveries" in step]
    assert steps and all("commitment_uid" in step or "rowid=" in step for step in steps), steps


def test_a_late_report_counts_and_a_made_up_one_does_not(tables):
    job_id = new_job(tables)
    send_all(tables)
    uids = {row["sop_instance_uid"]: None for row in job_details(tables, job_id)["results"]}
    for made_up in ("", "1", ".1", "1.2.3"):
        assert commitments.record_report(tables, made_up, uids) == []
    first = ask(tables)
    commitments.record_asked(tables, first)
    second = ask(tables)
    assert second.repeated and second.objects == first.objects and len(first.transaction_uid) <= 64
    report(tables, first, None, 0x0213)
    assert states(tables, job_id) == ["committed", "sent"]
    report(tables, second, NO_SUCH_OBJECT, None)
    assert states(tables, job_id) == ["committed"] * 2 and ask(tables) is None


def test_a_result_that_is_never_committed_fails_its_job_and_can_be_retried(tables):
    job_id = new_job(tables)
    send_all(tables)
    report(tables, ask(tables), None, NO_SUCH_OBJECT)
    for _ in range(commitments.MOST_FAILURES - 1):
        assert job_details(tables, job_id)["state"] == "delivering"
        send_all(tables)
        report(tables, ask(tables), NO_SUCH_OBJECT)
    job = job_details(tables, job_id)
    assert job["state"] == "failed" and "seg to pacs rejected: storage commitment" in job["reason"]
    retry_job(tables, job_id, actor="admin")
    send_all(tables)
    report(tables, ask(tables), None)
    assert states(tables, job_id) == ["committed"] * 2
