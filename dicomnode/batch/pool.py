"""Worker processes in which a task that crashes or hangs takes no other task with it."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from dicomnode.errors import DicomnodeError

Task = TypeVar("Task")
Answer = TypeVar("Answer")


class _Worker(Generic[Task]):
    def __init__(self, prepare: Callable[[], Callable[[Task], Any]]) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(prepare, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.index: int | None = None
        """Of the task in hand; None while the process starts."""
        self.deadline = float("inf")

    def give(self, index: int, task: Task, timeout_seconds: float) -> None:
        self.index, self.deadline = index, time.monotonic() + timeout_seconds
        with suppress(ConnectionError):  # a dead process shows when its answer is read
            self.connection.send(task)

    def stop(self) -> str:
        """Says how the process ended."""
        self.process.kill()
        self.process.join()
        self.connection.close()
        code = self.process.exitcode or 0
        return signal.Signals(-code).name if code < 0 else f"exit code {code}"


def isolated_map(
    prepare: Callable[[], Callable[[Task], Answer]],
    tasks: Sequence[Task],
    lost: Callable[[Task, str], Answer],
    *,
    processes: int,
    timeout_seconds: float,
) -> Iterator[Answer]:
    """Answers in the order of the tasks.

    Each process calls `prepare` once for the function that answers tasks. `lost` gives the
    answer, from the cause, for a task whose process died or ran out of time.
    """
    waiting = list(enumerate(tasks))[::-1]
    answers: dict[int, Answer] = {}
    workers: list[_Worker[Task]] = []

    def attend(worker: _Worker[Task]) -> None:
        # Asked before the clock, since a slow reader of the answers may have held this loop up.
        if worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, ConnectionError):
                worker.process.join(1)
                return drop(worker, f"crashed ({worker.stop()})")
            if isinstance(message, DicomnodeError):
                raise message
            if worker.index is not None:
                answers[worker.index] = message
            if waiting:
                return worker.give(*waiting.pop(), timeout_seconds)
            worker.stop()
            workers.remove(worker)
        elif time.monotonic() > worker.deadline:
            worker.stop()
            drop(worker, f"was stopped after {timeout_seconds:g} s (workers.timeout_seconds)")
        return None

    def drop(worker: _Worker[Task], cause: str) -> None:
        if worker.index is None:
            raise DicomnodeError(f"a worker process {cause} while it was starting")
        answers[worker.index] = lost(tasks[worker.index], cause)
        workers.remove(worker)

    try:
        for index in range(len(tasks)):
            while index not in answers:
                while waiting and len(workers) < processes:
                    workers.append(_Worker(prepare))
                patience = min(worker.deadline for worker in workers) - time.monotonic()
                wait([worker.connection for worker in workers], min(patience, timeout_seconds))
                for worker in list(workers):
                    attend(worker)
            yield answers.pop(index)
    finally:
        for worker in workers:
            worker.stop()


def _work(prepare: Callable[[], Callable[[Any], Any]], connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    os.dup2(2, 1)  # what a decoder prints must not get between the parent's JSON lines
    with suppress(EOFError, ConnectionError):
        try:
            answer = prepare()
        except DicomnodeError as error:
            connection.send(error)
            return
        connection.send(None)
        while True:
            connection.send(answer(connection.recv()))
