"""One run of `dicomnode evaluate`: analyse the labelled pictures as users would, and report."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import track

from dicomnode.analysis.findings import Findings
from dicomnode.batch.outputs import make_folder
from dicomnode.batch.running import Batch
from dicomnode.config import Config
from dicomnode.training.coco import read_labels
from dicomnode.training.evaluation.carved import carve_sites
from dicomnode.training.evaluation.figures import Figure, figures
from dicomnode.training.evaluation.matching import compare
from dicomnode.training.evaluation.observations import observe
from dicomnode.training.evaluation.plots import plot_agreement, plot_confidence
from dicomnode.training.evaluation.worst import draw_worst


def evaluate(
    labels: Path, out: Path, config: Config, *, method: str | None = None, carved: bool = False
) -> dict[str, Figure]:
    images = read_labels(labels)
    for image in images:
        image.read()  # labels made for another size would give figures that mean nothing
    make_folder(out)
    with tempfile.TemporaryDirectory() as folder:
        cuts = [
            carve_sites(image, n, Path(folder)) if carved else [] for n, image in enumerate(images)
        ]
        paths = [image.path for image in images] + [site.path for sites in cuts for site in sites]
        found: dict[Path, Findings | None] = {}
        with (out / "findings.jsonl").open("w") as lines:
            batch, console = Batch(paths, config, method=method), Console(stderr=True)
            for report in track(
                batch, "Analysing", console=console, disable=not console.is_terminal
            ):
                found[report.path] = report.findings
                if not report.path.is_relative_to(folder):
                    print(json.dumps(report.line()), file=lines)

    comparisons = [compare(image, found[image.path]) for image in images]
    result = figures(
        [
            [
                *observe(comparison),
                *(seen for site in sites for seen in site.observe(found[site.path])),
            ]
            for comparison, sites in zip(comparisons, cuts, strict=True)
        ]
    )
    as_json = {name: asdict(figure) for name, figure in result.items()}
    (out / "figures.json").write_text(json.dumps(as_json, indent=1) + "\n")
    (out / "figures.md").write_text(table(result))
    plot_agreement(comparisons, out / "bland-altman.png")
    plot_confidence(comparisons, out / "confidence.png")
    draw_worst(comparisons, out / "worst.png")
    return result


def table(result: dict[str, Figure]) -> str:
    rows = [("Figure", "Value", "95% interval", "n"), ("---", "---:", "---:", "---:")]
    for name, figure in result.items():
        if figure.value is None:
            rows.append((name, "", "too few", str(figure.count)))
        else:
            interval = f"{figure.low:.3f} to {figure.high:.3f}"
            rows.append((name, f"{figure.value:.3f}", interval, str(figure.count)))
    return "".join(f"| {a:30} | {b:>7} | {c:>16} | {d:>5} |\n" for a, b, c, d in rows)
