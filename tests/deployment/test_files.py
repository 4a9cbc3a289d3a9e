"""The files that deploy the node. No container is built; their programs run directly."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import pytest
import yaml

from dicomnode.node.roles import Role
from dicomnode.node.supervisor import Node
from tests.deployment.stack import DOCKER, SERVICES
from tests.node.harness import ROOT, FakePacs, make_config
from tests.peers import program

ALERTS = ROOT / "config/alerts.yml"


def lint(name, *arguments):
    done = subprocess.run(
        [shutil.which(name) or program(name), *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_orthanc_forwards_even_what_came_while_the_node_was_away_and_the_viewer_reads(tmp_path):
    for name in ("Orthanc", "nginx", "ip"):
        program(name)
    # With process ids of its own, nothing outlives the script.
    apart = [program("unshare"), "--map-root-user", "--net", "--mount", "--pid", "--mount-proc"]
    apart += ["--kill-child"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no namespaces to confine Orthanc in")
    command = [*apart, sys.executable, "-m", "tests.deployment.stack", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, [done.stderr, *map(Path.read_text, tmp_path.glob("*.log"))]
    assert json.loads(done.stdout) == {
        "modalities": ["IO", "IO", "SEG", "SEG", "SR", "SR"],
        "jobs": 2,
        "health": 0,
        "page": 200,
        "settings": (DOCKER / "viewer.js").read_text(),
        "storing": 403,
        "another host name": 421,
    }


def test_no_container_runs_as_root_or_is_reached_from_another_machine():
    for service in SERVICES.values():
        build = service["build"]
        recipe = (DOCKER / build["context"] / build["dockerfile"]).read_text()
        stages = recipe.split("\nFROM ")
        stage = next((s for s in stages if f" AS {build.get('target')}\n" in s), stages[-1])
        assert re.search(r"^USER [1-9]", stage, re.MULTILINE)
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])


def test_the_image_is_given_every_file_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    copied = re.findall(r"^COPY (?!--)(.*) \S+$", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)
    needed = {project["project"]["readme"], *wheel["packages"], *wheel["force-include"]}
    assert needed <= set(" ".join(copied).split())


def test_the_dockerfiles_pass_hadolint():
    assert lint("hadolint", DOCKER / "Dockerfile", DOCKER / "peers.Dockerfile") == ""


def test_the_compose_files_are_valid():
    files = ["-f", DOCKER / "compose.yaml", "-f", DOCKER / "compose.cuda.yaml"]
    assert "nvidia" in lint("docker-compose", *files, "config")


def test_the_unit_passes_systemds_check(tmp_path):
    unit = (ROOT / "config/dicomnode.service").read_text()
    path = tmp_path / "dicomnode.service"
    path.write_text(unit.replace("/opt/dicomnode/bin", str(Path(sys.executable).parent)))
    assert path.name not in lint("systemd-analyze", "verify", path)


def test_the_alerts_pass_promtool():
    assert "SUCCESS" in lint("promtool", "check", "rules", ALERTS)


def test_each_alert_is_on_a_metric_that_exists_and_is_in_the_manual(tmp_path):
    config = make_config(tmp_path, destinations=[FakePacs().destination()])
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Node(config, roles=[Role.CONSOLE]) as node:
        address = f"{node.console.url.rstrip('/')}/metrics"
        with opener.open(address) as answer:
            samples = answer.read().decode()
    manual = (ROOT / "docs/operations.md").read_text()
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    for rule in group["rules"]:
        assert f"`{rule['alert']}`" in manual
        for series in re.findall(r"dicomnode_\w+(?:\{.*?\})?", rule["expr"]):
            assert re.search(rf"^{re.escape(series)}[ {{]", samples, re.MULTILINE), series
