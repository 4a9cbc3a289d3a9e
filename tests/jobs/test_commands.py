import json
import subprocess
import sys

import pytest

from dicomnode.cli import main
from dicomnode.config import load_config
from dicomnode.jobs.states import Cause, Verdict
from dicomnode.jobs.store import open_store
from tests.jobs.rows import analysed_job, arrive


@pytest.fixture
def config_file(tmp_path):
    path = tmp_path / "node.toml"
    path.write_text('data_dir = "data"')
    with open_store(load_config(path)) as store:
        analysed_job(store, "pacs")
        arrive(store, "1.2.3", verdict=Verdict(Cause.UNREADABLE, "it is [bold]truncated"))
    return path


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dicomnode", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().out

    return run


def test_list_prints_a_json_line_per_job(run, config_file):
    code, out = run("jobs", "list", "--json", "--config", config_file)
    first, second = map(json.loads, out.splitlines())
    assert (code, first["id"], first["state"], first["reason"]) == (0, 1, "delivering", None)
    assert (second["sop_instance_uid"], second["state"]) == ("1.2.3", "failed")


def test_list_filters_by_state(run, config_file):
    _, out = run("jobs", "list", "--state", "failed", "--config", config_file)
    _, row = out.splitlines()
    assert row.startswith("2 ") and row.endswith("it is [bold]truncated")


def test_show_tells_the_whole_story_but_no_name(run, config_file):
    _, out = run("jobs", "show", 1, "--config", config_file)
    for words in ("periapical by the picture", "tooth 36", "3.2", "pending", "job1-seg-"):
        assert words in out
    _, line = run("jobs", "show", 1, "--json", "--config", config_file)
    assert len(json.loads(line)["deliveries"]) == 2
    assert "Secret" not in out + line


def test_retry_queues_a_failed_job_and_explains_a_wrong_id(run, config_file):
    assert run("jobs", "retry", 2, "--config", config_file) == (0, "Job 2 is queued\n")
    assert run("jobs", "retry", 3, "--config", config_file) == ("Error: There is no job 3", "")


def test_listing_before_any_node_has_run_creates_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setenv("DICOMNODE_DATA_DIR", str(tmp_path / "data"))
    assert run("jobs", "list", "--json") == (0, "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("arguments", [["--help"], ["jobs", "list"]], ids=" ".join)
def test_quick_commands_import_nothing_heavy(config_file, monkeypatch, arguments):
    monkeypatch.setenv("DICOMNODE_CONFIG", str(config_file))
    command = [sys.executable, "-X", "importtime", "-m", "dicomnode", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pydicom", "cv2", "alembic"}
