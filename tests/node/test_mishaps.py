"""What goes wrong, with real processes. After each, nothing acknowledged is lost or doubled."""

import contextlib
import itertools
import os
import random
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from sqlalchemy import select

from dicomnode.config import load_config
from dicomnode.jobs.store import open_store
from dicomnode.jobs.tables import workers
from dicomnode.node import keeper
from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.node import scripted
from tests.node.harness import Served, all_jobs, image, make_config, process, send, write_config
from tests.node.ordeal import CountingPacs, Sensor, faults, series, work_left
from tests.peers import free_port, program, wait_until

HEADLESS = (Role.LISTENER, Role.WORKER, Role.SENDER)


def test_sigkill_of_the_node_or_a_worker_at_random_moments_loses_and_doubles_nothing(tmp_path):
    draw, port = random.Random(1), free_port()
    studies = (series(number, 3) for number in itertools.count())
    with CountingPacs() as pacs, Sensor([port], studies) as sensor:
        sections = {"listener": {"port": port}, "summary": {"quiet_seconds": 0.1}}
        path = write_config(tmp_path, pacs.destination(), workers=2, **sections)

        def let_it_work():
            stored = len(pacs.copies) + draw.randint(1, 6)
            wait_until(lambda: len(pacs.copies) >= stored, 60)
            time.sleep(draw.uniform(0, 0.05))  # to any point of an image's way

        for _ in range(3):
            with Served(path, roles=HEADLESS) as node:
                let_it_work()
                draw.choice(node.workers()).kill()
                let_it_work()
        with Served(path, roles=HEADLESS), open_store(load_config(path)) as store:
            sensor.finish()
            wait_until(lambda: not work_left(store), 90)
            assert faults(store, sensor.acknowledged, pacs) == []
            events = [event["kind"] for job in all_jobs(store) for event in job["events"]]
    assert "requeued" in events, "no kill met an analysis"


def test_a_disk_that_fills_up_refuses_images_and_then_work_goes_on(tmp_path):
    """A real file system of 100 MB, which only the node's own mount namespace sees."""
    (data := tmp_path / "data").mkdir()
    mount = f'{program("mount")} -t tmpfs -o size=100m small "$0" && exec "$@"'
    under = [program("unshare"), "--user", "--map-root-user", "--mount", "sh", "-c", mount, data]
    if subprocess.run([*under, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")
    pacs, images = CountingPacs(), series(0, 4)
    destination = pacs.destination(max_backoff_seconds=0.2, results=["sr", "seg"])
    path = write_config(tmp_path, destination, storage={"min_free_mb": 60})
    with Served(path, roles=HEADLESS, under=under) as node:
        ballast = Path(f"/proc/{node.process.pid}/root{data}/ballast")
        assert send(node.port, *images[:2]) == [0, 0]
        ballast.write_bytes(bytes(50_000_000))
        assert send(node.port, images[2]) == [0xA700]
        with contextlib.suppress(OSError), ballast.open("ab", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
        assert os.statvfs(ballast).f_bavail == 0
        with pacs:
            assert send(node.port, images[2], image(Modality="CT")) == [0xA700, 0xA700]
            wait_until(lambda: "disk is full" in node.log())
            ballast.unlink()
            assert send(node.port, *images[2:]) == [0, 0]
            wait_until(lambda: len(pacs.results) == 8, 60)
    assert {source for source, _ in pacs.results} == {each.SOPInstanceUID for each in images}
    assert len(pacs.copies) == 8 and "Traceback" not in node.log()


def devices(node):
    with node.store.database.read() as connection:
        return connection.scalars(select(workers.c.device)).all()


def test_when_the_gpu_runs_out_of_memory_the_cpu_stands_in_for_a_while(tmp_path, monkeypatch):
    config = make_config(tmp_path, workers={"max_attempts": 1})
    with Node(config, scripted.OnGpu, roles=HEADLESS) as node:
        [job] = process(node, image(width=scripted.FILLS_THE_GPU))
        assert (job["state"], job["failures"], devices(node)) == ("done", 0, ["cpu"])
        assert "the GPU ran out of memory" in [event["detail"] for event in job["events"]]
        monkeypatch.setattr(keeper, "OFF_THE_GPU_SECONDS", 0)
        wait_until(lambda: devices(node) == ["cuda"])


def test_a_node_starts_on_the_cpu_while_the_gpu_is_taken(tmp_path):
    config = make_config(tmp_path)
    config.data_dir.mkdir()
    (config.data_dir / "gpu-taken").touch()
    with Node(config, scripted.OnGpu, roles=HEADLESS) as node:
        assert (process(node, image())[0]["state"], devices(node)) == ("done", ["cpu"])


def test_held_to_the_gpu_an_image_that_fills_it_fails_alone_and_says_so(tmp_path):
    config = make_config(tmp_path, analysis={"device": "cuda"}, workers={"max_attempts": 2})
    with Node(config, scripted.OnGpu, roles=HEADLESS) as node:
        spoilt = node.keepers[0].pid
        large, other = process(node, image(width=scripted.FILLS_THE_GPU), image())
        assert not psutil.pid_exists(spoilt)
    assert (large["state"], large["attempts"], other["state"]) == ("failed", 2, "done")
    assert "the GPU ran out of memory" in large["reason"]
