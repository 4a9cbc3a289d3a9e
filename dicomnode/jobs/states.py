"""The words that the tables hold."""

from dataclasses import dataclass
from enum import StrEnum


class JobState(StrEnum):
    QUEUED = "queued"
    ANALYSING = "analysing"
    DELIVERING = "delivering"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


class DeliveryState(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    COMMITTED = "committed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class Cause(StrEnum):
    """Why a job was skipped or failed, for counting; its `reason` says it in words."""

    OUT_OF_SCOPE = "out_of_scope"
    OWN_RESULT = "own_result"
    DUPLICATE = "duplicate"
    UNREADABLE = "unreadable"
    ERROR = "error"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    REJECTED = "rejected"

    @property
    def job_state(self) -> JobState:
        skipped = self in (Cause.OUT_OF_SCOPE, Cause.OWN_RESULT, Cause.DUPLICATE)
        return JobState.SKIPPED if skipped else JobState.FAILED


@dataclass(frozen=True)
class Verdict:
    """Why a job ends without results."""

    cause: Cause
    reason: str


class Channel(StrEnum):
    """How an instance arrived."""

    DIMSE = "dimse"
    STOW = "stow"
    UPLOAD = "upload"
