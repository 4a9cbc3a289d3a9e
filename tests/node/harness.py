"""Images, a sender, a scripted PACS and a served node for the node's tests."""

import contextlib
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
from pydicom import uid
from pynetdicom import StoragePresentationContexts, evt

from dicomnode.config import Config
from dicomnode.dicom.wrapping import wrap
from dicomnode.jobs.queries import job_details, list_jobs
from dicomnode.node.dimse import MAX_PDU_BYTES, Entity, tune_connection
from tests.peers import LOOPBACK, free_port, wait_until

ROOT = Path(__file__).parents[2]
SR, SEG = uid.ComprehensiveSRStorage, uid.SegmentationStorage
ENDED = {"done", "skipped", "failed"}


def make_config(folder, **sections):
    listener = {"port": 0} | sections.pop("listener", {})
    workers = {"count": 1} | sections.pop("workers", {})
    sections["console"] = {"port": 0} | sections.get("console", {})
    return Config(data_dir=folder / "data", listener=listener, workers=workers, **sections)


def image(seed=0, width=200, height=240, **attributes):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    return wrap(pixels, spacing_mm=0.1, **({"PatientName": "Secret^Name"} | attributes))


def part10(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def summary_text(report):
    return "\n".join(
        element.value for element in report.iterall() if element.keyword == "TextValue"
    )


@contextlib.contextmanager
def association(port, contexts, calling_ae="SENSOR", *, patience=60, **options):
    entity = Entity(calling_ae, timeout_seconds=patience)
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, syntaxes)
    handlers = [(evt.EVT_CONN_OPEN, tune_connection), *options.pop("evt_handlers", [])]
    opened = entity.associate(LOOPBACK, port, evt_handlers=handlers, **options)
    try:
        yield opened
    finally:
        opened.release()


def contexts_for(*datasets):
    return sorted({(d.SOPClassUID, d.file_meta.TransferSyntaxUID) for d in datasets})


def send(port, *datasets, calling_ae="SENSOR"):
    """On one association; returns the statuses."""
    with association(port, contexts_for(*datasets), calling_ae) as opened:
        return [opened.send_c_store(dataset).get("Status") for dataset in datasets]


def all_jobs(store):
    return [job_details(store, job["id"]) for job in list_jobs(store)]


def wait_for_state(store, job_id, *states):
    wait_until(lambda: job_details(store, job_id)["state"] in states)
    return job_details(store, job_id)


def ended_jobs(store):
    wait_until(lambda: {job["state"] for job in list_jobs(store)} <= ENDED)
    return all_jobs(store)


def process(node, *datasets):
    """Sends them, and returns their jobs once those have ended."""
    assert send(node.port, *datasets) == [0] * len(datasets)
    return ended_jobs(node.store)[-len(datasets) :]


class FakePacs:
    """`answer(event)` gives each status; `refused` classes and `syntaxes` limit its contexts."""

    pdu_bytes = MAX_PDU_BYTES

    def __init__(self, answer=lambda event: 0, *, refused=(), syntaxes=uid.AllTransferSyntaxes):
        self.answer, self.refused, self.syntaxes = answer, refused, syntaxes
        self.port = free_port()
        self.stored = []
        self.associations = 0

    def destination(self, name="pacs", **settings):
        return {"name": name, "host": LOOPBACK, "port": self.port, "ae_title": "PACS"} | settings

    def classes(self):
        return [dataset.SOPClassUID for dataset in self.stored]

    def __enter__(self):
        entity = self.entity = Entity("PACS", timeout_seconds=60)
        entity.maximum_pdu_size = self.pdu_bytes
        classes = {context.abstract_syntax for context in StoragePresentationContexts}
        for sop_class in (classes | {SR, SEG}) - set(self.refused):
            entity.add_supported_context(sop_class, self.syntaxes)
        handlers = [
            (evt.EVT_CONN_OPEN, tune_connection),
            (evt.EVT_ACCEPTED, self._on_accepted),
            (evt.EVT_C_STORE, self._on_store),
        ]
        self._server = entity.start_server((LOOPBACK, self.port), False, evt_handlers=handlers)
        return self

    def __exit__(self, *exception):
        server, self._server = self._server, None
        if server:
            server.shutdown()
            for opened in server.active_associations:
                opened.dul.socket.cut()

    def _on_accepted(self, event):
        self.associations += 1

    def _on_store(self, event):
        status = self.answer(event)
        if status == 0 or status >> 12 == 0xB:
            event.dataset.file_meta = event.file_meta
            self.stored.append(event.dataset)
        return status


class Served:
    """A node in a process of its own; by default with the scripted method."""

    SCRIPTED = ("-m", "tests.node.scripted")
    SHIPPED = ("-m", "dicomnode", "serve", "--config")

    def __init__(self, config_file, arguments=SCRIPTED, *, roles=(), name="", under=()):
        """`under` is a command that runs it; `name` tells the logs of several apart."""
        options = [f"--role={role}" for role in roles]
        self._command = [*under, sys.executable, *arguments, config_file, *options]
        self._log = config_file.with_name(f"{name or config_file.stem}.log")

    def log(self):
        return self._log.read_text()

    def launch(self):
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                self._command, cwd=ROOT, stderr=log, stdin=subprocess.DEVNULL
            )

    def wait_until_ready(self):
        wait_until(lambda: "Ready as" in self.log() or self.process.poll() is not None, 120)
        assert "Ready as" in self.log(), self.log()
        listening = re.search(r"Listening on \S+:(\d+)", self.log())
        self.port = listening and int(listening[1])

    def workers(self):
        """The processes that are ready to analyse."""
        pids = {int(pid) for pid in re.findall(r"Process (\d+) is ready", self.log())}
        return [child for child in self.process.children() if child.pid in pids]

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.communicate()

    def __enter__(self):
        self.launch()
        try:
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.kill()


def write_config(folder, *destinations, workers=1, **sections):
    sections = {"listener": {"port": 0}, "console": {"port": 0}} | sections
    if workers:
        sections["workers"] = {"count": workers}
    tables = [*sections.items(), *(("[destinations]", each) for each in destinations)]
    lines = ['data_dir = "data"']
    for name, keys in tables:
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    path = folder / "node.toml"
    path.write_text("\n".join(lines))
    return path
