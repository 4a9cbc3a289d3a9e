"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        envvar="DICOMNODE_CONFIG",
        metavar="FILE",
        help="The TOML config file.",
        show_default=False,
    ),
]
"""Use as `config: ConfigOption = None`, and pass it to `load_config`."""
