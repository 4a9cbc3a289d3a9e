"""`dicomnode serve`."""

from dicomnode.cli.options import ConfigOption


def serve(config: ConfigOption = None) -> None:
    """Run the node: receive radiographs, analyse them and send the results."""
    from dicomnode.config import load_config

    settings = load_config(config)

    from dicomnode.node.serving import serve_until_signalled
    from dicomnode.node.supervisor import Node

    serve_until_signalled(Node(settings))
