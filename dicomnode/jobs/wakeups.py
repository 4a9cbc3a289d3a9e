"""Tells a waiting role that there is work, so that nothing on an image's way polls."""

import threading
from enum import StrEnum

POLL_SECONDS = 0.5
"""How soon work is noticed that came without a wake-up, such as a retry from another process."""


class Topic(StrEnum):
    JOBS = "jobs"
    DELIVERIES = "deliveries"


class Wakeups:
    """Within one process. A subclass can carry `notify` to others."""

    def __init__(self) -> None:
        self._subscribers: list[tuple[Topic, threading.Event]] = []

    def subscribe(self, topic: Topic, bell: threading.Event) -> None:
        self._subscribers.append((topic, bell))

    def notify(self, topic: Topic) -> None:
        """Call it after the commit."""
        for subscribed, bell in self._subscribers:
            if subscribed is topic:
                bell.set()

    def close(self) -> None:
        self._subscribers = []
