"""A process for work on pixels, which a bad file can crash or hang without harming its parent."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

PR_SET_PDEATHSIG = 1


class ChildDiedError(Exception):
    """The message says how."""


class Child:
    """Runs `work(pipe, *arguments)`. On Linux it dies with the thread that made it."""

    def __init__(self, work: Callable[..., None], *arguments: object, threads: int) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit sockets and locks
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_main, args=(far_end, work, arguments, threads), daemon=True
        )
        with far_end:
            self._process.start()
        self.pid = self._process.pid

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def send(self, message: object) -> None:
        try:
            self.pipe.send(message)
        except OSError:
            raise self._died() from None

    def receive(self, timeout: float) -> Any:
        """The next message, or None if there is none yet."""
        try:
            return self.pipe.recv() if self.pipe.poll(timeout) else None
        except (EOFError, OSError):
            raise self._died() from None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self.pipe.close()

    def _died(self) -> ChildDiedError:
        self._process.join(1)
        code = self._process.exitcode or 0
        return ChildDiedError(signal.strsignal(-code) if code < 0 else f"exit code {code}")


def _main(
    pipe: Connection, work: Callable[..., None], arguments: tuple[object, ...], threads: int
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all; the parent stops in order
    os.dup2(2, 1)  # what a decoder prints must not get into the parent's output
    _die_with_parent()
    _spare_the_machine(threads)
    with suppress(EOFError, ConnectionError):  # the parent has gone
        work(pipe, *arguments)


def _die_with_parent() -> None:
    if sys.platform == "linux":  # works even while a hung decoder holds the interpreter
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _spare_the_machine(threads: int) -> None:
    for pool in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, str(threads))
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash dump would hold patient data
