"""`dicomnode evaluate --method all`: every method on the same pictures, in one table."""

import json
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import median

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.findings import Findings, Site
from dicomnode.analysis.measuring import class_of, was_classed
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.analysis.terms import Kind, Point, Side, View
from dicomnode.batch.outputs import make_folder
from dicomnode.config import Config
from dicomnode.errors import OutOfScopeError
from dicomnode.methods.loading import METHODS, load_method
from dicomnode.training.carving import Cut
from dicomnode.training.coco import read_grey, read_labels
from dicomnode.training.evaluation.carved import CarvedSite, carve_sites
from dicomnode.training.evaluation.figures import Figure, figures
from dicomnode.training.evaluation.matching import Comparison, SitePair, compare
from dicomnode.training.evaluation.observations import Observation

_SAME_SITE_MM = 3.0


@dataclass(frozen=True)
class Seen:
    """What one method made of one labelled picture, and of its copies with an angular defect."""

    comparison: Comparison
    carved: list[tuple[CarvedSite, Findings | None]]
    seconds: float


Answer = tuple[float, float] | None
"""The labelled value and the found one; None where the method did not measure the site."""


@dataclass(frozen=True)
class Task:
    title: str
    answers: Callable[[Seen], Iterator[Answer]]
    papers: dict[str, str]
    """The methods that are meant for it, each with what its paper reports on its own data."""
    graded: bool = True
    """False where the labelled value is always the same, so that an ICC means nothing."""


def _pairs(seen: Seen, kind: Kind, view: View | None = None) -> list[SitePair]:
    shown = view in (None, seen.comparison.image.view)
    return [pair for pair in seen.comparison.sites if shown and pair.structure.kind is kind]


def _levels(seen: Seen, view: View) -> Iterator[Answer]:
    if mm := seen.comparison.image.mm_per_pixel:
        for pair in _pairs(seen, Kind.TOOTH, view):
            yield (pair.truth.level * mm, pair.found.level * mm) if pair.found else None


def _percentages(seen: Seen, kind: Kind) -> Iterator[Answer]:
    for pair in _pairs(seen, kind):
        if (labelled := pair.truth.percent) is not None:
            found = pair.found.percent if pair.found else None
            yield None if found is None else (labelled, found)


def _outlines(seen: Seen) -> Iterator[Answer]:
    matches = {match.structure: match for match in seen.comparison.matches}
    for structure in seen.comparison.image.structures:
        if structure.kind is Kind.TOOTH:
            match = matches.get(structure)
            yield (100.0, 100 * match.dice) if match and match.finding.outline else None


def _class_answer(angle: float | None, site: Site | None) -> Answer:
    """Wrong counts 100, so that the mean error is the percentage of wrong classes."""
    if not (site and was_classed(site)):
        return None
    labelled = None if angle is None else class_of(angle)
    return 0.0, 100.0 * (site.defect_class is not labelled)


def _bitewing_classes(seen: Seen) -> Iterator[Answer]:
    for pair in _pairs(seen, Kind.TOOTH, View.BITEWING):
        yield _class_answer(pair.truth.angle, pair.site)


def _carved_classes(seen: Seen) -> Iterator[Answer]:
    for carved, findings in seen.carved:
        at = carved.truth.reference
        near = [
            (math.dist(at, site.reference or _on_edge(finding.box, site.side, at)), site)
            for finding in (findings.objects if findings else ())
            for site in finding.sites
            if was_classed(site)
        ]
        distance, site = min(near, key=lambda pair: pair[0], default=(math.inf, None))
        same = distance * carved.mm_per_pixel < _SAME_SITE_MM
        yield _class_answer(carved.truth.angle, site if same else None)


def _on_edge(box: Sequence[float], side: Side, near: Point) -> Point:
    """Where a site without points lies: on its side of the box."""
    middle = (box[0] + box[2]) / 2
    low, high = (box[0], middle) if side is Side.LEFT else (middle, box[2])
    return min(max(near[0], low), high), min(max(near[1], box[1]), box[3])


