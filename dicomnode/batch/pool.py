"""Worker processes in which a task that crashes or hangs takes no other task with it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from dicomnode.child import Child, ChildDiedError
from dicomnode.errors import DicomnodeError

Task = TypeVar("Task")
Answer = TypeVar("Answer")


class _Worker(Child):
    index: int | None = None
    """Of the task in hand; None while the process starts."""
    deadline = float("inf")

    def give(self, index: int, task: object, timeout_seconds: float) -> None:
        self.index, self.deadline = index, time.monotonic() + timeout_seconds
        with suppress(ChildDiedError):  # it shows again when the answer is read
            self.send(task)


def isolated_map(
    prepare: Callable[[], Callable[[Task], Answer]],
    tasks: Sequence[Task],
    lost: Callable[[Task, str], Answer],
    *,
    processes: int,
    threads: int,
    timeout_seconds: float,
) -> Iterator[Answer]:
    """Answers in the order of the tasks.

    Each process calls `prepare` once for the function that answers tasks. `lost` gives the
    answer, from the cause, for a task whose process died or ran out of time.
    """
    waiting = list(enumerate(tasks))[::-1]
    answers: dict[int, Answer] = {}
    workers: list[_Worker] = []

    def attend(worker: _Worker) -> None:
        # Asked before the clock, since a slow reader of the answers may have held this loop up.
        if worker.pipe.poll():
            try:
                message = worker.receive(0)
            except ChildDiedError as error:
                return drop(worker, f"crashed ({error})")
            if isinstance(message, DicomnodeError):
                raise message
            if worker.index is not None:
                answers[worker.index] = message
            if waiting:
                return worker.give(*waiting.pop(), timeout_seconds)
            worker.close()
            workers.remove(worker)
        elif time.monotonic() > worker.deadline:
            drop(worker, f"was stopped after {timeout_seconds:g} s (workers.timeout_seconds)")
        return None

    def drop(worker: _Worker, cause: str) -> None:
        worker.close()
        if worker.index is None:
            raise DicomnodeError(f"a worker process {cause} while it was starting")
        answers[worker.index] = lost(tasks[worker.index], cause)
        workers.remove(worker)

    try:
        for index in range(len(tasks)):
            while index not in answers:
                while waiting and len(workers) < processes:
                    workers.append(_Worker(_work, prepare, threads=threads))
                patience = min(worker.deadline for worker in workers) - time.monotonic()
                wait([worker.pipe for worker in workers], min(patience, timeout_seconds))
                for worker in list(workers):
                    attend(worker)
            yield answers.pop(index)
    finally:
        for worker in workers:
            worker.close()


def _work(pipe: Connection, prepare: Callable[[], Callable[[Any], Any]]) -> None:
    try:
        answer = prepare()
    except DicomnodeError as error:
        pipe.send(error)
        return
    pipe.send(None)
    while True:
        pipe.send(answer(pipe.recv()))
