"""The listener and intake alone: no worker takes the jobs."""

import contextlib
import errno
import io
import logging
import os
import socket
import struct
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from pydicom import Dataset, dcmread, uid
from pynetdicom import evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind, Verification
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from dicomnode.dicom.syntaxes import DECODABLE
from dicomnode.errors import ConfigError
from dicomnode.jobs.arrivals import Origin
from dicomnode.node.dimse import PromptSocket
from dicomnode.node.header import identity_of, read_header
from tests.node.harness import all_jobs, association, contexts_for, image, part10, send
from tests.peers import LOOPBACK, storescu, wait_until

INTRAORAL = uid.DigitalIntraOralXRayImageStorageForPresentation
ECHO = [(Verification, uid.ImplicitVRLittleEndian)]


def spooled(node):
    return list(node.store.spool.root.glob("spool/*/*"))


def echoes(port, calling_ae="SENSOR", **options):
    with association(port, ECHO, calling_ae, **options) as opened:
        return opened.is_established and opened.send_c_echo().Status == 0


def test_an_acknowledged_image_is_on_disk_as_sent_with_its_job(listen):
    node, sent = listen(), image(PatientID="P-7", AccessionNumber="A-9")
    assert send(node.port, sent) == [0]
    [job] = all_jobs(node.store)
    assert (job["state"], job["sender"], job["sender_address"]) == ("queued", "SENSOR", LOOPBACK)
    assert (job["patient_id"], job["accession_number"]) == ("P-7", "A-9")
    assert job["sop_instance_uid"] == sent.SOPInstanceUID
    assert dcmread(node.store.spool.path(job["file"])) == sent


def test_file_and_folder_are_synced_before_the_job_is_recorded(listen, monkeypatch):
    node, synced, sync = listen(), {}, os.fsync

    def note(descriptor):
        synced[os.fstat(descriptor).st_ino] = len(all_jobs(node.store))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    send(node.port, image())
    [file] = spooled(node)
    assert [synced[path.stat().st_ino] for path in (file, file.parent, file.parents[1])] == [0] * 3


def test_only_the_owner_can_read_what_is_stored(listen):
    before = os.umask(0)
    try:
        node = listen()
        send(node.port, image())
    finally:
        os.umask(before)
    paths = [node.store.spool.root, *node.store.spool.root.rglob("*")]
    assert any(path.name.endswith("-wal") for path in paths)
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_each_decodable_syntax_is_taken_and_lossless_is_preferred(listen):
    choice = [uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1]
    offers = [(INTRAORAL, syntax) for syntax in (*DECODABLE, choice, uid.MPEG2MPML)]
    with association(listen().port, offers) as opened:
        taken = [context.transfer_syntax[0] for context in opened.accepted_contexts]
    assert taken == [*DECODABLE, uid.JPEGLosslessSV1]


def test_video_is_taken_so_that_it_can_be_skipped_but_queries_are_not(listen):
    offers = [
        (uid.VideoEndoscopicImageStorage, uid.MPEG2MPML),
        (StudyRootQueryRetrieveInformationModelFind, uid.ImplicitVRLittleEndian),
    ]
    with association(listen().port, offers) as opened:
        assert [c.abstract_syntax for c in opened.accepted_contexts] == [offers[0][0]]


