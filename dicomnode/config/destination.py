"""[[destinations]]: where results go."""

from typing import Annotated

from pydantic import Field

from dicomnode.config.section import AETitle, Host, Port, Seconds, Section
from dicomnode.dicom.kinds import ResultKind

DEFAULT_RESULTS = (ResultKind.SR, ResultKind.SEG, ResultKind.SOURCE_COPY)


class Destination(Section):
    name: Annotated[str, Field(min_length=1, max_length=64)]
    """Deliveries are stored under it, so they follow a change of address."""
    host: Host
    port: Port
    ae_title: AETitle
    results: Annotated[tuple[ResultKind, ...], Field(min_length=1)] = DEFAULT_RESULTS
    timeout_seconds: Seconds = 30
    max_backoff_seconds: Seconds = 30
