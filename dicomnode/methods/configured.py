"""The method that a config chooses. Importing this loads no heavy library."""

from collections.abc import Callable

from dicomnode.config import Config
from dicomnode.methods.method import Method

MethodLoader = Callable[[Config], Method]
"""Called in the worker process, so it must be importable by name."""


def load_configured_method(config: Config) -> Method:
    from dicomnode.methods.loading import load_method

    return load_method(
        config.analysis.method,
        per_pipeline=config.analysis.methods,
        models_dir=config.models_dir,
        device=config.analysis.device,
        threads=config.workers.threads_each,
    )
