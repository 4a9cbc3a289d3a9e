"""How long to wait before trying again."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Backoff:
    cap_seconds: float
    first_seconds: float = 0.5
    factor: float = 1.5

    def delay(self, failures: int) -> timedelta:
        growth = self.factor ** min(failures - 1, 100)  # a year's failures would overflow
        return timedelta(seconds=min(self.first_seconds * growth, self.cap_seconds))
