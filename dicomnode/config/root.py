"""The whole configuration."""

from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from dicomnode.analysis.rules import Rule
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.config.console import ConsoleSettings
from dicomnode.config.destination import Destination
from dicomnode.config.listener import ListenerSettings
from dicomnode.config.retention import RetentionSettings
from dicomnode.config.section import ConfigPath
from dicomnode.config.storage import StorageSettings
from dicomnode.config.summary import SummarySettings
from dicomnode.config.workers import WorkerSettings


def _default_data_dir() -> Path:
    return user_data_path("dicomnode", appauthor=False)


class Config(BaseSettings):
    """Arguments win over the environment, and that over the defaults."""

    model_config = SettingsConfigDict(
        env_prefix="DICOMNODE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
    )

    data_dir: ConfigPath = Field(default_factory=_default_data_dir)
    models_dir: ConfigPath | None = None
    log_format: Literal["text", "json"] = "text"
    listener: ListenerSettings = Field(default_factory=ListenerSettings)
    destinations: tuple[Destination, ...] = ()
    analysis: AnalysisSettings = Field(default_factory=AnalysisSettings)
    rules: tuple[Rule, ...] = ()
    workers: WorkerSettings = Field(default_factory=WorkerSettings)
    storage: StorageSettings = Field(default_factory=StorageSettings)
    summary: SummarySettings = Field(default_factory=SummarySettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)

    @field_validator("destinations")
    @classmethod
    def _need_distinct_names(cls, value: tuple[Destination, ...]) -> tuple[Destination, ...]:
        names = [destination.name for destination in value]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f'two are named "{name}"; give each its own name')
        return value
