"""Worker processes in which a task that crashes or hangs takes no other task with it."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from dicomnode.child import Child, ChildDiedError
from dicomnode.errors import DicomnodeError

type Prepared[Task, Answer] = tuple[Callable[[list[Task]], list[Answer]], int]
"""What answers a group of tasks, and how many it likes to take at once."""


class _Worker(Child):
    held: Sequence[int] = ()
    """The indices of the tasks in hand; none while the process starts."""
    appetite = 1
    deadline = float("inf")

    def give(self, held: list[int], tasks: Sequence[object], timeout_seconds: float) -> None:
        self.held, self.deadline = held, time.monotonic() + timeout_seconds
        with suppress(ChildDiedError):  # it shows again when the answer is read
            self.send([tasks[index] for index in held])


def isolated_map[Task, Answer](
    prepare: Callable[[], Prepared[Task, Answer]],
    tasks: Sequence[Task],
    lost: Callable[[Task, str], Answer],
    *,
    processes: int,
    threads: int,
    timeout_seconds: float,
) -> Iterator[Answer]:
    """Answers in the order of the tasks.

    Each process calls `prepare` once. `lost` gives the answer, from the cause, for a task whose
    process died or ran out of time; the tasks of a group that did so are first tried one by one.
    """
    waiting, suspects = deque(range(len(tasks))), deque[int]()
    answers: dict[int, Answer] = {}
    workers: list[_Worker] = []

    def next_group(most: int) -> list[int]:
        if suspects:
            return [suspects.popleft()]
        return [waiting.popleft() for _ in range(min(most, len(waiting)))]

    def attend(worker: _Worker) -> None:
        # Asked before the clock, since a slow reader of the answers may have held this loop up.
        if worker.pipe.poll():
            try:
                message = worker.receive(0)
            except ChildDiedError as error:
                return drop(worker, f"crashed ({error})")
            if isinstance(message, DicomnodeError):
                raise message
            if worker.held:
                answers.update(zip(worker.held, message, strict=True))
            else:
                worker.appetite = message
            if group := next_group(worker.appetite):
                return worker.give(group, tasks, timeout_seconds)
            worker.close()
            workers.remove(worker)
        elif time.monotonic() > worker.deadline:
            drop(worker, f"was stopped after {timeout_seconds:g} s (workers.timeout_seconds)")
        return None

    def drop(worker: _Worker, cause: str) -> None:
        worker.close()
        workers.remove(worker)
        match worker.held:
            case []:
                raise DicomnodeError(f"a worker process {cause} while it was starting")
            case [index]:
                answers[index] = lost(tasks[index], cause)
            case group:
                suspects.extend(group)

    try:
        for index in range(len(tasks)):
            while index not in answers:
                while (waiting or suspects) and len(workers) < processes:
                    workers.append(_Worker(_work, prepare, threads=threads))
                patience = min(worker.deadline for worker in workers) - time.monotonic()
                wait([worker.pipe for worker in workers], min(patience, timeout_seconds))
                for worker in list(workers):
                    attend(worker)
            yield answers.pop(index)
    finally:
        for worker in workers:
            worker.close()


def _work(pipe: Connection, prepare: Callable[[], Prepared[Any, Any]]) -> None:
    try:
        answer, appetite = prepare()
    except DicomnodeError as error:
        pipe.send(error)
        return
    pipe.send(appetite)
    while True:
        pipe.send(answer(pipe.recv()))
