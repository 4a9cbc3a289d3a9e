"""The work on inputs, in a worker process: read, analyse, write."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from dicomnode.analysis.analyser import Analyser
from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Findings
from dicomnode.analysis.radiograph import Radiograph, Spacing
from dicomnode.analysis.summary import Outcome
from dicomnode.batch.formats import Format
from dicomnode.batch.inputs import Input
from dicomnode.batch.outputs import PICTURE_SUFFIX, RESULT_SUFFIXES, png, suffixed, write_file
from dicomnode.batch.reports import Report, Task
from dicomnode.dicom.reading import Source, read_picture, read_source
from dicomnode.errors import DicomnodeError, OutOfScopeError
from dicomnode.node.logs import describe

GIVEN_SPACING = "--spacing"

Read = tuple[Source | None, Radiograph]


def examine(analyser: Analyser, spacing_mm: float | None, tasks: list[Task]) -> list[Report]:
    most = analyser.settings.max_pixels
    reads = [_guarded(task, partial(_read, task.input, most, spacing_mm)) for task in tasks]
    located = analyser.locate_ahead([read[1] for read in reads if not isinstance(read, Report)])
    return [
        read
        if isinstance(read, Report)
        else _guarded(task, partial(_report, analyser, task, *read, next(located)))
        for task, read in zip(tasks, reads, strict=True)
    ]


def _guarded[Value](task: Task, work: Callable[[], Value]) -> Value | Report:
    path = task.input.path
    try:
        return work()
    except OutOfScopeError as error:
        return Report(path, Outcome.SKIPPED, str(error))
    except DicomnodeError as error:
        return Report(path, Outcome.FAILED, str(error))
    except Exception as error:  # noqa: BLE001 (one odd file must not cost a new process)
        return Report(path, Outcome.FAILED, f"an unforeseen error: {describe(error)}")


def _report(
    analyser: Analyser,
    task: Task,
    source: Source | None,
    radiograph: Radiograph,
    located: Anatomy | None,
) -> Report:
    findings = analyser.analyse(radiograph, source.header if source else None, located=located)
    outputs: tuple[Path, ...] = ()
    if task.output_stem:
        files = list(_result_files(analyser, source, radiograph, findings))
        outputs = tuple(write_file(suffixed(task.output_stem, s), data) for s, data in files)
    if task.export_picture:
        write_file(task.export_picture, png(radiograph.pixels, drawn=False))
    height, width = radiograph.pixels.shape
    return Report(task.input.path, Outcome.ANALYSED, None, findings, width, height, outputs)


def _read(found: Input, max_pixels: int, spacing_mm: float | None) -> Read:
    source = None
    if found.readable_format() is Format.DICOM:
        source = read_source(found.path, max_pixels=max_pixels)
    radiograph = source.radiograph if source else read_picture(found.path, max_pixels=max_pixels)
    if spacing_mm and not radiograph.spacing:
        radiograph = replace(radiograph, spacing=Spacing(spacing_mm, spacing_mm, GIVEN_SPACING))
    return replace(source, radiograph=radiograph) if source else None, radiograph


def _result_files(
    analyser: Analyser, source: Source | None, radiograph: Radiograph, findings: Findings
) -> Iterator[tuple[str, bytes]]:
    # The encoders are slow to import, and a run that only prints does not need them.
    from dicomnode.dicom.drawing import draw_findings

    yield PICTURE_SUFFIX, png(draw_findings(radiograph, findings), drawn=True)
    if source:
        from dicomnode.dicom.results import analysis_key, encode_results

        key = analysis_key(source, findings.algorithm, analyser.digest(source.header))
        kinds = tuple(RESULT_SUFFIXES)
        for result in encode_results(source, findings, key=key, kinds=kinds):
            yield RESULT_SUFFIXES[result.kind], result.content
