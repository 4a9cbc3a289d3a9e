"""How much memory a process and its children hold."""

from contextlib import suppress

import psutil

ALLOWED_GROWTH = 0.1


def resident_mb(process: psutil.Process) -> float:
    """Libraries that the processes share count once for each."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e6
