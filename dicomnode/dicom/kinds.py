"""What the node sends back, as plain values that need no heavy library."""

from dataclasses import dataclass
from enum import StrEnum


class ResultKind(StrEnum):
    SR = "sr"
    SEG = "seg"
    GSPS = "gsps"
    PICTURE = "picture"
    SOURCE_COPY = "source_copy"
    """The radiograph itself, made only where it came without the UIDs that results refer to."""
    SUMMARY = "summary"


@dataclass(frozen=True)
class Result:
    kind: ResultKind
    sop_class_uid: str
    sop_instance_uid: str
    transfer_syntax_uid: str
    content: bytes
    """The Part 10 file."""


@dataclass(frozen=True)
class Predecessor:
    """An earlier result that a new one of the same kind replaces."""

    kind: ResultKind
    sop_instance_uid: str
    study_instance_uid: str | None = None
    """None where it lies in the same study as its successor."""
