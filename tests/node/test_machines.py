"""Roles in processes of their own, which share PostgreSQL and a folder."""

import contextlib
import itertools
import threading
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from dicomnode.config import load_config
from dicomnode.jobs.errors import StoreError
from dicomnode.jobs.store import open_store
from dicomnode.jobs.wakeups import Topic
from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.node import scripted
from tests.node.harness import (
    Served,
    all_jobs,
    image,
    make_config,
    send,
    wait_for_state,
    write_config,
)
from tests.node.ordeal import CountingPacs, Sensor, faults, series, work_left
from tests.peers import wait_until


def test_two_listeners_and_three_workers_outlast_a_kill_a_database_restart_and_wrong_clocks(
    tmp_path, postgres
):
    with contextlib.ExitStack() as stack:
        pacs = stack.enter_context(CountingPacs())
        storage = {"database_url": postgres.new_database()}
        path = write_config(
            tmp_path, pacs.destination(), storage=storage, summary={"quiet_seconds": 0.3}
        )
        plan = {
            "listener-1": (["listener", "sender"], 0),
            "listener-2": (["listener", "sender"], -3),
            "worker-1": (["worker"], 0),
            "worker-2": (["worker"], 60 * 24),  # past every lease, and the time to purge
            "worker-3": (["worker"], -1),
        }
        machines = [
            Served(path, roles=roles, name=name, under=["env", f"{scripted.CLOCK}={hours}"])
            for name, (roles, hours) in plan.items()
        ]
        for machine in machines:
            machine.launch()
            stack.callback(machine.kill)
        for machine in machines:
            machine.wait_until_ready()
        ports = [machine.port for machine in machines if machine.port]
        assert len(ports) == 2 and machines[0].workers() == []
        assert machines[3].log()[:10] != machines[2].log()[:10], "the dates should differ"
        store = stack.enter_context(open_store(load_config(path)))
        held = image(width=scripted.WAITS_FOR_GATE)
        assert send(ports[0], held) == [0]
        holder = wait_for_state(store, 1, "analysing")["lease_owner"]
        sensor = stack.enter_context(Sensor(ports, (series(n, 3) for n in itertools.count())))

        def let_them_work():
            stored = len(pacs.copies) + 20
            wait_until(lambda: len(pacs.copies) >= stored, 60)

        let_them_work()
        assert wait_for_state(store, 1, "analysing")["lease_owner"] == holder
        [victim] = (machine for machine in machines if f":{machine.process.pid}/" in holder)
        victim.kill()
        (store.spool.root / scripted.GATE).touch()
        let_them_work()
        postgres.stop()
        try:
            wait_until(lambda: sensor.refusals[0xA700])
        finally:
            postgres.start()
        let_them_work()
        sensor.finish()
        wait_until(lambda: not work_left(store), 90)

        acknowledged = sensor.acknowledged | {held.SOPInstanceUID: held.StudyInstanceUID}
        assert faults(store, acknowledged, pacs) == []
        jobs = all_jobs(store)
        assert [job["reason"] for job in jobs if job["state"] == "failed" or job["purged_at"]] == []
        with store.database.read() as connection:
            server_time = connection.scalar(select(func.now()))
        ages = [server_time - event["at"] for job in jobs for event in job["events"]]
        assert timedelta(seconds=-1) < min(ages) < max(ages) < timedelta(minutes=10)
        for machine in machines:
            assert machine is victim or machine.process.poll() is None
            assert machine is victim or {"received", "analysed:"} & {*machine.log().split()}
            assert "Traceback" not in machine.log() and "Secret" not in machine.log()


def test_a_wake_up_reaches_another_process_also_after_the_database_restarts(tmp_path, postgres):
    config = make_config(tmp_path, storage={"database_url": postgres.new_database()})
    bell = threading.Event()

    def rings():
        assert bell.wait(30)
        bell.clear()

    with open_store(config) as here, open_store(config) as there:
        there.wakeups.subscribe(Topic.JOBS, bell)
        rings()  # as it begins to listen
        here.wakeups.notify(Topic.JOBS)
        rings()
        postgres.stop()
        try:
            here.wakeups.notify(Topic.JOBS)  # lost, but no error
        finally:
            postgres.start()
        rings()
        here.wakeups.notify(Topic.JOBS)
        rings()


def test_a_machine_without_the_shared_folder_does_not_start(tmp_path, postgres):
    storage = {"database_url": postgres.new_database()}
    with Node(make_config(tmp_path / "shared", storage=storage), roles=[Role.SENDER]):
        pass
    astray = Node(make_config(tmp_path / "own", storage=storage), roles=[Role.LISTENER])
    with pytest.raises(StoreError, match="Mount the shared folder"), astray:
        pass


def test_serve_runs_only_the_roles_asked_for(tmp_path):
    with Served(write_config(tmp_path), Served.SHIPPED, roles=["listener"]) as node:
        assert send(node.port, image()) == [0]
        assert node.process.children() == [] and "console" not in node.log().lower()
