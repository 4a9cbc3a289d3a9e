"""dicomnode train, evaluate and import-denpar"""

import json
import math
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import ConfigOption
from dicomnode.errors import DicomnodeError

STEPS, FINE_TUNING_STEPS = 12_000, 600
BATCH_SIZE = 32
LEARNING_RATE, FINE_TUNING_RATE = 8e-4, 1e-4


def _require(module: str) -> None:
    if not find_spec(module):
        raise DicomnodeError(f'this needs {module}; in the checkout, run: pip install ".[train]"')


def train(
    labels: Annotated[list[Path], typer.Argument(metavar="LABELS...", help="COCO label files.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the weights and the checkpoint go.")
    ] = Path("trained"),
    method: Annotated[str, typer.Option(metavar="NAME", help="The method to train.")] = "fused",
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="MODEL", help="Fine-tune: `fused`, or a weights file or folder."
        ),
    ] = None,
    not_intraoral: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Pictures that the model should learn to skip."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, help=f"For `fused`, {STEPS}, or {FINE_TUNING_STEPS} with --from."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.1, help="Compress the schedule to end within this time.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help=f"Pictures per step; for `fused`, {BATCH_SIZE}.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(
            min=0, help=f"For `fused`, {LEARNING_RATE:g}, or {FINE_TUNING_RATE:g} with --from."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    config: ConfigOption = None,
) -> None:
    """Train or fine-tune the model. An interrupted run resumes when it is started again."""
    from dicomnode.config import load_config
    from dicomnode.methods.loading import check_name, choose_device, named_weights
    from dicomnode.methods.published.parts import PARTS, require_libraries
    from dicomnode.training import run
    from dicomnode.training.progress import training_progress
    from dicomnode.training.trainer import Schedule

    settings = load_config(config)
    check_name(method)
    if not start:
        _require("huggingface_hub")
    if method != "fused":
        if start or not_intraoral:
            raise DicomnodeError("--from and --not-intraoral apply only to the method fused")
        require_libraries(method)
        from dicomnode.training.coco import read_labels
        from dicomnode.training.published.run import COURSES, Limits, train_missing

        train_missing(
            {out / part.file_name: COURSES[part] for part in PARTS[method]},
            [image for path in labels for image in read_labels(path)],
            Limits(steps, batch_size, learning_rate, minutes or math.inf, seed),
            choose_device(settings.analysis.device),
        )
        print(f"{method} is trained. To use it, set models_dir to {out.resolve()}")
        return
    schedule = Schedule(
        steps or (FINE_TUNING_STEPS if start else STEPS),
        batch_size or BATCH_SIZE,
        learning_rate or (FINE_TUNING_RATE if start else LEARNING_RATE),
        minutes or math.inf,
    )
    weights = named_weights(start, settings.models_dir) if start else None
    recipe = run.Recipe(labels, schedule, weights, not_intraoral or (), seed)
    with training_progress() as report:
        written = run.train(recipe, out, choose_device(settings.analysis.device), report)
    print(f"Wrote {written}. To use it, set models_dir to {out.resolve()}")


def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A COCO label file.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the figures and plots go.")
    ] = Path("evaluation"),
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The method, in place of the config's; `all` compares."),
    ] = None,
    carved: Annotated[
        bool, typer.Option("--carved", help="Also test on defects carved into the pictures.")
    ] = False,
    claims: Annotated[
        Path | None,
        typer.Option(
            metavar="TRAINING_LABELS",
            help="Instead, train with and without the papers' preprocessing, and score each.",
        ),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Compare the findings with labels: figures with intervals, plots and the worst cases."""
    _require("matplotlib")
    from dicomnode.config import load_config
    from dicomnode.training.evaluation import run

    settings = load_config(config)
    if claims:
        from dicomnode.methods.loading import choose_device
        from dicomnode.methods.published.parts import require_libraries

        require_libraries("yolo-efficientnet")
        from dicomnode.training.evaluation.claims import try_claims
        from dicomnode.training.published.run import Limits

        device = choose_device(settings.analysis.device)
        print(json.dumps(try_claims(claims, labels, out, Limits(), device), indent=1))
        return
    if method == "all":
        from dicomnode.training.evaluation import comparison

        print(comparison.table(comparison.compare_methods(labels, out, settings)), end="")
        return
    result = run.evaluate(labels, out, settings, method=method, carved=carved)
    print(run.table(result), end="")
    print(f"Wrote the figures, plots and worst cases to {out}", file=sys.stderr)


def import_denpar(
    archive: Annotated[Path, typer.Argument(metavar="FOLDER", help="The unpacked archive.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the label files go.")] = Path(
        "denpar"
    ),
    config: ConfigOption = None,
) -> None:
    """Turn the DenPAR data set into COCO labels. Not yet tried on the real archive."""
    from dicomnode.training import denpar

    for path in denpar.import_denpar(archive, out):
        print(f"Wrote {path}")
