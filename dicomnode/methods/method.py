"""What every method offers."""

from typing import Protocol

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph


class Method(Protocol):
    algorithm: Algorithm
    device_name: str
    """Where it runs, for people: "cpu (bfloat16)"."""

    def locate(self, radiograph: Radiograph) -> Anatomy: ...
