"""The demo: radiographs go from a sensor through a real node to a stand-in PACS."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread

from dicomnode.analysis.summary import Outcome
from dicomnode.batch.inputs import Input
from dicomnode.batch.outputs import (
    PICTURE_SUFFIX,
    RESULT_SUFFIXES,
    make_folder,
    output_stems,
    png,
    suffixed,
    write_file,
)
from dicomnode.batch.reports import Report
from dicomnode.batch.running import check_spacing, inputs_for
from dicomnode.config import Config
from dicomnode.config.console import ConsoleSettings
from dicomnode.config.destination import Destination
from dicomnode.config.listener import ListenerSettings
from dicomnode.config.storage import StorageSettings
from dicomnode.config.workers import WorkerSettings
from dicomnode.demo.images import generated_series, with_file_meta, wrapped
from dicomnode.demo.peers import LOOPBACK, PACS_TITLE, Pacs, send_as_sensor, stand_in_pacs
from dicomnode.dicom.kinds import ResultKind
from dicomnode.errors import DicomnodeError, OutOfScopeError, UnreadableError
from dicomnode.jobs.completion import stored_findings
from dicomnode.jobs.queries import Record, job_details, list_jobs
from dicomnode.jobs.states import JobState
from dicomnode.methods.configured import MethodLoader, load_configured_method
from dicomnode.node.supervisor import Node

POLL_SECONDS = 0.02
DELIVERY_SECONDS = 30
_OUTCOMES = {
    JobState.DONE: Outcome.ANALYSED,
    JobState.SKIPPED: Outcome.SKIPPED,
    JobState.FAILED: Outcome.FAILED,
}


class Tour:
    """Iterate over it for a report per radiograph; with no paths they are generated."""

    def __init__(
        self,
        paths: Sequence[Path],
        config: Config,
        out: Path,
        *,
        spacing_mm: float | None = None,
        load_method: MethodLoader = load_configured_method,
    ) -> None:
        check_spacing(spacing_mm)
        self._config, self._spacing_mm, self._load_method = config, spacing_mm, load_method
        self._generated = {} if paths else {Input(Path(n)): file for n, file in generated_series()}
        self._inputs = inputs_for(paths, out) if paths else list(self._generated)
        make_folder(out)
        self._stems = output_stems(self._inputs, out)

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[Report]:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="dicomnode-demo-")))
            pacs = stack.enter_context(stand_in_pacs())
            config = _confined(self._config, scratch / "node", pacs)
            node = stack.enter_context(Node(config, self._load_method))
            for found, stem in zip(self._inputs, self._stems, strict=True):
                try:
                    source = self._send(found, node, scratch / "sent.dcm")
                except OutOfScopeError as error:
                    yield Report(found.path, Outcome.SKIPPED, str(error))
                except UnreadableError as error:
                    yield Report(found.path, Outcome.FAILED, str(error))
                else:
                    yield _report(found, _finished_job(node), pacs, stem, source)

    def _send(self, found: Input, node: Node, scratch: Path) -> bytes | None:
        """Returns the DICOM image if it was made here, as the user then has no copy of it."""
        max_pixels = self._config.analysis.max_pixels
        source = self._generated.get(found) or wrapped(found, max_pixels, self._spacing_mm)
        content = source or with_file_meta(found.path, max_pixels)
        file = write_file(scratch, content) if content else found.path
        send_as_sensor(file, node.port, node.config.listener.ae_title)
        return source


def _confined(config: Config, data_dir: Path, pacs: Pacs) -> Config:
    """The user's way of analysing, but never their ports, database or PACS."""
    kinds = (*RESULT_SUFFIXES, ResultKind.PICTURE)
    destination = Destination(
        name="stand-in", host=LOOPBACK, port=pacs.port, ae_title=PACS_TITLE, results=kinds
    )
    # Not Config(...), which would fill what is left out from the environment.
    return Config.model_construct(
        data_dir=data_dir,
        models_dir=config.models_dir,
        analysis=config.analysis,
        rules=config.rules,
        listener=ListenerSettings(host=LOOPBACK, port=0),
        console=ConsoleSettings(port=0),
        destinations=(destination,),
        workers=WorkerSettings(count=1, timeout_seconds=config.workers.timeout_seconds),
        storage=StorageSettings(min_free_mb=0),
    )


def _finished_job(node: Node) -> Record:
    """The job of the image that was sent last."""
    workers = node.config.workers
    deadline = time.monotonic() + workers.max_attempts * workers.timeout_seconds + DELIVERY_SECONDS
    while True:
        (job,) = list_jobs(node.store, latest=1)
        if job["state"] in _OUTCOMES:
            return job_details(node.store, job["id"])
        if time.monotonic() > deadline:
            raise DicomnodeError(f"the demo's node is stuck: its job is still {job['state']}")
        time.sleep(POLL_SECONDS)


def _report(found: Input, job: Record, pacs: Pacs, stem: Path, source: bytes | None) -> Report:
    """Writes out what the PACS has received."""
    outcome = _OUTCOMES[job["state"]]
    if outcome is not Outcome.ANALYSED:
        return Report(found.path, outcome, job["reason"])
    received = {r["kind"]: pacs.files.pop(r["sop_instance_uid"]) for r in job["results"]}
    picture = dcmread(BytesIO(received.pop(ResultKind.PICTURE))).pixel_array
    if source:
        received[ResultKind.SOURCE_COPY] = source
    files = {PICTURE_SUFFIX: png(picture, drawn=True)}
    files |= {RESULT_SUFFIXES[kind]: content for kind, content in received.items()}
    outputs = tuple(write_file(suffixed(stem, suffix), data) for suffix, data in files.items())
    height, width = picture.shape[:2]
    findings = stored_findings(job["findings"])
    return Report(found.path, outcome, None, findings, width, height, outputs)
