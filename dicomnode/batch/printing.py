"""Reports for people to read, and progress while they come."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from dicomnode.analysis.findings import Findings, Site
from dicomnode.analysis.naming import site_name
from dicomnode.analysis.summary import Outcome
from dicomnode.batch.reports import Report

PROGRESS_EVERY = 100
"""Where standard error is no terminal, a line is written after so many inputs."""


def print_reports(reports: Iterable[Report], total: int, *, as_json: bool) -> Counter[Outcome]:
    """Reports go to standard output as they come; progress and the tally to standard error."""
    tally: Counter[Outcome] = Counter()
    notice = None
    console = Console(stderr=True)
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    with progress:
        bar = progress.add_task("Analysing", total=total)
        for report in reports:
            tally[report.outcome] += 1
            notice = report.findings.algorithm.notice if report.findings else notice
            text = json.dumps(report.line()) if as_json else "\n".join(describe(report))
            if console.is_terminal and sys.stdout.isatty():
                console.out(text, highlight=False)  # above the bar, not through it
            else:
                print(text, flush=True)
            progress.advance(bar)
            if not console.is_terminal and tally.total() % PROGRESS_EVERY == 0:
                print(f"{tally.total()} of {total}", file=sys.stderr)
    if notice and not as_json:
        print(f"{notice}. Furcations, caries, apical lesions and buccal or lingual bone are not")
        print("assessed.", flush=True)
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in Outcome), file=sys.stderr)
    return tally


def describe(report: Report) -> Iterator[str]:
    findings = report.findings
    if not findings:
        yield _printable(f"{report.path}: {report.outcome}: {report.reason}")
    else:
        yield _printable(f"{report.path}: {findings.routing_reason}")
        yield f"  {_scale(findings)}"
        rows = [(site_name(f, site), _values(site)) for f in findings.objects for site in f.sites]
        width = max((len(name) for name, _ in rows), default=0)
        yield from (f"  {name:{width}}  {values}" for name, values in rows)
        if not rows:
            yield "  No tooth or implant is seen."
        if report.outputs:
            yield _printable(f"  Wrote {', '.join(map(str, report.outputs))}")
    yield ""


def _scale(findings: Findings) -> str:
    spacing = findings.spacing
    if not spacing:
        return "No pixel spacing, so no millimetres; --spacing gives one."
    kind = "calibrated" if spacing.calibrated else "at the detector"
    return f"Millimetres {kind}, from {spacing.source}."


def _values(site: Site) -> str:
    if site.not_measurable:
        return f"not measurable: {site.not_measurable}"
    if site.level_mm is None and site.loss_percent is None and site.defect_angle is None:
        return "no number: there is no spacing, and the apex is not seen"
    level = "" if site.level_mm is None else f"{site.level_mm:.1f} mm"
    loss = "" if site.loss_percent is None else f"{site.loss_percent:.1f}%"
    text = f"{level:>7} {loss:>6}  {site.band or '':6}"
    if site.defect_angle is not None:
        text += f"  {site.defect_class} defect, {site.defect_angle:.1f} degrees"
    if site.defect_depth_mm is not None:
        text += f", {site.defect_depth_mm:.1f} mm deep"
    return text.rstrip()


def _printable(text: str) -> str:
    """A file's name may hold what a terminal would obey, or bytes that are no text."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
