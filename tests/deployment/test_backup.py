"""The manual's commands for backup and restore, as they stand there."""

import os
import re
import shutil
import subprocess

from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.node import scripted
from tests.node.harness import ROOT, all_jobs, image, make_config, send, wait_for_state
from tests.node.ordeal import CountingPacs, faults, series, work_left
from tests.peers import program, wait_until


def test_a_node_restored_from_a_live_backup_finishes_its_work_and_doubles_nothing(
    tmp_path, database_url, request
):
    program("pg_dump" if database_url else "sqlite3")
    manual = (ROOT / "docs/operations.md").read_text()
    section = manual.partition(f"### {'PostgreSQL' if database_url else 'SQLite'}\n")[2]
    back_up, restore = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]
    pacs, early, late = CountingPacs(), series(0, 2), [image(width=scripted.WAITS_FOR_GATE)]

    def node(url):
        sections = {"storage": {"database_url": url}, "summary": {"quiet_seconds": 0.1}}
        destination = pacs.destination(max_backoff_seconds=0.1)
        config = make_config(tmp_path, destinations=[destination], **sections)
        return Node(config, scripted.Scripted, roles=set(Role) - {Role.CONSOLE})

    def run(commands, url):
        names = {
            "DATA_DIR": tmp_path / "data",
            "BACKUP": tmp_path / "copy",
            "DATABASE_URL": url or "",
        }
        subprocess.run(["sh", "-ec", commands], env=os.environ | names, check=True)

    with node(database_url) as first:
        send(first.port, *early)
        wait_for_state(first.store, 2, "delivering")
        send(first.port, *late)
        wait_for_state(first.store, 3, "analysing")
        run(back_up, database_url)
        (tmp_path / "data" / scripted.GATE).touch()
        with pacs:
            wait_until(lambda: not work_left(first.store))
    sent_before = set(pacs.copies)
    shutil.rmtree(tmp_path / "data")
    url = database_url and request.getfixturevalue("postgres").new_database()
    run(restore, url)
    (tmp_path / "data" / scripted.GATE).touch()
    with pacs, node(url) as restored:
        wait_until(lambda: not work_left(restored.store))
        acknowledged = {each.SOPInstanceUID: each.StudyInstanceUID for each in early + late}
        assert faults(restored.store, acknowledged, pacs) == []
        assert [job["state"] for job in all_jobs(restored.store)] == ["done"] * 3
    assert set(pacs.copies) == sent_before and min(pacs.copies.values()) >= 2
