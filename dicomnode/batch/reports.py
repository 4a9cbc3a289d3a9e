"""What is asked for one input, and what came of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dicomnode.analysis.findings import Findings
from dicomnode.analysis.report import findings_json
from dicomnode.analysis.summary import Outcome
from dicomnode.batch.inputs import Input


@dataclass(frozen=True)
class Task:
    input: Input
    output_stem: Path | None = None
    export_picture: Path | None = None


@dataclass(frozen=True)
class Report:
    path: Path
    outcome: Outcome
    reason: str | None = None
    findings: Findings | None = None
    width: int | None = None
    height: int | None = None
    outputs: tuple[Path, ...] = ()

    def line(self) -> dict[str, Any]:
        """The input's line of `analyse --json`."""
        return {
            "file": str(self.path),
            "status": str(self.outcome),
            "reason": self.reason,
            "width": self.width,
            "height": self.height,
            "outputs": [str(path) for path in self.outputs],
            **findings_json(self.findings),
        }
