"""[workers]: the processes that analyse."""

import os

from pydantic import Field, PositiveInt

from dicomnode.config.section import Seconds, Section

MOST_WORKERS_BY_DEFAULT = 2
"""Each holds its own copy of torch, and two keep the node under 1.5 GB."""


def usable_cores() -> int:
    return os.process_cpu_count() or 1


class WorkerSettings(Section):
    count: PositiveInt = Field(default_factory=lambda: min(usable_cores(), MOST_WORKERS_BY_DEFAULT))
    threads: PositiveInt | None = None
    timeout_seconds: Seconds = 120
    max_attempts: PositiveInt = 3

    @property
    def threads_each(self) -> int:
        return self.threads or max(1, usable_cores() // self.count)
