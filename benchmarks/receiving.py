"""Durable receiving: the node's listener against Orthanc and storescp, both tuned.

DCMTK's storescu sends to each server in turn. The node and Orthanc sync file and index before they
answer; storescp syncs nothing, and shows the limit. Orthanc and storescp listen on every interface,
so all of it runs in a network namespace that has only `lo`. TMPDIR must be on a real disk.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.table import Row
from dicomnode.dicom.wrapping import wrap
from tests.node.harness import write_config
from tests.peers import LOOPBACK, free_port, program, wait_until

SHAPES = {"2 MB": (1000, 1000), "5 MB": (1368, 1828)}
SENDERS = (1, 16)
ROUNDS, IMAGES = 3, 320
LARGEST_PDU = 131_072
"""DCMTK's, and so Orthanc's."""
_INSIDE = "import sys, benchmarks.receiving as part; part.print_rows(sys.argv[1])"
TUNED = os.environ | {"TCP_NODELAY": "1"}


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    folder: Path

    def take_images(self) -> int:
        """Removes them, so that neither the disk nor the page cache fills, and counts them."""
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        images = [f for f in files if f.stat().st_size > 1e6 and "index" not in f.name]
        for image in images:
            image.unlink()
        return len(images)


def node(folder: Path, port: int) -> tuple[list[str | Path], Path]:
    config = write_config(folder, listener={"port": port})
    command = [sys.executable, "-m", "dicomnode", "serve", "--role", "listener", "--config"]
    return [*command, config], folder / "data/spool"


def orthanc(folder: Path, port: int) -> tuple[list[str | Path], Path]:
    settings = {
        "StorageDirectory": str(folder / "storage"),
        "IndexDirectory": str(folder),
        "DicomPort": port,
        "HttpServerEnabled": False,
        "SyncStorageArea": True,
        "DicomThreadsCount": max(SENDERS),
        "MaximumPduLength": LARGEST_PDU,
    }
    (config := folder / "orthanc.json").write_text(json.dumps(settings))
    return [program("Orthanc"), config], folder / "storage"


def storescp(folder: Path, port: int) -> tuple[list[str | Path], Path]:
    options = ["--fork", "--bit-preserving", "--max-pdu", str(LARGEST_PDU), "+uf"]
    return [program("storescp"), *options, "-od", folder, str(port)], folder


@contextmanager
def serving(name: str, parent: Path) -> Iterator[Server]:
    (folder := parent / name).mkdir()
    port = free_port()
    command, images = {"dicomnode": node, "Orthanc": orthanc, "storescp": storescp}[name](
        folder, port
    )
    with (parent / f"{name}.log").open("w") as log:
        process = subprocess.Popen(command, env=TUNED, stdout=log, stderr=log)
    try:
        wait_until(lambda: _is_open(port), 120)
        yield Server(name, port, images)
    finally:
        process.kill()
        process.wait()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def run(server: Server, file: Path, senders: int, images: int) -> float:
    """Images a second. Every image has a new UID."""
    each = max(1, images // senders)
    options = ["-R", "--repeat", str(each), "--invent-instance", "--max-send-pdu", str(LARGEST_PDU)]
    command = [program("storescu"), *options, LOOPBACK, str(server.port), file]
    os.sync()
    start = time.perf_counter()
    running = [
        subprocess.Popen(command, env=TUNED, stderr=subprocess.DEVNULL) for _ in range(senders)
    ]
    codes = [sender.wait() for sender in running]
    seconds = time.perf_counter() - start
    if any(codes) or (stored := server.take_images()) != each * senders:
        raise SystemExit(f"{server.name} did not store every image")
    return stored / seconds


def compare(folder: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        names = ("dicomnode", "Orthanc", "storescp")
        servers = [stack.enter_context(serving(name, folder)) for name in names]
        for size, shape in SHAPES.items():
            pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
            wrap(pixels, spacing_mm=0.02).save_as(file := folder / "image.dcm")
            for server in servers:
                run(server, file, 1, 4)  # to warm up
            for senders in SENDERS:
                trials = [[run(s, file, senders, IMAGES) for s in servers] for _ in range(ROUNDS)]
                ours, theirs, limit = np.median(trials, axis=0)
                ratio = statistics.median(rates[0] / rates[1] for rates in trials)
                work = f"Receiving {size} images, {senders} sending"
                peer = f"Orthanc: {theirs:.0f}/s (storescp: {limit:.0f}/s)"
                yield Row(work, f"{ours:.0f}/s", peer, ratio, "1×, aiming at 2×", ratio > 1)


def rows() -> Iterator[Row]:
    confined = [program("unshare"), "--user", "--map-root-user", "--net", "sh", "-c"]
    confined += [f'{program("ip")} link set lo up && exec "$@"', "sh", sys.executable]
    with tempfile.TemporaryDirectory() as folder:
        lines = subprocess.check_output([*confined, "-c", _INSIDE, folder]).splitlines()
    return (Row(**json.loads(line)) for line in lines)


def print_rows(folder: str) -> None:
    for row in compare(Path(folder)):
        print(json.dumps(asdict(row)))
