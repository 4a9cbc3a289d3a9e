"""One line of what `dicomnode check` prints."""

from dataclasses import dataclass
from enum import StrEnum


class Grade(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Remark:
    grade: Grade
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.grade:<8} {self.subject}: {self.text}"
