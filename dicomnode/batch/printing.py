"""Reports for people to read, and progress while they come."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from dicomnode.analysis.findings import Site
from dicomnode.analysis.naming import site_name
from dicomnode.analysis.summary import Outcome
from dicomnode.batch.reports import Report
from dicomnode.dicom import wording
from dicomnode.node.logs import printable

LONGEST_LINE = 20_000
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
            text = json.dumps(report.line()) if as_json else _text(report)
            if console.is_terminal and sys.stdout.isatty():
                console.out(text, highlight=False)  # above the bar, not through it
            else:
                print(text, flush=True)
            progress.advance(bar)
            if not console.is_terminal and tally.total() % PROGRESS_EVERY == 0:
                print(f"{tally.total()} of {total}", file=sys.stderr)
    if notice and not as_json:
        print(f"{notice}. {wording.FOR_REVIEW}", wording.NOT_ASSESSED, sep="\n", flush=True)
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in Outcome), file=sys.stderr)
    return tally


def _text(report: Report) -> str:
    # A file's name may hold what a terminal would obey, or bytes that are no text.
    return "\n  ".join(printable(line, LONGEST_LINE) for line in _lines(report)) + "\n"


def _lines(report: Report) -> Iterator[str]:
    findings = report.findings
    if not findings:
        yield f"{report.path}: {report.outcome}: {report.reason}"
    else:
        yield f"{report.path}: {findings.routing_reason}"
        yield wording.scale(findings.spacing)
        rows = [(site_name(f, site), _values(site)) for f in findings.objects for site in f.sites]
        width = max((len(name) for name, _ in rows), default=0)
        yield from (f"{name:{width}}  {values}" for name, values in rows)
        if all(site.not_measurable for finding in findings.objects for site in finding.sites):
            yield wording.NOTHING_MEASURABLE
        if report.outputs:
            yield f"Wrote {', '.join(map(str, report.outputs))}"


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
