"""What a worker process and its keeper say to each other.

The worker starts with Ready or Unfit. It answers a Task with Identified, is told the
Lineage (or None, to drop a duplicate), and ends with Analysed. A Verdict or a Fault can
take the place of either answer.
"""

from dataclasses import dataclass
from pathlib import Path

from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.terms import View
from dicomnode.dicom.kinds import Predecessor


@dataclass(frozen=True)
class Ready:
    device: str
    algorithm: Algorithm


@dataclass(frozen=True)
class Unfit:
    reason: str
    gpu_is_full: bool = False


@dataclass(frozen=True)
class Task:
    path: Path
    sender: str
    view: View | None
    implant_length_mm: float | None
    on_trial: bool
    """Uploaded to try, so its results go nowhere."""


@dataclass(frozen=True)
class Lineage:
    key: str
    """From which the results' UIDs derive."""
    predecessors: tuple[Predecessor, ...]


@dataclass(frozen=True)
class Fault:
    """An error that nobody foresaw, so another try may go better."""

    description: str
    spoils_process: bool
    gpu_is_full: bool = False
