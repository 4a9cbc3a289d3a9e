"""What every method offers."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph


class Method(Protocol):
    algorithm: Algorithm
    device_name: str
    """Where it runs, for people: "cpu (bfloat16)"."""

    def locate(self, radiograph: Radiograph) -> Anatomy: ...


@runtime_checkable
class Batching(Protocol):
    """A method that can take several radiographs in one pass, as a GPU needs."""

    batch_size: int

    def locate_all(self, radiographs: Sequence[Radiograph]) -> list[Anatomy]: ...
