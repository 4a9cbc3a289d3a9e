"""Starts, hears and ends one worker process."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

from dicomnode.config import Config
from dicomnode.methods.method import Method
from dicomnode.node.messages import MethodLoader

PR_SET_PDEATHSIG = 1


class WorkerDiedError(Exception):
    """The message says how."""


def load_configured_method(config: Config) -> Method:
    from dicomnode.methods.loading import load_method

    return load_method(
        config.analysis.method,
        per_pipeline=config.analysis.methods,
        models_dir=config.models_dir,
        device=config.analysis.device,
        threads=config.workers.threads_each,
    )


class WorkerProcess:
    """Make it in a thread that outlives it: on Linux it dies with that thread."""

    def __init__(self, config: Config, load_method: MethodLoader) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit sockets and locks
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_main, args=(far_end, config, load_method), name="worker", daemon=True
        )
        with far_end:
            self._process.start()
        self.pid = self._process.pid

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def send(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            raise self._died() from None

    def receive(self, timeout: float) -> Any:
        """The next message, or None if there is none yet."""
        try:
            return self._pipe.recv() if self._pipe.poll(timeout) else None
        except (EOFError, OSError):
            raise self._died() from None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._pipe.close()

    def _died(self) -> WorkerDiedError:
        self._process.join(1)
        code = self._process.exitcode or 0
        return WorkerDiedError(signal.strsignal(-code) if code < 0 else f"exit code {code}")


def _main(pipe: Connection, config: Config, load_method: MethodLoader) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all; the node stops in order
    _die_with_parent()
    spare_the_machine(config.workers.threads_each)
    from dicomnode.node.worker import work  # heavy, and only this process needs it

    work(pipe, config, load_method)


def _die_with_parent() -> None:
    if sys.platform == "linux":  # works even while a hung decoder holds the interpreter
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def spare_the_machine(threads: int) -> None:
    for pool in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, str(threads))
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash dump would hold patient data
