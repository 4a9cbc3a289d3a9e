"""The node as a process: signals, kills, and real peers."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from dicomnode.config import load_config
from dicomnode.demo.generator import Scene, generate
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.store import open_store
from tests.node import scripted
from tests.node.harness import (
    SEG,
    SR,
    FakePacs,
    Served,
    all_jobs,
    association,
    contexts_for,
    ended_jobs,
    image,
    send,
    wait_for_state,
    write_config,
)
from tests.peers import LOOPBACK, Orthanc, storescu, wait_until


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_sigterm_stops_cleanly_and_puts_the_job_in_hand_back(tmp_path):
    path, stuck = write_config(tmp_path), image(width=scripted.HANGS)
    with (
        Served(path) as node,
        open_store(load_config(path)) as store,
        association(node.port, contexts_for(stuck)) as still_open,
    ):
        still_open.send_c_store(stuck)
        wait_for_state(store, 1, "analysing")
        children = node.process.children(recursive=True)
        node.process.send_signal(signal.SIGTERM)
        assert node.process.wait(20) == 0
        wait_until(lambda: all(map(is_gone, children)))
        assert [(job["state"], job["failures"]) for job in all_jobs(store)] == [("queued", 0)]
    assert "Traceback" not in node.log() and "Secret" not in node.log()


def test_after_sigkill_no_orphan_lives_on_and_every_image_gets_one_set_of_results(tmp_path):
    with FakePacs() as pacs:
        path = write_config(tmp_path, pacs.destination(), workers=2)
        with open_store(load_config(path)) as store:
            with Served(path) as node:
                held = [image(width=scripted.HANGS), image(width=scripted.WAITS_FOR_GATE)]
                assert send(node.port, *held, *map(image, range(4))) == [0] * 6
                wait_for_state(store, 2, "analysing")
                children = node.process.children(recursive=True)
            wait_until(lambda: all(map(is_gone, children)), timeout=10)
            image().save_as(store.spool.path(all_jobs(store)[0]["file"]))  # hangs no more
            (store.spool.root / scripted.GATE).touch()
            with Served(path):
                assert [job["state"] for job in ended_jobs(store)] == ["done"] * 6
    assert sorted(pacs.classes()) == sorted([SR, SEG] * 6)
    assert len({dataset.SOPInstanceUID for dataset in pacs.stored}) == 12


def test_storescu_to_orthanc_with_the_shipped_model(tmp_path):
    sources = {}
    for scene in (Scene.PERIAPICAL_LOWER, Scene.BITEWING, Scene.IMPLANT):
        radiograph = generate(scene).radiograph
        dataset = wrap(radiograph.pixels, spacing_mm=radiograph.spacing.x_mm)
        dataset.save_as(tmp_path / f"{scene}.dcm", enforce_file_format=True)
        sources[tmp_path / f"{scene}.dcm"] = dataset
    with Orthanc(tmp_path) as pacs:
        destination = {"name": "pacs", "host": LOOPBACK, "port": pacs.dicom_port}
        path = write_config(tmp_path, destination | {"ae_title": pacs.ae_title})
        with Served(path, Served.SHIPPED) as node, open_store(load_config(path)) as store:
            storescu(node.port, "DICOMNODE", *sources, options=["-R"])
            jobs = ended_jobs(store)
            if sys.platform == "linux":
                assert "libtorch" not in Path(f"/proc/{node.process.pid}/maps").read_text()
        stored = pacs.datasets()
    assert [job["state"] for job in jobs] == ["done"] * 3
    assert all(job["measurements"] for job in jobs)
    for source in sources.values():
        of_study = [d for d in stored if d.StudyInstanceUID == source.StudyInstanceUID]
        assert sorted(d.SOPClassUID for d in of_study) == sorted([SR, SEG])
    command = [sys.executable, "-m", "dicomnode", "jobs", "list", "--json", "--config", path]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert [json.loads(line)["sop_instance_uid"] for line in lines] == [
        source.SOPInstanceUID for source in sources.values()
    ]
