"""The time that the tables hold.

Machines that share a database all go by its server's clock, so one whose own is wrong, or is
put right while it runs, takes over no live lease and purges nothing early.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

_ahead_of_monotonic: float | None = None


def now() -> datetime:
    if _ahead_of_monotonic is None:
        return datetime.now(UTC)
    return datetime.fromtimestamp(time.monotonic() + _ahead_of_monotonic, UTC)


def follow(ask_server: Callable[[], datetime]) -> None:
    """Moves this process's clock no further than the answer proves, so a slow one does no harm."""
    global _ahead_of_monotonic
    asked = time.monotonic()
    answer = ask_server().timestamp()
    least, most = answer - time.monotonic(), answer - asked
    _ahead_of_monotonic = min(max(now().timestamp() - time.monotonic(), least), most)
