"""Pixels are decoded in a process of their own, which a bad file can crash or hang alone.

It starts when a picture is wanted, yields the CPU to the node, and ends when it is idle.
"""

import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, Self

from dicomnode.child import Child, ChildDiedError
from dicomnode.errors import DicomnodeError, UnreadableError
from dicomnode.node.logs import describe, printable, silence_libraries

PATIENCE_SECONDS = 30.0
START_SECONDS = 120.0
IDLE_SECONDS = 300.0
NICENESS = 5


class Darkroom:
    def __init__(self) -> None:
        self.patience_seconds = PATIENCE_SECONDS
        self._queue = ThreadPoolExecutor(1, "darkroom")
        self._running: Child | None = None
        self._last_used = 0.0
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._running.pid if self._running else None

    def order(self, function: str, *arguments: object) -> Future[Any]:
        """Calls a function of `pictures` there. The future may raise UnreadableError."""
        return self._queue.submit(self._ask, function, arguments)

    def close(self) -> None:
        self._closed = True
        if running := self._running:
            running.kill()
        self._queue.shutdown(cancel_futures=True)
        self._end_process()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, function: str, arguments: tuple[object, ...]) -> Any:
        try:
            child = self._child()
            child.send((function, arguments))
            answer = _receive(child, self.patience_seconds)
        except (ChildDiedError, OSError) as error:
            self._end_process()
            if isinstance(error, TimeoutError):
                raise UnreadableError(f"decoding took over {self.patience_seconds:g} s") from None
            raise UnreadableError("the decoder crashed on this file") from None
        self._last_used = time.monotonic()
        if isinstance(answer, UnreadableError):
            raise answer
        return answer

    def _child(self) -> Child:
        about_to_end = time.monotonic() - self._last_used > 0.9 * IDLE_SECONDS
        if self._running and self._running.is_alive() and not about_to_end:
            return self._running
        self._end_process()
        child = self._running = Child(_work, threads=1)
        _receive(child, 0 if self._closed else START_SECONDS)
        return child

    def _end_process(self) -> None:
        child, self._running = self._running, None
        if child:
            child.close()


def _receive(child: Child, seconds: float) -> Any:
    if not child.pipe.poll(seconds):
        raise TimeoutError
    return child.receive(0)


def _work(pipe: Connection) -> None:
    if sys.platform != "win32":
        os.nice(NICENESS)
    silence_libraries()
    from dicomnode.console import pictures

    pipe.send("ready")
    while pipe.poll(IDLE_SECONDS):
        function, arguments = pipe.recv()
        try:
            answer = getattr(pictures, function)(*arguments)
        except DicomnodeError as error:
            answer = UnreadableError(printable(str(error), 500))
        except Exception as error:  # noqa: BLE001  Its message may quote the header.
            answer = UnreadableError(f"decoding failed: {describe(error)}")
        pipe.send(answer)
