"""What all sections share: strictness, and the kinds of value that recur."""

import re
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

config_folder: ContextVar[Path] = ContextVar("config_folder", default=Path())
"""Where relative paths start from, while a file is being read."""

BACKSLASH_HINT = "A path with backslashes needs single quotes: data_dir = 'C:\\dicomnode'"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False
    )


def _check_ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):  # PS3.5 6.2
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _check_path(path: object) -> object:
    if isinstance(path, str) and not (path.strip() and path.isprintable()):
        # In double quotes, the \t of "C:\temp" is a tab.
        raise ValueError(f"it is empty or holds a control character. {BACKSLASH_HINT}")
    return path


def _check_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _resolve(path: Path) -> Path:
    return (config_folder.get() / path.expanduser()).absolute()


AETitle = Annotated[str, AfterValidator(_check_ae_title)]
Host = Annotated[str, Field(min_length=1)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_check_number)]
ListeningPort = Annotated[int, Field(ge=0, le=65535), BeforeValidator(_check_number)]
"""0 takes any free port."""
Seconds = Annotated[float, Field(gt=0, le=86_400)]
ConfigPath = Annotated[Path, BeforeValidator(_check_path), AfterValidator(_resolve)]
