"""What results say in words. They hold measurements for review: no diagnosis, and no stage."""

from dicomnode.analysis.findings import Finding, Site
from dicomnode.analysis.naming import side_name
from dicomnode.analysis.radiograph import Spacing

NOT_ASSESSED = "Not assessed: furcations, caries, apical lesions, buccal and lingual bone."
FOR_REVIEW = "Automatic measurements for a dentist to review."
NOTHING_MEASURABLE = "Nothing measurable. This does not mean that the bone is normal."
DEFAULT_NOTICE = "AI, unreviewed, research use"
"""For a summary of images that no model saw."""

_LONG_STRING = 64


def series_description(subject: str, notice: str) -> str:
    """Where both do not fit, the notice is what stays."""
    both = f"{subject} - {notice}"
    description = both if len(both.encode()) <= _LONG_STRING else notice
    return description.replace("\\", "/").encode()[:_LONG_STRING].decode(errors="ignore")


def scale(spacing: Spacing | None) -> str:
    if spacing is None:
        return "No plausible pixel spacing, so no millimetres."
    size = f"{spacing.x_mm:.4g} x {spacing.y_mm:.4g} mm"
    if spacing.calibrated:
        return f"Millimetres are calibrated ({spacing.source}, {size})."
    return f"Millimetres are at the detector and include magnification ({spacing.source}, {size})."


def short_scale(spacing: Spacing | None) -> str:
    if spacing is None:
        return "No scale."
    return "Calibrated mm." if spacing.calibrated else "mm at the detector."


def site_label(finding: Finding, site: Site) -> str:
    """A few characters for a viewer's overlay: "36M", or "L2 left"."""
    if site.surface:
        return f"{finding.label}{site.surface[0].upper()}"
    return f"{finding.label} {side_name(finding, site).removesuffix(' side')}"


def millimetres(value: float) -> str:
    return f"{value:.1f} mm"


def percent(value: float) -> str:
    """Rounded down, so that 32.6 does not read as the 33 at which the next band starts."""
    return f"{int(value)}%"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
