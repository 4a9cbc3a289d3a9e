"""dicomnode analyse"""

from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.options import ConfigOption

SpacingOption = Annotated[
    float | None,
    typer.Option(metavar="MM", help="The side of one pixel, for images that state none."),
]


def analyse(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", readable=False, help="DICOM, PNG or JPEG files, and folders of them."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line per input.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a picture, and for DICOM an SR and a SEG, here."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The method, in place of the config's.")
    ] = None,
    spacing: SpacingOption = None,
    coco: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Export the findings as COCO labels, to be corrected."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Measure radiographs in files and folders, with no server. Exits with 1 if any failed."""
    from dicomnode.analysis.summary import Outcome
    from dicomnode.batch.printing import print_reports
    from dicomnode.batch.running import Batch
    from dicomnode.config import load_config

    batch = Batch(paths, load_config(config), method=method, out=out, coco=coco, spacing_mm=spacing)
    if print_reports(batch, len(batch), as_json=as_json)[Outcome.FAILED]:
        raise typer.Exit(1)
