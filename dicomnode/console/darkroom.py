"""Pixels are decoded in a process of their own, which a bad file can crash or hang alone.

It starts when a picture is wanted, yields the CPU to the node, and ends when it is idle.
"""

import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

from dicomnode.errors import DicomnodeError, UnreadableError
from dicomnode.node.logs import describe, printable, silence_libraries
from dicomnode.node.process import spare_the_machine

PATIENCE_SECONDS = 30.0
START_SECONDS = 120.0
IDLE_SECONDS = 300.0
NICENESS = 5


class Darkroom:
    def __init__(self) -> None:
        self.patience_seconds = PATIENCE_SECONDS
        self._queue = ThreadPoolExecutor(1, "darkroom")
        self._running: tuple[BaseProcess, Connection] | None = None
        self._last_used = 0.0
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._running[0].pid if self._running else None

    def order(self, function: str, *arguments: object) -> Future[Any]:
        """Calls a function of `pictures` there. The future may raise UnreadableError."""
        return self._queue.submit(self._ask, function, arguments)

    def close(self) -> None:
        self._closed = True
        if running := self._running:
            running[0].kill()
        self._queue.shutdown(cancel_futures=True)
        self._end_process()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, function: str, arguments: tuple[object, ...]) -> Any:
        try:
            pipe = self._pipe()
            pipe.send((function, arguments))
            answer = _receive(pipe, self.patience_seconds)
        except (EOFError, OSError) as error:
            self._end_process()
            if isinstance(error, TimeoutError):
                raise UnreadableError(f"decoding took over {self.patience_seconds:g} s") from None
            raise UnreadableError("the decoder crashed on this file") from None
        self._last_used = time.monotonic()
        if isinstance(answer, UnreadableError):
            raise answer
        return answer

    def _pipe(self) -> Connection:
        about_to_end = time.monotonic() - self._last_used > 0.9 * IDLE_SECONDS
        if self._running and self._running[0].is_alive() and not about_to_end:
            return self._running[1]
        self._end_process()
        context = multiprocessing.get_context("spawn")
        pipe, far_end = context.Pipe()
        process = context.Process(target=_work, args=(far_end,), name="darkroom", daemon=True)
        with far_end:
            process.start()
        self._running = process, pipe
        _receive(pipe, 0 if self._closed else START_SECONDS)
        return pipe

    def _end_process(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join()
            pipe.close()


def _receive(pipe: Connection, seconds: float) -> Any:
    if not pipe.poll(seconds):
        raise TimeoutError
    return pipe.recv()


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(NICENESS)
    spare_the_machine(threads=1)
    silence_libraries()
    from dicomnode.console import pictures

    with suppress(EOFError, ConnectionError):  # the node has gone
        pipe.send("ready")
        while pipe.poll(IDLE_SECONDS):
            function, arguments = pipe.recv()
            _end_in(2 * round(PATIENCE_SECONDS))
            try:
                answer = getattr(pictures, function)(*arguments)
            except DicomnodeError as error:
                answer = UnreadableError(printable(str(error), 500))
            except Exception as error:  # noqa: BLE001  Its message may quote the header.
                answer = UnreadableError(f"decoding failed: {describe(error)}")
            _end_in(0)
            pipe.send(answer)


def _end_in(seconds: int) -> None:
    """Ends a hung decoder even if the node was killed meanwhile; 0 calls it off."""
    if sys.platform != "win32":
        signal.alarm(seconds)
