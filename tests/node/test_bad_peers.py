"""A served node, under a memory cap, between DCMTK's tools at their worst."""

import contextlib
import io
import socket
import struct
import subprocess
import zlib
from types import SimpleNamespace

from pydicom import uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info

from dicomnode.config import load_config
from dicomnode.jobs.actions import retry_job
from dicomnode.jobs.queries import destination_states, list_jobs
from dicomnode.jobs.store import open_store
from tests.node.connected import Storescp
from tests.node.harness import (
    SR,
    Served,
    all_jobs,
    association,
    ended_jobs,
    image,
    part10,
    wait_for_state,
    write_config,
)
from tests.peers import LOOPBACK, program, storescu, wait_until

SIDE = 30_000
"""Of an image that is larger than the cap."""
CAP_BYTES = 800_000_000
ONLY_SR = f"""
[[TransferSyntaxes]]
[PLAIN]
TransferSyntax1 = {uid.ExplicitVRLittleEndian}
[[PresentationContexts]]
[SR]
PresentationContext1 = {SR}\\PLAIN
[[Profiles]]
[SR]
PresentationContexts = SR
"""


@contextlib.contextmanager
def served(folder, *destinations, under=()):
    config = write_config(folder, *destinations)
    with Served(config, under=under) as node, open_store(load_config(config)) as store:
        yield SimpleNamespace(port=node.port, process=node.process, store=store)


def saved(folder, *datasets):
    files = [folder / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for file, dataset in zip(files, datasets, strict=True):
        file.write_bytes(part10(dataset))
    return files


def result_uids(store):
    return sorted(row["sop_instance_uid"] for job in all_jobs(store) for row in job["results"])


def test_bad_destinations_hold_up_no_good_one_and_get_everything_once_they_recover(tmp_path):
    (profile := tmp_path / "sr.cfg").write_text(ONLY_SR)
    troubles = {
        "good": [],
        "down": ["down"],
        "refuses": ["--refuse"],
        "hangs": ["--sleep-during", "3600"],
        "aborts": ["--abort-during"],
        "takes-sr": ["-xf", profile, "SR"],
    }
    with contextlib.ExitStack() as stack:
        peers = {n: stack.enter_context(Storescp(tmp_path / n, *o)) for n, o in troubles.items()}
        patience = {name: 2 if name == "hangs" else 60 for name in peers}
        destinations = [
            peer.destination(
                max_backoff_seconds=0.05 if name == "down" else 1, timeout_seconds=patience[name]
            )
            for name, peer in peers.items()
        ]
        node = stack.enter_context(served(tmp_path, *destinations))
        store = node.store
        storescu(node.port, "DICOMNODE", *saved(tmp_path, image(1), image(2)))

        def outlasted():
            failures = {row["name"]: row["failures"] for row in destination_states(store)}
            rows = [row for job in all_jobs(store) for row in job["deliveries"]]
            ended = [row for row in rows if row["state"] != "pending"]
            troubled = all(failures[name] for name in ("refuses", "hangs", "aborts"))
            return troubled and failures["down"] > 5 and len(ended) == 8

        wait_until(outlasted)
        assert peers["good"].uids() == result_uids(store) and len(peers["takes-sr"].uids()) == 2
        job = all_jobs(store)[0]
        assert job["state"] == "delivering"
        for reason in (
            "Connection refused",
            "association rejected",
            "aborted",
            "even uncompressed",
        ):
            assert reason in job["reason"]

        for peer in peers.values():
            peer.options = []
        peers["down"].come_up()
        for job in all_jobs(store):
            failed = wait_for_state(store, job["id"], "failed")
            assert failed["reason"].startswith("seg to takes-sr rejected")
            retry_job(store, job["id"], actor="admin")
            wait_for_state(store, job["id"], "done")
        assert [peer.uids() for peer in peers.values()] == [result_uids(store)] * len(peers)


def test_fifty_storescu_at_once_and_one_that_stalls_all_lead_to_one_set_of_results(tmp_path):
    files = saved(tmp_path, *(image(seed) for seed in range(50)))
    with (
        Storescp(tmp_path / "pacs") as pacs,
        served(tmp_path, pacs.destination()) as node,
        socket.create_connection((LOOPBACK, node.port)) as stalled,
    ):
        stalled.sendall(struct.pack(">BBL", 1, 0, 200) + b"half a request")
        command = [program("storescu"), "-R", LOOPBACK, str(node.port)]
        senders = [subprocess.Popen([*command, file]) for file in files]
        assert [sender.wait() for sender in senders] == [0] * 50
        wait_until(lambda: [job["state"] for job in list_jobs(node.store)] == ["done"] * 50, 90)
        assert pacs.uids() == result_uids(node.store) and len(pacs.uids()) == 100


def huge_image(syntax):
    """The file's meta information, and its data set up to the first pixel."""
    dataset, meta, header = image(Rows=SIDE, Columns=SIDE), io.BytesIO(), DicomBytesIO()
    del dataset.PixelData
    dataset.file_meta.TransferSyntaxUID = syntax
    write_file_meta_info(meta, dataset.file_meta)
    header.is_little_endian, header.is_implicit_VR = True, False
    write_dataset(header, dataset)
    pixels = struct.pack("<HH2sHL", 0x7FE0, 0x0010, b"OB", 0, SIDE**2)
    return bytes(128) + b"DICM" + meta.getvalue(), header.getvalue() + pixels


def deflate_bomb():
    meta, header = huge_image(uid.DeflatedExplicitVRLittleEndian)
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    start, rows = (
        packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH)
        for piece in (header, bytes(100 * SIDE))
    )
    content = start + rows * (SIDE // 100) + packer.flush()
    return meta + content + bytes(len(content) % 2)


def test_objects_larger_than_the_memory_cap_are_refused_and_the_next_is_served(tmp_path):
    with (plain := tmp_path / "plain.dcm").open("wb") as sparse:
        sparse.writelines(huge_image(uid.ExplicitVRLittleEndian))
        sparse.truncate(sparse.tell() + SIDE**2)
    (bomb := tmp_path / "bomb.dcm").write_bytes(deflate_bomb())
    claims = image()
    claims.compress(uid.RLELossless)
    claims.Rows = claims.Columns = SIDE
    cap = [program("prlimit"), f"--data={CAP_BYTES}"]
    with served(tmp_path, under=cap) as node:
        refused = storescu(node.port, "DICOMNODE", plain, options=["-d"], check=False)
        assert "0xc001" in refused.stdout + refused.stderr and all_jobs(node.store) == []
        deflated = [(claims.SOPClassUID, uid.DeflatedExplicitVRLittleEndian)]
        with association(node.port, deflated) as opened:  # storescu would inflate it first
            assert opened.send_c_store(bomb).Status == 0
        storescu(node.port, "DICOMNODE", *saved(tmp_path, claims, image()), options=["-xr"])
        *large, usual = ended_jobs(node.store)
        assert [(job["state"], job["attempts"]) for job in large] == [("failed", 1)] * 2
        assert all("limit" in job["reason"] for job in large) and usual["state"] == "done"
