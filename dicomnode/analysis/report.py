"""Findings as JSON: the public shape for users, and the whole value for the job store."""

from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from dicomnode.analysis.findings import Findings

_FINDINGS = TypeAdapter(Findings)


def dump_findings(findings: Findings) -> str:
    return _FINDINGS.dump_json(findings).decode()


def load_findings(text: str | bytes) -> Findings:
    return _FINDINGS.validate_json(text)


def findings_json(findings: Findings | None) -> dict[str, Any]:
    """Plain lists, numbers and text. For an image without findings, the same keys are empty."""
    if findings is None:
        nothing = ("view", "routing_reason", "spacing_source", "spacing", "algorithm")
        return dict.fromkeys(nothing) | {"pipelines": [], "objects": [], "bone": []}
    whole = _FINDINGS.dump_python(findings, mode="json")
    return {
        "view": whole["view"],
        "pipelines": whole["pipelines"],
        "routing_reason": findings.routing_reason,
        "spacing_source": findings.spacing.source if findings.spacing else None,
        "spacing": whole["spacing"],
        "algorithm": asdict(findings.algorithm),
        "objects": whole["objects"],
        "bone": whole["bone"],
    }
