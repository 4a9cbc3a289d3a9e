"""Times durable receiving: the node's listener against Orthanc and storescp, both tuned.

    python -m benchmarks.receiving [--rounds N] [--images N] [--folder DIR]

DCMTK's storescu sends to each server in turn. The node and Orthanc sync file and index before they
answer; storescp syncs nothing, and shows the limit. Orthanc and storescp listen on every interface,
so all of it runs in a network namespace that has only `lo`. `--folder` must be on a real disk.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from dicomnode.config.workers import usable_cores
from dicomnode.dicom.wrapping import wrap
from tests.node.harness import write_config
from tests.peers import LOOPBACK, free_port, program, wait_until

SHAPES = {"2 MB": (1000, 1000), "5 MB": (1368, 1828)}
SENDERS = (1, 16)
LARGEST_PDU = 131_072
"""DCMTK's, and so Orthanc's."""
TUNED = os.environ | {"TCP_NODELAY": "1"}


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: psutil.Popen
    folder: Path

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in (self.process, *self.process.children()):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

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
        process = psutil.Popen(command, env=TUNED, stdout=log, stderr=log)
    try:
        wait_until(lambda: _is_open(port), 120)
        yield Server(name, port, process, images)
    finally:
        process.kill()
        process.wait()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def run(server: Server, file: Path, senders: int, images: int) -> tuple[float, float]:
    """Images a second, and the server's CPU milliseconds for each. Every image has a new UID."""
    each = max(1, images // senders)
    options = ["-R", "--repeat", str(each), "--invent-instance", "--max-send-pdu", str(LARGEST_PDU)]
    command = [program("storescu"), *options, LOOPBACK, str(server.port), file]
    os.sync()
    cpu, start = server.cpu_seconds(), time.perf_counter()
    running = [
        subprocess.Popen(command, env=TUNED, stderr=subprocess.DEVNULL) for _ in range(senders)
    ]
    codes = [sender.wait() for sender in running]
    seconds, cpu = time.perf_counter() - start, server.cpu_seconds() - cpu
    if any(codes) or (stored := server.take_images()) != each * senders:
        raise SystemExit(f"{server.name} did not store every image")
    return stored / seconds, 1000 * cpu / stored


def compare(folder: Path, rounds: int, images: int) -> None:
    print(f"{usable_cores()} cores, load {os.getloadavg()[0]:.1f}. Images a second (the server's")
    print(f"CPU ms for each): medians of {rounds} rounds of {images} images.\n")
    with ExitStack() as stack:
        names = ("dicomnode", "Orthanc", "storescp")
        servers = [stack.enter_context(serving(name, folder)) for name in names]
        print(
            f"| Image | Senders | {' | '.join(names)} | dicomnode ÷ Orthanc |\n" + "|---" * 6 + "|"
        )
        for size, shape in SHAPES.items():
            pixels = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
            wrap(pixels, spacing_mm=0.02).save_as(file := folder / "image.dcm")
            for server in servers:
                run(server, file, 1, 4)  # to warm up
            for senders in SENDERS:
                trials = np.array(
                    [[run(s, file, senders, images) for s in servers] for _ in range(rounds)]
                )
                cells = [f"{rate:.0f} ({ms:.1f})" for rate, ms in np.median(trials, axis=0)]
                ratios = trials[:, 0, 0] / trials[:, 1, 0]
                ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
                print(f"| {size} | {senders} | {' | '.join(cells)} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--images", type=int, default=192)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--confined", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.confined:
        confined = [program("unshare"), "--user", "--map-root-user", "--net", "sh", "-c"]
        confined += [f'{program("ip")} link set lo up && exec "$@"', "sh", sys.executable]
        confined += ["-m", "benchmarks.receiving", *sys.argv[1:], "--confined"]
        os.execv(confined[0], confined)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        compare(Path(folder), arguments.rounds, arguments.images)


if __name__ == "__main__":
    main()
