"""Says what the node would do with a file, by the steps that it would take."""

from collections.abc import Iterator
from pathlib import Path

from dicomnode.analysis.analyser import Analyser
from dicomnode.config import Config
from dicomnode.dicom.kinds import ResultKind
from dicomnode.dicom.reading import read_source, tolerating_values
from dicomnode.errors import DicomnodeError, OutOfScopeError
from dicomnode.methods.method import Method
from dicomnode.node.addressing import exclusion
from dicomnode.node.logs import describe
from dicomnode.node.remarks import Grade, Remark


def explain_route(
    config: Config, method: Method, file: Path, sender: str | None
) -> Iterator[Remark]:
    subject = file.name
    try:
        size = file.stat().st_size
        source = read_source(file, max_pixels=config.analysis.max_pixels)
        if size > config.storage.max_object_bytes:
            yield Remark(Grade.FAILED, subject, "would be refused: over storage.max_object_mb")
            return
        with tolerating_values():
            analyser = Analyser(method, config.analysis, config.rules)
            findings = analyser.analyse(source.radiograph, source.header, sender)
            excluded = [exclusion(each, source.header, sender) for each in config.destinations]
    except OutOfScopeError as error:
        yield Remark(Grade.OK, subject, f"would be skipped: {error}")
        return
    except OSError as error:
        yield Remark(Grade.FAILED, subject, f"cannot be read: {describe(error)}")
        return
    except DicomnodeError as error:
        yield Remark(Grade.FAILED, subject, f"would fail: {error}")
        return
    yield Remark(Grade.OK, subject, f"would be analysed as {findings.routing_reason}")
    yield Remark(Grade.OK, subject, f"pipelines: {', '.join(findings.pipelines)}")
    for destination, why in zip(config.destinations, excluded, strict=True):
        kinds = [k for k in destination.results if k != ResultKind.SOURCE_COPY or source.needs_copy]
        gets = f"nothing, as {why}" if why else ", ".join(kinds) or "nothing"
        yield Remark(Grade.OK, subject, f'"{destination.name}" would get {gets}')
