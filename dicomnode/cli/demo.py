"""dicomnode demo"""

import signal
from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import ConfigOption


def demo(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            readable=False,
            show_default=False,
            help="DICOM, PNG or JPEG files and folders, in place of generated radiographs.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where pictures and results are written.")
    ] = Path("dicomnode-demo"),
    spacing: Annotated[
        float | None, typer.Option(metavar="MM", help="The side of one pixel of a PNG or JPEG.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Send radiographs through a node to a stand-in PACS, all on this machine."""
    from dicomnode.analysis.summary import Outcome
    from dicomnode.batch.printing import print_reports
    from dicomnode.config import load_config
    from dicomnode.demo.tour import Tour

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the spool is removed
    tour = Tour(paths or (), load_config(config), out, spacing_mm=spacing)
    print("A sensor sends by C-STORE to a node, which sends its results to a stand-in PACS.")
    if not paths:
        print("These radiographs are generated and show no patient. For yours: demo PATH...")
    print(flush=True)
    if print_reports(tour, len(tour), as_json=False)[Outcome.FAILED]:
        raise typer.Exit(1)
