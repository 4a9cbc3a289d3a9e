"""Keeps one worker process fed and alive, and writes down what becomes of each job."""

import logging
import os
import socket
import threading
import time
from dataclasses import replace
from typing import Any

from sqlalchemy.exc import IntegrityError

from dicomnode.child import Child, ChildDiedError
from dicomnode.config import Config
from dicomnode.errors import ModelError
from dicomnode.jobs import queue, roster
from dicomnode.jobs.analysed import Analysed, Identified
from dicomnode.jobs.backoff import Backoff
from dicomnode.jobs.completion import complete_job
from dicomnode.jobs.history import forward_results, look_back
from dicomnode.jobs.queue import Claim, LeaseLostError
from dicomnode.jobs.states import Cause, Channel, JobState, Verdict
from dicomnode.jobs.store import Store
from dicomnode.jobs.wakeups import Topic
from dicomnode.methods.configured import MethodLoader
from dicomnode.node.logs import describe, log
from dicomnode.node.messages import Fault, Lineage, Ready, Task, Unfit
from dicomnode.node.process import start_worker
from dicomnode.node.service import LeasingLoop

ROOM_FOR_RESULTS_BYTES = 50_000_000
LONGEST_START_SECONDS = 600
RESTART = Backoff(cap_seconds=60)
OFF_THE_GPU_SECONDS = 300


