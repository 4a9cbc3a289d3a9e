"""Reads the config file, and says in the user's words what is wrong with it."""

import json
import os
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from dicomnode.config.root import Config
from dicomnode.config.section import BACKSLASH_HINT, config_folder
from dicomnode.errors import ConfigError

Location = tuple[int | str, ...]


def load_config(path: Path | None) -> Config:
    """The environment wins over the file, and the file over the defaults."""
    values = _read_toml(path) if path else {}
    for key in values:
        if key.startswith("_"):  # pydantic-settings would take it as an option of its own
            raise ConfigError(f"{path} is not valid:\n  {key}: no such key; {_suggest((key,))}")
    token = config_folder.set(path.parent if path else Path())
    try:
        return Config(**_overlay(values, _from_environment()))
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(problem)}" for problem in error.errors())
        raise ConfigError(f"{path or 'The configuration'} is not valid:{problems}") from None
    except SettingsError as error:
        raise ConfigError(f"A DICOMNODE_ variable must hold JSON: {error}") from None
    finally:
        config_folder.reset(token)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise ConfigError(f"Cannot read the config file {path}: {error.strerror}") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not Unicode text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes. {BACKSLASH_HINT}"
        ) from None


def _from_environment() -> dict[str, Any]:
    values = EnvSettingsSource(Config)()
    for key in ("data_dir", "models_dir"):  # relative to the shell's folder, not the file's
        if key in values:
            values[key] = Path(values[key]).expanduser().absolute()
    return values


def _overlay(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    merged = base | top
    for key, value in top.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _overlay(base[key], value)
    return merged


def _explain(problem: ErrorDetails) -> str:
    location = problem["loc"]
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    variable = "DICOMNODE_" + "__".join(map(str, location)).upper()
    if variable in os.environ:
        key += f" (set by {variable})"
    match problem["type"]:
        case "extra_forbidden":
            return f"{key}: no such key; {_suggest(location)}"
        case "missing":
            return f"{key}: missing; add it"
        case "tuple_type" if isinstance(problem["input"], dict):
            return f"{key}: there can be several, so write [[{key}]] with double brackets"
        case "tuple_type":
            return f"{key}: should be a list, in square brackets"
        case "model_type":
            return f"{key}: should be one table of keys, such as [{key}]"
    return f"{key}: {problem['msg'].removeprefix('Value error, ')}"


def _suggest(location: Location) -> str:
    section: type[BaseModel] = Config
    for part in location[:-1]:
        if isinstance(part, str) and part in section.model_fields:
            section = next(_models_in(section.model_fields[part].annotation), section)
    unknown = str(location[-1]).lower()
    if unknown in Config.model_fields and section is not Config:
        return "move it above the first [section]"
    if close := get_close_matches(unknown, section.model_fields, n=1):
        return f"did you mean {close[0]}?"
    return f"the keys here are {', '.join(section.model_fields)}"


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
