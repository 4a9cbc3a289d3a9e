"""What an analysis hands to the store. Workers import this, so it needs no database library."""

from collections.abc import Mapping
from dataclasses import dataclass

from dicomnode.analysis.findings import Findings
from dicomnode.dicom.kinds import Result, ResultKind


@dataclass(frozen=True)
class Identified:
    """Known once the file is read, before the model runs. The UIDs are the repaired ones."""

    analysis_key: str
    source_uid: str
    study_instance_uid: str
    patient_id: str
    recipients: Mapping[ResultKind, tuple[str, ...]]
    """The kinds to make, each with the names of its destinations."""


@dataclass(frozen=True)
class Addressed:
    result: Result
    destinations: tuple[str, ...]


@dataclass(frozen=True)
class Analysed:
    findings: Findings
    results: tuple[Addressed, ...]
    timings: Mapping[str, float]
    """Milliseconds by step."""
