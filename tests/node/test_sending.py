"""Senders against a scripted PACS, on results put straight into the outbox."""

import random
import socket
import threading

import pytest
from pydicom import uid

from dicomnode.config.destination import Destination
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.queries import destination_states, job_details
from dicomnode.node.addressing import recipients
from dicomnode.node.transport import attempt_from_status
from tests.node.connected import new_job, sending
from tests.node.harness import SEG, SR, FakePacs, image, wait_for_state
from tests.peers import LOOPBACK, wait_until


@pytest.mark.parametrize(
    ("state", "statuses"),
    [
        ("sent", [0x0000, 0xB000, 0xB006, 0xB007, 0x0111]),
        ("pending", [0xA700, 0xA7FF, 0x0110, 0x0213]),
        ("rejected", [0xA900, 0xA9FF, 0xC000, 0xCFFF, 0x0122, 0xFF00]),
    ],
)
def test_every_status_has_its_outcome(state, statuses):
    assert {attempt_from_status(status).state for status in statuses} == {state}


def test_each_destination_gets_the_kinds_it_asks_for():
    viewer = Destination(**FakePacs().destination("viewer", results=["picture", "sr"]))
    assert recipients([Destination(**FakePacs().destination()), viewer]) == {
        "sr": ("pacs", "viewer"),
        "seg": ("pacs",),
        "source_copy": ("pacs",),
        "picture": ("viewer",),
    }


def test_a_series_shares_one_association(store):
    jobs = [new_job(store) for _ in range(5)]
    with FakePacs(lambda event: 0xB007) as pacs, sending(store, pacs.destination()):
        wait_for_state(store, jobs[-1], "done")
    assert pacs.classes() == [SR, SEG] * 5
    assert pacs.associations == 1


@pytest.mark.parametrize("pdu_bytes", [0, 256, 16_384, 1 << 20])
def test_results_of_any_size_arrive_whole_in_pdus_of_any_size(store, pdu_bytes):
    sizes = [{"width": 2 * n} for n in random.Random(pdu_bytes).sample(range(1, 1500), 3)]
    jobs, pacs = [new_job(store, **size) for size in sizes], FakePacs()
    pacs.pdu_bytes = pdu_bytes
    with pacs, sending(store, pacs.destination()):
        wait_for_state(store, jobs[-1], "done")
    assert [d.PixelData for d in pacs.stored[1::2]] == [image(**size).PixelData for size in sizes]


@pytest.mark.parametrize("ending", ["release", "abort"])
def test_a_pacs_may_end_the_association_between_results(store, ending, monkeypatch):
    monkeypatch.setattr("dicomnode.node.sender.KEEP_OPEN_SECONDS", 600)
    with FakePacs() as pacs, sending(store, pacs.destination()):
        wait_for_state(store, new_job(store), "done")
        (opened,) = pacs.entity.active_associations
        getattr(opened, ending)()
        assert opened.is_released == (ending == "release")
        wait_for_state(store, new_job(store), "done")
    assert (pacs.classes(), pacs.associations) == ([SR, SEG] * 2, 2)


@pytest.mark.parametrize("made", [uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("taken", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_refused_syntax_is_offered_uncompressed(store, made, taken):
    with FakePacs(syntaxes=[taken]) as pacs, sending(store, pacs.destination()):
        job = wait_for_state(store, new_job(store, seg_syntax=made), "done", "failed")
    assert [d.SOPInstanceUID for d in pacs.stored] == [
        row["sop_instance_uid"] for row in job["results"]
    ]
    assert pacs.stored[1].file_meta.TransferSyntaxUID == taken
    assert pacs.stored[1].PixelData == image().PixelData


@pytest.mark.parametrize(("refused", "other"), [(SEG, SR), (SR, SEG)])
def test_a_refused_class_fails_the_job_by_name_and_a_retry_sends_only_it(store, refused, other):
    pacs = FakePacs(refused=[refused])
    with sending(store, pacs.destination()):
        with pacs:
            job = wait_for_state(store, new_job(store), "done", "failed")
        assert job["state"] == "failed" and f"{refused.name} is refused" in job["reason"]
        assert pacs.classes() == [other]
        pacs.refused = []
        with pacs:
            retry_job(store, job["id"], actor="admin")
            assert wait_for_state(store, job["id"], "done")["reason"] is None
    assert pacs.classes() == [other, refused]


def test_an_outage_is_waited_out(store):
    pacs = FakePacs()
    with sending(store, pacs.destination()):
        job_id = new_job(store)
        wait_until(lambda: destination_states(store)[0]["failures"] >= 2)
        job = job_details(store, job_id)
        assert job["state"] == "delivering" and "Connection refused" in job["reason"]
        with pacs:
            wait_for_state(store, job_id, "done")
    assert pacs.classes() == [SR, SEG]


@pytest.mark.parametrize("trouble", ["out of resources", "aborts", "vanishes", "hangs"])
def test_trouble_half_way_is_tried_again(store, trouble):
    troubled, released = [], threading.Event()

    def answer(event):
        if troubled:
            return 0
        troubled.append(True)
        if trouble == "aborts":
            event.assoc.abort()
        if trouble == "vanishes":
            event.assoc.dul.socket.cut()
        if trouble == "hangs":
            released.wait(30)
        return 0xA700

    timeout = 1 if trouble == "hangs" else 600
    with FakePacs(answer) as pacs, sending(store, pacs.destination(), timeout_seconds=timeout):
        job = wait_for_state(store, new_job(store), "done", "failed")
        released.set()
    assert [(d["state"], d["attempts"]) for d in job["deliveries"]] == [("sent", 2), ("sent", 1)]
    assert sorted(pacs.classes()) == sorted([SR, SEG])


def test_a_hung_destination_holds_up_neither_another_nor_the_stop(store, monkeypatch):
    monkeypatch.setattr("dicomnode.node.service.GRACE_SECONDS", 0.5)
    with socket.create_server((LOOPBACK, 0)) as mute, FakePacs() as pacs:
        hung = pacs.destination("hung", port=mute.getsockname()[1])
        with sending(store, hung, timeout_seconds=600), sending(store, pacs.destination()):
            job_id = new_job(store, "hung", "pacs")
            wait_until(lambda: len(pacs.stored) == 2)
        wait_until(lambda: not [t for t in threading.enumerate() if "hung" in t.name])
    states = [(d["destination"], d["state"]) for d in job_details(store, job_id)["deliveries"]]
    assert states == [("hung", "pending"), ("pacs", "sent")] * 2
