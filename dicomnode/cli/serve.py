"""`dicomnode serve`."""

from typing import Annotated

import typer

from dicomnode.cli.options import ConfigOption
from dicomnode.node.roles import Role

RoleOption = Annotated[
    list[Role] | None,
    typer.Option("--role", help="Run only this part; can be given several times. Default: all."),
]


def serve(config: ConfigOption = None, role: RoleOption = None) -> None:
    """Run the node: receive radiographs, analyse them and send the results."""
    from dicomnode.config import load_config

    settings = load_config(config)

    from dicomnode.node.serving import serve_until_signalled
    from dicomnode.node.supervisor import Node

    serve_until_signalled(Node(settings, roles=role or tuple(Role)))
