"""`dicomnode check`."""

from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import ConfigOption


def check(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A DICOM file, to see how it would be routed."),
    ] = None,
    sender: Annotated[
        str | None, typer.Option(metavar="AE_TITLE", help="Who would send FILE, for the rules.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Try the config, the model and each destination. Exits with 1 on a fault."""
    from dicomnode.config import load_config

    settings = load_config(config)

    from dicomnode.node.checking import check_node
    from dicomnode.node.remarks import Grade, Remark

    print(Remark(Grade.OK, "config", f"{config} is valid" if config else "the defaults"))
    failed = False
    for remark in check_node(settings, file, sender):
        print(remark, flush=True)
        failed |= remark.grade is Grade.FAILED
    if failed:
        raise typer.Exit(1)
