"""A worker process: read, analyse, encode. It holds no lock, so it can be killed at any time."""

import gc
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from dicomnode.analysis.analyser import Analyser
from dicomnode.config import Config
from dicomnode.dicom.reading import read_source
from dicomnode.dicom.results import analysis_key, encode_results
from dicomnode.dicom.values import text
from dicomnode.errors import DicomnodeError, OutOfScopeError, UnreadableError
from dicomnode.jobs.analysed import Addressed, Analysed, Identified
from dicomnode.jobs.states import Cause, Verdict
from dicomnode.methods.configured import MethodLoader
from dicomnode.node.addressing import recipients
from dicomnode.node.logs import describe, printable, silence_libraries
from dicomnode.node.messages import Fault, Ready, Task, Unfit
from dicomnode.node.rehearsal import rehearse

LONGEST_REASON = 500
GPU_IS_FULL = "the GPU ran out of memory"


def work(pipe: Connection, config: Config, load_method: MethodLoader) -> None:
    silence_libraries()
    try:
        method = load_method(config)
        rehearse(method)
    except DicomnodeError as error:
        pipe.send(Unfit(str(error)))
        return
    except RuntimeError as error:
        if not _says_gpu_is_full(error):
            raise
        pipe.send(Unfit(f"The model cannot be loaded: {GPU_IS_FULL}", gpu_is_full=True))
        return
    warnings.simplefilter("ignore")  # from here on one might quote a header
    analyser = Analyser(method, config.analysis, config.rules)
    gc.freeze()  # a full collection would walk all of torch, for longer than an image takes
    pipe.send(Ready(method.device_name, method.algorithm))
    while True:
        if answer := _answer(pipe, config, analyser, pipe.recv()):
            pipe.send(answer)


def _answer(
    pipe: Connection, config: Config, analyser: Analyser, task: Task
) -> Analysed | Verdict | Fault | None:
    try:
        return _analyse(pipe, config, analyser, task)
    except OutOfScopeError as error:
        return Verdict(Cause.OUT_OF_SCOPE, printable(str(error), LONGEST_REASON))
    except UnreadableError as error:
        return Verdict(Cause.UNREADABLE, printable(str(error), LONGEST_REASON))
    except Exception as error:  # noqa: BLE001  One image must not end the node.
        if _says_gpu_is_full(error):
            return Fault(GPU_IS_FULL, spoils_process=True, gpu_is_full=True)
        # torch raises RuntimeError when a device fails or fills up, and may stay broken.
        return Fault(describe(error), isinstance(error, RuntimeError | MemoryError))


def _says_gpu_is_full(error: Exception) -> bool:
    """Only torch's own allocator raises a class of its own; CUDA, cuBLAS and cuDNN have words."""
    words = ("out of memory", "_ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(word in str(error) for word in words)


def _analyse(pipe: Connection, config: Config, analyser: Analyser, task: Task) -> Analysed | None:
    timings: dict[str, float] = {}
    with _timed(timings, "read_ms"):
        source = read_source(task.path, max_pixels=config.analysis.max_pixels)
        header, view, length = source.header, task.view, task.implant_length_mm
        digest = analyser.digest(header, task.sender, view=view, implant_length_mm=length)
        key = analysis_key(source, analyser.method.algorithm, digest)
    names = recipients(() if task.on_trial else config.destinations, header, task.sender)
    pipe.send(
        Identified(
            key,
            source_uid=text(header, "SOPInstanceUID"),
            study_instance_uid=text(header, "StudyInstanceUID"),
            patient_id=printable(text(header, "PatientID")),
            recipients=names,
        )
    )
    if (lineage := pipe.recv()) is None:
        return None
    with _timed(timings, "analyse_ms"):
        findings = analyser.analyse(
            source.radiograph, header, task.sender, view=view, implant_length_mm=length
        )
    with _timed(timings, "encode_ms"):
        made = encode_results(
            source, findings, key=lineage.key, kinds=tuple(names), predecessors=lineage.predecessors
        )
    return Analysed(findings, tuple(Addressed(r, names[r.kind]) for r in made), timings)


@contextmanager
def _timed(timings: dict[str, float], step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[step] = round(1000 * (time.perf_counter() - start), 1)
