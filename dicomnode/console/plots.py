"""The overview's plots as numbers. Positions are percentages, so that the SVG fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from dicomnode.jobs.clock import now
from dicomnode.jobs.figures import Stretch

_ROUND_SECONDS = (0.1, 0.2, 0.4, 1, 2, 4, 10, 20, 40, 120, 240, 600, 1200, 3600, 7200, 21_600)


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"


@dataclass(frozen=True)
class Axis:
    step: timedelta
    count: int
    step_name: str
    labelled_every: int
    time_format: str

    def start(self) -> datetime:
        """So that stretches begin at round local times, and the last one holds the present."""
        moment = now().astimezone()
        midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
        return moment - (moment - midnight) % self.step - (self.count - 1) * self.step

    def label(self, start: datetime) -> str | None:
        since_midnight = timedelta(hours=start.hour, minutes=start.minute)
        is_round = not since_midnight % (self.labelled_every * self.step)
        return start.strftime(self.time_format) if is_round else None


AXES = {
    Period.HOUR: Axis(timedelta(minutes=2), 30, "2 minutes", 5, "%H:%M"),
    Period.DAY: Axis(timedelta(hours=1), 24, "hour", 4, "%H:%M"),
    Period.WEEK: Axis(timedelta(hours=6), 28, "6 hours", 4, "%a %d"),
}


def count_ceiling(stretches: Sequence[Stretch]) -> int:
    """A round number whose half is whole."""
    most = max(sum(stretch.ended.values()) for stretch in stretches)
    power = 10 ** int(math.log10(max(1, most)))
    return int(next(n * power for n in (2, 4, 6, 8, 10) if n * power >= max(4, most)))


def latency_ceiling(stretches: Sequence[Stretch]) -> float:
    most = max(stretch.latency(0.95) or 0 for stretch in stretches) or 1
    return next((s for s in _ROUND_SECONDS if s >= most), 43_200 * math.ceil(most / 43_200))
