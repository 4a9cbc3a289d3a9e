"""Analysing a list of paths."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from dicomnode.analysis.summary import Outcome
from dicomnode.batch.inputs import Input, find_inputs
from dicomnode.batch.outputs import make_folder, output_stems, without_earlier_results
from dicomnode.batch.pool import Prepared, isolated_map
from dicomnode.batch.reports import Report, Task
from dicomnode.config import Config
from dicomnode.config.workers import usable_cores
from dicomnode.errors import ConfigError, UnreadableError
from dicomnode.methods.configured import MethodLoader, load_configured_method
from dicomnode.node.logs import silence_libraries

FILES_WORTH_A_PROCESS = 12
"""A process takes about as long to start as this many files take to analyse."""
MOST_PROCESSES = 8
SPACING_RANGE_MM = (0.004, 0.2)


class Batch:
    """Iterate over it for a report per input, in order; its length is their number.

    `[report.line() for report in Batch(paths, config)]` is what `analyse --json` prints.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        config: Config,
        *,
        method: str | None = None,
        out: Path | None = None,
        coco: Path | None = None,
        spacing_mm: float | None = None,
        load: MethodLoader = load_configured_method,
    ) -> None:
        check_spacing(spacing_mm)
        if method:
            analysis = config.analysis.model_copy(update={"method": method, "methods": {}})
            config = config.model_copy(update={"analysis": analysis})
        self._config, self._spacing_mm, self._load = config, spacing_mm, load
        inputs = inputs_for(paths, out)
        self._export = None
        if coco:
            from dicomnode.batch.coco import CocoExport  # brings OpenCV

            self._export = CocoExport(coco)
        if out:
            make_folder(out)
        none = [None] * len(inputs)
        stems = output_stems(inputs, out) if out else none
        pictures = self._export.pictures(inputs) if self._export else none
        self._tasks = [Task(*task) for task in zip(inputs, stems, pictures, strict=True)]

    def __len__(self) -> int:
        return len(self._tasks)

    def __iter__(self) -> Iterator[Report]:
        workers, cores = self._config.workers, usable_cores()
        most = workers.count if "count" in workers.model_fields_set else min(cores, MOST_PROCESSES)
        processes = min(most, math.ceil(len(self) / FILES_WORTH_A_PROCESS))
        threads = workers.threads or max(1, cores // processes)
        workers = workers.model_copy(update={"threads": threads})
        config = self._config.model_copy(update={"workers": workers})
        reports = isolated_map(
            partial(_prepare, config, self._load, self._spacing_mm),
            self._tasks,
            _lost,
            processes=processes,
            threads=threads,
            timeout_seconds=workers.timeout_seconds,
        )
        for report, task in zip(reports, self._tasks, strict=True):
            if self._export and task.export_picture:
                self._export.add(report, task.export_picture)
            yield report
        if self._export:
            self._export.write()


def inputs_for(paths: Sequence[Path], out: Path | None) -> list[Input]:
    inputs = find_inputs(paths)
    if out:
        inputs = without_earlier_results(inputs, out)
    if not inputs:
        raise UnreadableError(f"there are no files in {', '.join(map(str, paths))}")
    return inputs


def check_spacing(spacing_mm: float | None) -> None:
    least, most = SPACING_RANGE_MM
    if spacing_mm is not None and not least <= spacing_mm <= most:
        raise ConfigError(
            f"--spacing is the side of one pixel in millimetres, from {least} to {most};"
            f" {spacing_mm:g} is no radiograph's"
        )


def _prepare(
    config: Config, load: MethodLoader, spacing_mm: float | None
) -> Prepared[Task, Report]:
    # Imported here, so that only the workers pay for the decoders.
    from dicomnode.analysis.analyser import Analyser
    from dicomnode.batch.examining import examine

    silence_libraries()
    analyser = Analyser(load(config), config.analysis, config.rules)
    return partial(examine, analyser, spacing_mm), analyser.batch_size


def _lost(task: Task, cause: str) -> Report:
    return Report(task.input.path, Outcome.FAILED, f"reading or analysing it {cause}")
