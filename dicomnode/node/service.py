"""The shape of every part of a running node."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from dicomnode.jobs.wakeups import POLL_SECONDS
from dicomnode.node.logs import describe, log

GRACE_SECONDS = 2.0
"""How long work in hand may go on after a stop. What is cut off is taken up at the next start."""
PAUSE_AFTER_ERROR_SECONDS = 1.0
RENEW_SECONDS = 1.0


class Service(Protocol):
    def start(self) -> None: ...

    def request_stop(self) -> None:
        """Returns at once, so that all services wind down together."""

    def join(self) -> None: ...


class Loop:
    """A thread that calls `step` until there is no work, and then waits for its bell."""

    def __init__(self, name: str, idle_seconds: float = POLL_SECONDS) -> None:
        self.name = name
        self.bell = threading.Event()
        self.stopping = threading.Event()
        self._idle_seconds = idle_seconds
        self._grace_ends = 0.0
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def step(self) -> bool:
        """Does one piece of work; false if there was none."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Called from another thread to cut off a step that outlasts the grace."""

    def finish(self) -> None:
        """Called in the loop's thread after the last step."""

    def start(self) -> None:
        self._thread.start()

    def request_stop(self) -> None:
        self._grace_ends = time.monotonic() + GRACE_SECONDS
        self.stopping.set()
        self.bell.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(max(0.0, self._grace_ends - time.monotonic()))
        if self._thread.is_alive():
            self.interrupt()
            self._thread.join(GRACE_SECONDS)

    def _run(self) -> None:
        while True:
            self.bell.clear()
            if self.stopping.is_set():
                break
            if not self._guarded(self.step):
                self.bell.wait(self._idle_seconds)
        self._guarded(self.finish)

    def _guarded(self, action: Callable[[], bool | None]) -> bool | None:
        try:
            return action()
        except Exception as error:  # noqa: BLE001  A full disk or an absent database passes.
            log("error", f"{self.name}: {describe(error)}", logging.ERROR)
            self.stopping.wait(PAUSE_AFTER_ERROR_SECONDS)
            return True


class Periodic(Loop):
    """Calls `action` at the start, and then every so often."""

    def __init__(self, name: str, seconds: float, action: Callable[[], object]) -> None:
        super().__init__(name, seconds)
        self._action = action

    def step(self) -> bool:
        self._action()
        return False


class LeasingLoop(Loop):
    """A loop whose lease is renewed from the side, however long a step blocks."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._renew: Callable[[], object] | None = None
        self._renewals = Periodic(f"lease of {name}", RENEW_SECONDS, self._renew_if_held)

    @contextmanager
    def renewing(self, renew: Callable[[], object]) -> Iterator[None]:
        self._renew = renew
        try:
            yield
        finally:
            self._renew = None

    def start(self) -> None:
        self._renewals.start()
        super().start()

    def join(self) -> None:
        super().join()
        self._renewals.request_stop()
        self._renewals.join()

    def _renew_if_held(self) -> None:
        if renew := self._renew:
            renew()