class Keeper(LeasingLoop):
    def __init__(self, store: Store, config: Config, load_method: MethodLoader, number: int):
        super().__init__(f"worker {socket.gethostname()}:{os.getpid()}/{number}")
        self._store = store
        self._config = config
        self._load_method = load_method
        self._worker: Child | None = None
        self._ready: Ready | None = None
        self._first_start = threading.Event()
        self._failed_starts = 0
        self._mid_task = self._full = False
        self._unfit = "the worker did not start"
        self._reported = -float("inf")
        self._left_gpu: float | None = None
        store.wakeups.subscribe(Topic.JOBS, self.bell)

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    def wait_until_ready(self) -> Ready:
        self._first_start.wait()
        if self._ready is None:
            raise ModelError(self._unfit)
        return self._ready

    def step(self) -> bool:
        if self._left_gpu and time.monotonic() - self._left_gpu > OFF_THE_GPU_SECONDS:
            self._left_gpu = None
            self._end_worker()
        if self._worker is None or self._ready is None or not self._worker.is_alive():
            self._replace_worker()
            return True
        self._report()
        claim = queue.claim_job(self._store, self.name) if self._has_room() else None
        if claim is None:
            return False
        try:
            with self.renewing(lambda: self._keep_alive(claim)):
                self._handle(self._worker, claim)
        except LeaseLostError:
            log("lease_lost", f"Job {claim.job_id} was taken over", logging.WARNING)
        return True

    def interrupt(self) -> None:
        if worker := self._worker:
            worker.kill()

    def finish(self) -> None:
        self._end_worker()
        roster.remove_worker(self._store, self.name)

    def _replace_worker(self) -> None:
        if self._worker:
            log("worker_died", f"The process of {self.name} has ended", logging.WARNING)
        self._end_worker()
        try:
            self._worker = start_worker(self._worker_config(), self._load_method)
            greeting = self._worker.receive(LONGEST_START_SECONDS) or Unfit("The start timed out")
        except (ChildDiedError, OSError) as error:
            greeting = Unfit(f"A worker process ended while starting ({error})")
        if isinstance(greeting, Ready):
            self._ready, self._failed_starts, self._reported = greeting, 0, -float("inf")
            what = f"{greeting.algorithm.method} on {greeting.device}"
            log("worker_ready", f"Process {self.pid} is ready with {what}", pid=self.pid)
            self._first_start.set()
            return
        self._unfit, self._failed_starts = greeting.reason, self._failed_starts + 1
        self._end_worker()
        if greeting.gpu_is_full and self._leave_gpu():
            return
        if self._ready and not self.stopping.is_set():
            log("worker_unfit", greeting.reason, logging.ERROR)
        self._first_start.set()
        self.stopping.wait(RESTART.delay(self._failed_starts).total_seconds())

    def _leave_gpu(self) -> bool:
        """Where the choice of device is ours, the CPU does the work for a while."""
        if self._config.analysis.device != "auto" or self._left_gpu:
            return False
        self._left_gpu = time.monotonic()
        message = f"The GPU is out of memory: {self.name} uses the CPU for {OFF_THE_GPU_SECONDS} s"
        log("gpu_full", message, logging.WARNING)
        return True

    def _worker_config(self) -> Config:
        if not self._left_gpu:
            return self._config
        analysis = self._config.analysis.model_copy(update={"device": "cpu"})
        return self._config.model_copy(update={"analysis": analysis})

    def _end_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _has_room(self) -> bool:
        was_full, self._full = self._full, self._store.spool.free_bytes() < ROOM_FOR_RESULTS_BYTES
        if self._full and not was_full:
            log("disk_full", "The disk is full: jobs wait until there is room", logging.ERROR)
        return not self._full

    def _keep_alive(self, claim: Claim) -> None:
        queue.renew_lease(self._store, claim)
        self._report()

    def _report(self) -> None:
        if self._ready and time.monotonic() - self._reported > roster.REPORT_SECONDS:
            roster.report_worker(self._store, self.name, self._ready.device, self._ready.algorithm)
            self._reported = time.monotonic()

    def _handle(self, worker: Child, claim: Claim) -> None:
        try:
            self._converse(worker, claim)
        except ChildDiedError as error:
            self._end_worker()
            if self.stopping.is_set():
                queue.requeue_job(self._store, claim, "the node was stopped")
            else:
                self._fail_try(claim, Cause.CRASHED, f"the worker process died: {error}")
        except _OverdueError:
            self._end_worker()
            limit = self._config.workers.timeout_seconds
            self._fail_try(claim, Cause.TIMED_OUT, f"the analysis took over {limit:g} s")
        except BaseException:
            if self._mid_task:  # its next answer would be taken for another job's
                self._end_worker()
            raise

    def _converse(self, worker: Child, claim: Claim) -> None:
        store, deadline = self._store, time.monotonic() + self._config.workers.timeout_seconds
        path = store.spool.path(claim.file or "")
        self._mid_task = True
        view, length = claim.requested_view, claim.implant_length_mm
        worker.send(Task(path, claim.sender, view, length, claim.channel is Channel.UPLOAD))
        image = answer = _await(worker, deadline)
        if isinstance(image, Identified):
            history = look_back(store, claim.job_id, image)
            image = replace(image, analysis_key=history.analysis_key)
            lineage = Lineage(history.analysis_key, history.predecessors)
            worker.send(None if history.duplicate_of else lineage)
            if not history.duplicate_of:
                answer = _await(worker, deadline)
        self._mid_task = False
        match answer:
            case Identified() if history.duplicate_of:
                self._skip_duplicate(claim, image, history.duplicate_of)
            case Analysed():
                self._complete(claim, image, answer, history.predecessor_id)
            case Verdict():
                self._end(claim, answer)
            case Fault():
                if answer.spoils_process:
                    self._end_worker()
                if answer.gpu_is_full and self._leave_gpu():  # no fault of the image's
                    queue.requeue_job(store, claim, answer.description)
                else:
                    self._fail_try(claim, Cause.ERROR, f"the analysis failed: {answer.description}")

    def _skip_duplicate(self, claim: Claim, image: Identified, earlier_job: int) -> None:
        reason = f"the same image as job {earlier_job}, whose results stand"
        if names := forward_results(self._store, claim, image, earlier_job):
            reason += f" and now go to {', '.join(names)}"
        self._end(claim, Verdict(Cause.DUPLICATE, reason), duplicate_of=earlier_job)

    def _complete(
        self, claim: Claim, image: Identified, analysed: Analysed, predecessor_id: int | None
    ) -> None:
        store, job_id = self._store, claim.job_id
        try:
            state, files = complete_job(store, claim, image, analysed, predecessor_id)
        except IntegrityError:  # Most likely a twin finished first, as the next try will see.
            self._fail_try(claim, Cause.ERROR, "the results clash with stored ones")
            return
        except OSError as error:  # The disk's fault, not the image's: it waits until there is room.
            queue.requeue_job(store, claim, f"cannot store results: {describe(error)}", attempts=0)
            raise
        message = f"Job {job_id} analysed: {analysed.findings.routing_reason}"
        log("job_analysed", message, job=job_id, timings=analysed.timings)
        if state is JobState.DONE:
            paths = ", ".join(str(store.spool.path(name)) for name in files) or "none"
            log("job_done", f"Job {job_id} done; no destination, results kept: {paths}", job=job_id)

    def _end(self, claim: Claim, verdict: Verdict, **columns: Any) -> None:
        queue.end_job(self._store, claim, verdict, **columns)
        _log_outcome(claim, verdict.cause.job_state, verdict.reason)

    def _fail_try(self, claim: Claim, cause: Cause, reason: str) -> None:
        most = self._config.workers.max_attempts
        state = queue.count_failure(self._store, claim, Verdict(cause, reason), most)
        _log_outcome(claim, state, reason)


class _OverdueError(Exception):
    pass


def _await(worker: Child, deadline: float) -> Any:
    if (answer := worker.receive(max(0.0, deadline - time.monotonic()))) is None:
        raise _OverdueError
    return answer


def _log_outcome(claim: Claim, state: JobState, reason: str) -> None:
    level = {JobState.FAILED: logging.ERROR, JobState.QUEUED: logging.WARNING}.get(state)
    word = "requeued" if state is JobState.QUEUED else state
    message = f"Job {claim.job_id} {word}: {reason}"
    log(f"job_{word}", message, level or logging.INFO, job=claim.job_id)
