"""Routing rules from the config: plain patterns on header attributes, never evaluated code."""

import re
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator

if TYPE_CHECKING:
    from pydicom import Dataset

CALLING_AE = "calling_ae"
_NUMERIC_TAG = re.compile(r"\(?([0-9A-F]{4}),? ?([0-9A-F]{4})\)?", re.IGNORECASE)


class Match(RootModel[dict[str, str | tuple[str, ...]]]):
    """Conditions that must all hold; with none, everything matches.

    A key is `calling_ae`, a DICOM keyword, a tag such as `0008,103E`, or a path into a sequence
    such as `ProcedureCodeSequence.CodeValue`. Its value is a pattern, or several of which one
    must fit. `*` and `?` are the only wildcards, case is ignored, and what is absent is empty.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    root: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)

    @field_validator("root")
    @classmethod
    def _can_match(
        cls, conditions: dict[str, str | tuple[str, ...]]
    ) -> dict[str, str | tuple[str, ...]]:
        for key, patterns in conditions.items():
            if patterns == ():
                raise ValueError(f"{key} has an empty list of patterns, which nothing matches")
            if key.lower() != CALLING_AE:
                _tag_path(key)
        return conditions

    def matches(self, header: "Dataset | None", calling_ae: str | None) -> bool:
        for key, patterns in self.root.items():
            if key.lower() == CALLING_AE:
                values = [calling_ae or ""]
            else:
                values = _values(header, _tag_path(key)) if header is not None else []
            choices = (patterns,) if isinstance(patterns, str) else patterns
            if not any(_fits(value, pattern) for value in values or [""] for pattern in choices):
                return False
        return True


class Rule(BaseModel):
    """Of the rules in the config, the first that matches decides."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1)
    match: Match
    action: Literal["periapical", "bitewing", "picture", "skip"]
    """`picture` lets the picture decide, which makes an exception to the rules after it."""


def _fits(value: str, pattern: str) -> bool:
    return fnmatchcase(value.strip(" \0").casefold(), pattern.casefold().replace("[", "[[]"))


@cache
def _tag_path(key: str) -> tuple[int, ...]:
    *outer, last = (part.strip() for part in key.split("."))
    return *(_tag(name, is_sequence=True) for name in outer), _tag(last, is_sequence=False)


def _tag(name: str, *, is_sequence: bool) -> int:
    if numeric := _NUMERIC_TAG.fullmatch(name):
        return int(numeric[1] + numeric[2], 16)
    # pydicom is slow to import, and a config without keywords does not need it.
    from difflib import get_close_matches

    from pydicom.datadict import dictionary_VR, keyword_dict

    if name and name in keyword_dict:
        if (dictionary_VR(name) == "SQ") == is_sequence:
            return keyword_dict[name]
        if is_sequence:
            raise ValueError(f"{name} is no sequence, so nothing can follow it")
        raise ValueError(f"{name} is a sequence: name an attribute inside, as in {name}.CodeValue")
    close = get_close_matches(name, [CALLING_AE, *filter(None, keyword_dict)], n=1)
    fix = f"did you mean {close[0]}?" if close else "write a keyword or a tag such as 0008,103E"
    raise ValueError(f"{name!r} is no DICOM keyword: {fix}")


def _values(header: "Dataset", path: tuple[int, ...]) -> list[str]:
    """Each value of the attribute, and all of them as DICOM joins them."""
    element = header.get(path[0])
    if element is None or element.is_empty:
        return []
    if element.VR == "SQ":
        return [v for item in element.value for v in _values(item, path[1:])] if path[1:] else []
    if isinstance(element.value, bytes):  # a private attribute sent without its VR
        return [element.value.decode("latin-1")]
    values = [str(v) for v in element.value] if element.VM > 1 else [str(element.value)]
    return [*values, "\\".join(values)]
