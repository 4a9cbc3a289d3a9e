"""What teeth, implants and their sites are called."""

from dicomnode.analysis.findings import Finding, Site
from dicomnode.analysis.terms import Arch, Kind, Side


def name_and_label(
    kind: Kind, arch: Arch | None, fdi: int | None, position: int, sideways: bool
) -> tuple[str, str]:
    """`position` counts the teeth and implants of the arch from 1."""
    if fdi:
        return f"{kind} {fdi}", str(fdi)
    parts = [
        "implant" if kind is Kind.IMPLANT else None,
        arch,
        f"{_ordinal(position)} from {'bottom' if sideways else 'left'}",
    ]
    return ", ".join(filter(None, parts)), f"{arch[0].upper() if arch else '#'}{position}"


def side_name(finding: Finding, site: Site) -> str:
    """Mesial or distal where that is known, or else the side in the picture."""
    if site.surface:
        return str(site.surface)
    if finding.sideways:
        return "bottom side" if site.side is Side.LEFT else "top side"
    return f"{site.side} side"


def site_name(finding: Finding, site: Site) -> str:
    return f"{finding.name}, {side_name(finding, site)}"


def _ordinal(number: int) -> str:
    suffix = None if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number}{suffix or 'th'}"
