"""Runs the compose file's programs on its configs, unchanged, in namespaces of their own.

There the network has only `lo`, and the containers' paths and host names lead to the files in
docker/. The argument is a folder for logs. It prints what it saw, as JSON.
"""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.node.harness import ROOT, Served, image, send
from tests.peers import LOOPBACK, program, wait_until

DOCKER = ROOT / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def run(name, *arguments):
    subprocess.run([program(name), *map(str, arguments)], check=True)


def port_of(service):
    return int(SERVICES[service]["ports"][0].rpartition(":")[2])


def furnish(folder):
    address = SERVICES["orthanc"]["networks"]["default"]["ipv4_address"]
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", address, "dev", "lo")
    (folder / "hosts").write_text(f"{LOOPBACK} localhost\n{address} {' '.join(SERVICES)}\n")
    run("mount", "--bind", folder / "hosts", "/etc/hosts")
    types = Path("/etc/nginx/mime.types").read_text()
    for path in ("/etc/nginx", "/etc/orthanc", "/var/lib/nginx", "/var/lib/orthanc", "/srv"):
        run("mount", "-t", "tmpfs", "empty", path)
    Path("/etc/nginx/mime.types").write_text(types)
    for volume in (*SERVICES["orthanc"]["volumes"], *SERVICES["viewer"]["volumes"]):
        if volume.startswith("./"):
            shutil.copy(DOCKER / volume.split(":")[0], volume.split(":")[1])
    Path("/srv/ohif").symlink_to(os.environ.get("DICOMNODE_OHIF_DIST", folder))
    (folder / "index.html").write_text("Where OHIF is absent")
    os.environ |= {"DICOMNODE_DATA_DIR": str(folder / "data"), "TCP_NODELAY": "1"}


@contextlib.contextmanager
def peer(target, folder):
    """The command of that image, as a user other than root."""
    stage = (DOCKER / "peers.Dockerfile").read_text().partition(f" AS {target}\n")[2]
    command = json.loads(re.search(r"^CMD (.*)", stage, re.MULTILINE)[1])
    as_user = [program("unshare"), "--map-user=10002", "--map-group=10002"]
    with (folder / f"{target}.log").open("w") as log:
        started = subprocess.Popen([*as_user, *command], stderr=log)
    try:
        yield
    finally:
        started.terminate()


def ask(path, method="GET", **headers):
    connection = http.client.HTTPConnection(LOOPBACK, port_of("viewer"), timeout=30)
    with contextlib.suppress(ConnectionError), contextlib.closing(connection):
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    return None, ""


def modalities():
    series = json.loads(ask("/dicom-web/series")[1] or "[]")
    return sorted(each["00080060"]["Value"][0] for each in series)


@contextlib.contextmanager
def running(folder):
    furnish(folder)
    with peer("orthanc", folder), peer("viewer", folder):
        wait_until(lambda: ask("/dicom-web/studies")[0] == 200)
        yield Served(Path(shutil.copy(DOCKER / "node.toml", folder)))


def main(folder):
    with running(folder) as node:
        send(port_of("orthanc"), image(1))
        wait_until(lambda: "Connection refused" in (folder / "orthanc.log").read_text())
        with node:
            send(port_of("orthanc"), image(2))
            wait_until(lambda: len(modalities()) >= 6, 60)
            _, _, *check = SERVICES["node"]["healthcheck"]["test"]
            return {
                "modalities": modalities(),
                "jobs": node.log().count(" received from "),
                "health": subprocess.run([sys.executable, *check]).returncode,
                "page": ask("/viewer")[0],
                "settings": ask("/app-config.js")[1],
                "storing": ask("/dicom-web/studies", "POST")[0],
                "another host name": ask("/dicom-web/studies", Host="elsewhere.example")[0],
            }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
