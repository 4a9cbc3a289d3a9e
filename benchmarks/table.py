"""The one table that every benchmark adds its rows to."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

HEADING = "| Work | dicomnode | Peer | Ratio | Target | Met |\n|---|---|---|---:|---|---|"


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    """How many times as fast as the peer."""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.1f}×"
        met = {None: "", True: "yes", False: "**no**"}[self.met]
        return f"| {' | '.join((self.work, self.ours, self.peer, ratio, self.target, met))} |"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{1000 * seconds:.{0 if seconds >= 0.01 else 1 if seconds >= 0.001 else 2}f} ms"


def within(work: str, seconds: float, limit: float) -> Row:
    return Row(work, duration(seconds), target=f"{limit:g} s", met=seconds <= limit)


def against(work: str, seconds: float, peer: str, theirs: float, least: float | None = None) -> Row:
    ratio = theirs / seconds
    target, met = ("", None) if least is None else (f"{least:g}×", ratio >= least)
    return Row(work, duration(seconds), f"{peer}: {duration(theirs)}", ratio, target, met)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(rounds: Iterable[Sequence[float]]) -> list[float]:
    """Of each contestant. They take turns within a round, so that a slow spell hits them all."""
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
