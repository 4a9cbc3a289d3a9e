"""The `dicomnode` command. Command modules import what is heavy inside their functions."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from dicomnode import __version__
from dicomnode.cli import analyse, check, console, demo, destinations, jobs, serve, training
from dicomnode.errors import DicomnodeError

app = typer.Typer(
    help="A DICOM node that measures bone loss on intraoral radiographs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # rich tracebacks can show patient data held in variables
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dicomnode {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


# One line per command, in the order that --help shows.
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(check.check)
app.command()(console.console)
app.add_typer(jobs.app, name="jobs")
app.add_typer(destinations.app, name="destinations")
app.add_typer(destinations.deliveries, name="deliveries")
app.command()(console.audit)
app.command()(analyse.analyse)
app.command()(training.train)
app.command()(training.evaluate)
app.command()(training.import_denpar)


def _skip_last_collection() -> None:
    """It is a fifth of a short command. Without it, though, torch's extensions list leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def main() -> None:
    atexit.register(_skip_last_collection)
    try:
        app(prog_name="dicomnode")
    except DicomnodeError as error:
        sys.exit(f"Error: {error}")
