"""The settings: one TOML file, with overrides from the environment."""

from dicomnode.config.loading import load_config
from dicomnode.config.root import Config

__all__ = ["Config", "load_config"]