_LEVELS = {"fused": "", "yolo-maskrcnn": "", "keypoint-cnn": ""}
TASKS = (
    Task(
        "Level on periapicals, mm",
        lambda seen: _levels(seen, View.PERIAPICAL),
        _LEVELS | {"yolo-maskrcnn": "RMSE, no unit: CEJ 0.02 to 0.04, crest 0.06 to 0.08"},
    ),
    Task("Level on bitewings, mm", lambda seen: _levels(seen, View.BITEWING), _LEVELS),
    Task(
        "Loss at teeth, points",
        lambda seen: _percentages(seen, Kind.TOOTH),
        _LEVELS | {"keypoint-cnn": "ICC 0.601"},
    ),
    Task(
        "Tooth outline, 100 − Dice in %",
        _outlines,
        {"fused": "", "yolo-maskrcnn": "5.2"},
        graded=False,
    ),
    Task(
        "Loss at implants, points",
        lambda seen: _percentages(seen, Kind.IMPLANT),
        {"fused": "", "yolo-edges": "error 2.63"},
    ),
    Task(
        "Class of carved defects, % wrong",
        _carved_classes,
        {"fused": "", "yolo-efficientnet": "4.9% wrong, of two classes"},
        graded=False,
    ),
    Task(
        "Class on bitewings, % wrong",
        _bitewing_classes,
        {"fused": "", "yolo-efficientnet": ""},
        graded=False,
    ),
)


@dataclass(frozen=True)
class Row:
    task: str
    method: str
    figures: dict[str, Figure]
    """`measured`, `error`, `common_error` and `icc`, where there is anything to count."""
    milliseconds: float
    paper: str


def compare_methods(labels: Path, out: Path, config: Config) -> list[Row]:
    images, settings = read_labels(labels), config.analysis
    load = partial(load_method, models_dir=config.models_dir, device=settings.device)
    analysers = {name: Analyser(load(name), settings) for name in METHODS}
    classing = {name for task in TASKS if task.answers is _carved_classes for name in task.papers}
    make_folder(out)
    seen: dict[str, list[Seen]] = {name: [] for name in analysers}
    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(images):
            pixels = image.read()
            cuts = [s for s in carve_sites(image, number, Path(folder)) if s.cut is Cut.ANGULAR]
            for name, analyser in analysers.items():
                started = time.perf_counter()
                findings = _analysed(analyser, Radiograph(pixels))
                seconds = time.perf_counter() - started
                carved = [
                    (cut, _analysed(analyser, Radiograph(read_grey(cut.path))))
                    for cut in (cuts if name in classing else ())
                ]
                seen[name].append(Seen(compare(image, findings), carved, seconds))
    rows = [row for task in TASKS for row in _rows(task, seen)]
    (out / "comparison.json").write_text(json.dumps(list(map(asdict, rows)), indent=1) + "\n")
    (out / "comparison.md").write_text(table(rows))
    return rows


def _analysed(analyser: Analyser, radiograph: Radiograph) -> Findings | None:
    try:
        return analyser.analyse(radiograph)
    except OutOfScopeError:
        return None


def _rows(task: Task, seen: dict[str, list[Seen]]) -> Iterator[Row]:
    answers = {name: [list(task.answers(each)) for each in seen[name]] for name in task.papers}
    common = [
        [all(site) for site in zip(*picture, strict=True)]
        for picture in zip(*answers.values(), strict=True)
    ]

    def observed(picture: list[Answer], by_all: list[bool]) -> Iterator[Observation]:
        for answer, shared in zip(picture, by_all, strict=True):
            yield "measured", answer is not None
            if answer:
                yield "error", abs(answer[1] - answer[0])
                if shared:
                    yield "common_error", abs(answer[1] - answer[0])
                if task.graded:
                    yield "icc", answer

    for name, paper in task.papers.items():
        result = figures(list(map(observed, answers[name], common)))
        yield Row(task.title, name, result, 1000 * median(s.seconds for s in seen[name]), paper)


def table(rows: Sequence[Row]) -> str:
    def cell(row: Row, name: str, pattern: str) -> str:
        figure = row.figures.get(name)
        return "" if not figure or figure.value is None else pattern.format(**asdict(figure))

    lines = [
        "| Quantity | Method | Sites measured | Error (95% interval) | On sites that all measured"
        " | ICC | ms an image | The paper's figure |",
        "|---|---|---:|---:|---:|---:|---:|---|",
    ]
    for row in rows:
        cells = (
            row.task if row.method == "fused" else "",
            f"`{row.method}`",
            cell(row, "measured", "{value:.0%} of {count}"),
            cell(row, "error", "{value:.2f} ({low:.2f} to {high:.2f})"),
            cell(row, "common_error", "{value:.2f} on {count}"),
            cell(row, "icc", "{value:.2f}"),
            f"{row.milliseconds:.0f}",
            row.paper,
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"