@pytest.mark.parametrize("option", ["-xe", "-xi", "-xb", "-xd"])
def test_the_header_is_read_in_each_encoding_from_dcmtk(listen, tmp_path, option):
    node, path = listen(), tmp_path / "image.dcm"
    dataset = image(SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jörg")
    dataset.file_meta.TransferSyntaxUID = syntax = {
        "-xe": uid.ExplicitVRLittleEndian,
        "-xi": uid.ImplicitVRLittleEndian,
        "-xb": uid.ExplicitVRBigEndian,
        "-xd": uid.DeflatedExplicitVRLittleEndian,
    }[option]
    dataset.save_as(path, enforce_file_format=True)
    storescu(node.port, "DICOMNODE", path, options=[option])
    [job] = all_jobs(node.store)
    assert (job["transfer_syntax_uid"], job["patient_name"]) == (syntax, "Müller^Jörg")


def test_a_batch_goes_on_past_what_the_header_rules_out_which_is_not_spooled(listen):
    node = listen()
    batch = [
        image(SOPClassUID="1.3.12.2.1107.5.9.1"),
        image(SOPClassUID=uid.CTImageStorage, Modality="CT"),
        image(SOPClassUID=uid.HangingProtocolStorage),
        image(),
    ]
    assert send(node.port, *batch) == [0] * 4
    jobs = all_jobs(node.store)
    assert [job["state"] for job in jobs] == ["skipped"] * 3 + ["queued"]
    assert "private" in jobs[0]["reason"] and "CT" in jobs[1]["reason"]
    assert [job["patient_name"] for job in jobs[:3]] == [None] * 3
    assert len(spooled(node)) == 1


@pytest.mark.filterwarnings("ignore:.*VR (UI|of UI)")
@pytest.mark.parametrize("hostile", ["../../../escape", "1." + "2" * 300, "1.2\n3\x1b[2J"])
def test_a_hostile_uid_gets_a_status_and_never_a_path(listen, tmp_path, hostile):
    node = listen()
    assert send(node.port, image(SOPInstanceUID=hostile, StudyInstanceUID=hostile)) == [0]
    [job] = all_jobs(node.store)
    assert job["sop_instance_uid"].isprintable() and len(job["sop_instance_uid"]) <= 128
    assert [path for path in tmp_path.rglob("*") if "escape" in path.name] == []
    assert spooled(node) == [node.store.spool.path(job["file"])]


def test_a_request_without_any_uid_is_answered(listen):
    node, dataset = listen(), image(SOPInstanceUID="1.2.3")
    dataset.SOPInstanceUID = ""
    del dataset.StudyInstanceUID, dataset.SeriesInstanceUID
    assert send(node.port, dataset) == [0]
    [job] = all_jobs(node.store)
    assert (job["state"], job["sop_instance_uid"]) == ("queued", None)


def test_a_title_padded_with_nuls_is_the_same_caller(listen):
    node = listen(listener={"allowed_callers": [{"ae_title": "SENSOR", "address": LOOPBACK}]})
    assert send(node.port, image(), calling_ae="SENSOR".ljust(16, "\0")) == [0]
    assert all_jobs(node.store)[0]["sender"] == "SENSOR"


def test_a_caller_needs_both_its_title_and_its_address(listen, caplog):
    callers = [
        {"ae_title": "SENSOR", "address": LOOPBACK},
        {"ae_title": "PACS", "address": "127.0.0.2/31"},
    ]
    node = listen(listener={"allowed_callers": callers})
    assert echoes(node.port, "SENSOR")
    assert echoes(node.port, "PACS", bind_address=("127.0.0.3", 0))
    assert not echoes(node.port, "PACS")
    assert not echoes(node.port, "STRANGER")
    assert [r.message for r in caplog.records if r.levelno == logging.WARNING] == [
        "Refused PACS at 127.0.0.1: listener.allowed_callers has another address for it",
        "Refused STRANGER at 127.0.0.1: its AE title is not in listener.allowed_callers",
    ]


def test_a_nearly_full_disk_refuses_so_that_the_sender_keeps_the_image(listen, caplog):
    node = listen(storage={"min_free_mb": 10**12})
    assert send(node.port, image()) == [0xA700]
    assert all_jobs(node.store) == spooled(node) == []
    assert "the disk is nearly full" in caplog.text


def test_a_failed_write_refuses_and_leaves_nothing(listen, monkeypatch):
    node = listen()
    send(node.port, image())

    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert send(node.port, image()) == [0xA700]
    assert len(all_jobs(node.store)) == len(spooled(node)) == 1


def test_over_the_limit_a_radiograph_is_refused_and_a_ct_is_still_skipped(listen):
    node = listen(storage={"max_object_mb": 0.1})
    large = {"width": 1500, "height": 1500}
    batch = [image(**large), image(**large, Modality="CT"), image()]
    assert send(node.port, *batch) == [0xC001, 0, 0]
    assert [job["state"] for job in all_jobs(node.store)] == ["skipped", "queued"]


@pytest.mark.parametrize(("limit_mb", "state"), [(20, None), (64, "queued")])
def test_a_large_object_is_not_held_in_memory(listen, tmp_path, limit_mb, state):
    node, path = listen(storage={"max_object_mb": limit_mb}), tmp_path / "large.dcm"
    sent = image(width=8000, height=6000)
    path.write_bytes(part10(sent))
    tracemalloc.start()
    try:
        storescu(node.port, "DICOMNODE", path, check=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 15_000_000
    assert [job["state"] for job in all_jobs(node.store)] == ([state] if state else [])
    assert all(dcmread(file).PixelData == sent.PixelData for file in spooled(node))


@pytest.mark.parametrize(
    "opening",
    [
        struct.pack(">BBL", 1, 0, 2**32 - 1),
        struct.pack(">BBL", 1, 0, 200) + b"stalls half way",
        b"GET / HTTP/1.1\r\n\r\n",
        b"",
    ],
    ids=["huge PDU", "stalled PDU", "not DICOM", "silent"],
)
def test_a_broken_or_stalled_caller_is_dropped_while_others_are_served(listen, opening):
    node = listen(listener={"timeout_seconds": 1})
    with socket.create_connection((LOOPBACK, node.port), timeout=20) as broken:
        broken.sendall(opening)
        assert echoes(node.port)
        with contextlib.suppress(ConnectionResetError):
            while broken.recv(1024):
                pass


def test_a_sender_cut_off_half_way_leaves_nothing(listen):
    node, dataset = listen(), image(width=2000, height=2000)

    def cut(sent):
        if len(sent.data) > 100_000:
            sent.assoc.dul.socket.cut()

    handlers = [(evt.EVT_DATA_SENT, cut)]
    with association(node.port, contexts_for(dataset), evt_handlers=handlers) as opened:
        assert opened.send_c_store(dataset) == Dataset()
    assert send(node.port, image()) == [0]
    assert len(all_jobs(node.store)) == len(spooled(node)) == 1


def test_health_checks_that_only_connect_use_up_no_places(listen):
    node = listen(listener={"max_associations": 2})
    for _ in range(5):
        socket.create_connection((LOOPBACK, node.port)).close()
    wait_until(lambda: echoes(node.port), timeout=10)


def test_no_step_of_an_association_waits_for_a_poll_and_none_leaks_a_socket(listen, monkeypatch):
    monkeypatch.setattr("dicomnode.node.dimse.DOZE_SECONDS", 3600)
    node, me = listen(), psutil.Process()
    before = len(me.net_connections("unix"))
    for _ in range(5):
        assert send(node.port, image(), image()) == [0, 0]
    wait_until(lambda: not [t for t in threading.enumerate() if "Acceptor" in t.name])
    assert len(me.net_connections("unix")) <= before


def test_fifty_senders_at_once_are_all_served(listen):
    node, images = listen(), [image(seed) for seed in range(50)]
    all_open = threading.Barrier(len(images))

    def store(dataset):
        with association(node.port, contexts_for(dataset)) as opened:
            all_open.wait(60)
            return opened.send_c_store(dataset).Status

    with ThreadPoolExecutor(len(images)) as pool:
        assert list(pool.map(store, images)) == [0] * 50
    stored = {job["sop_instance_uid"] for job in all_jobs(node.store)}
    assert stored == {dataset.SOPInstanceUID for dataset in images}


@pytest.mark.parametrize("fails", [False, True])
def test_arrivals_of_one_moment_share_a_commit_and_its_fate(listen, fails):
    node, commits = listen(), []
    group, content = node.intake._group, part10(image())

    def on_commit(connection):
        commits.append(connection)
        if fails:
            raise OperationalError(None, None, OSError("disk I/O error"))

    event.listen(node.store.database.engine, "commit", on_commit)
    with ThreadPoolExecutor(5) as pool, group._turn:
        arrivals = [
            pool.submit(node.intake.accept, io.BytesIO(content), Origin("A")) for _ in range(5)
        ]
        wait_until(lambda: len(group._waiting) == 5)
        assert not any(arrival.done() for arrival in arrivals)
    assert len(commits) == 1
    if fails:
        assert [arrival.exception().status for arrival in arrivals] == [0xA700] * 5
        assert spooled(node) == []
    else:
        assert sorted(arrival.result() for arrival in arrivals) == [1, 2, 3, 4, 5]
        assert len(all_jobs(node.store)) == len(spooled(node)) == 5


def test_what_is_read_ahead_comes_out_in_order_however_it_is_asked_for(monkeypatch):
    monkeypatch.setattr("dicomnode.node.dimse.READ_AHEAD_BYTES", 64)
    rng = np.random.default_rng(0)
    sent, received = rng.bytes(20_000), b""
    with socket.create_server((LOOPBACK, 0)) as server:
        with socket.create_connection(server.getsockname()) as caller:
            caller.sendall(sent)
        reader = PromptSocket.__new__(PromptSocket)
        with server.accept()[0] as reader.socket:
            while piece := reader.recv(wanted := int(rng.integers(1, 2 + len(received) // 50))):
                received += piece
                assert len(piece) == wanted or received == sent
    assert received == sent


def test_a_port_in_use_names_the_key(listen):
    with pytest.raises(ConfigError, match=r"already in use.*listener\.port"):
        listen(listener={"port": listen().port})


def test_intake_keeps_what_it_cannot_read_for_a_worker_to_judge(listen):
    node = listen()
    node.intake.accept(io.BytesIO(b"not DICOM at all"), Origin("admin"))
    assert [job["state"] for job in all_jobs(node.store)] == ["queued"]


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_header_never_raises():
    rng, content = np.random.default_rng(0), part10(image(width=8, height=8))
    for _ in range(300):
        damaged = np.frombuffer(content, np.uint8)[: rng.integers(140, len(content))].copy()
        damaged[rng.integers(128, len(damaged), 6)] = rng.integers(0, 256, 6)
        identity = identity_of(read_header(io.BytesIO(damaged.tobytes())))
        assert all(value.isprintable() for value in vars(identity).values() if value)
