"""Tolerant access to a header: a value that is absent or malformed reads as empty."""

import math
import struct
from collections.abc import Iterator
from typing import Any

from pydicom import Dataset, config
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.uid import UID

MALFORMED = (
    BytesLengthException,
    EOFError,
    LookupError,
    NotImplementedError,
    OSError,
    OverflowError,
    TypeError,
    ValueError,
    struct.error,
)
"""What pydicom raises on parsing a damaged element."""


def values(dataset: Dataset, keyword: str) -> list[Any]:
    try:
        value = dataset.get(keyword)
    except MALFORMED:
        return []
    if value is None:
        return []
    return list(value) if isinstance(value, MultiValue | Sequence | list) else [value]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(str(value) for value in values(dataset, keyword)).strip(" \0")


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    try:
        found = tuple(float(str(value).replace(",", ".")) for value in values(dataset, keyword))
    except ValueError:
        return ()
    return found if all(map(math.isfinite, found)) else ()


def number(dataset: Dataset, keyword: str, default: float = 0) -> float:
    return next(iter(numbers(dataset, keyword)), default)


def items(dataset: Dataset, keyword: str) -> Iterator[Dataset]:
    return (item for item in values(dataset, keyword) if isinstance(item, Dataset))


def uid_name(value: str) -> str | None:
    """The standard's name for a UID."""
    name = UID(value, config.IGNORE).name
    return None if name == value else name
