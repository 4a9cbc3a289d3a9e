"""`dicomnode destinations` and `dicomnode deliveries`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dicomnode.cli.admin import existing_node, existing_store, local_user
from dicomnode.cli.options import ConfigOption

app = typer.Typer(help="List, pause and resume destinations.", no_args_is_help=True)
deliveries = typer.Typer(help="Resend or give up on one result.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The destination's name.")]
DeliveryId = Annotated[int, typer.Argument(metavar="ID", help="As `jobs show` lists it.")]


@app.command("list")
def list_(
    config: ConfigOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line each.")] = False,
) -> None:
    """Show each destination's state, and what waits for it."""
    from dicomnode.jobs import display
    from dicomnode.jobs.figures import read_destinations

    settings, store = existing_node(config)
    with store:
        found = [asdict(status) for status in read_destinations(store, settings.destinations)]
    for line in map(display.json_line, found) if as_json else [display.destination_list(found)]:
        print(line)


@app.command()
def pause(name: Name, config: ConfigOption = None) -> None:
    """Let a destination's results wait, until it is resumed."""
    _set_paused(name, config, paused=True)


@app.command()
def resume(name: Name, config: ConfigOption = None) -> None:
    """Send to a destination again, at once."""
    _set_paused(name, config, paused=False)


@app.command("give-up")
def give_up_waiting(
    name: Name,
    config: ConfigOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Stop trying to send all that waits for a destination."""
    from dicomnode.jobs.actions import cancel_waiting

    with existing_store(config) as store:
        if not yes:
            typer.confirm(f"Stop trying to send all that waits for {name}?", abort=True)
        print(f"Deliveries given up: {cancel_waiting(store, name, actor=local_user())}")


@deliveries.command()
def resend(delivery_id: DeliveryId, config: ConfigOption = None) -> None:
    """Send one result now, whatever became of it."""
    from dicomnode.jobs.actions import retry_delivery

    with existing_store(config) as store:
        delivery = retry_delivery(store, delivery_id, actor=local_user())
    print(f"The {delivery.kind} will go to {delivery.destination}")


@deliveries.command()
def give_up(delivery_id: DeliveryId, config: ConfigOption = None) -> None:
    """Stop trying to send one result."""
    from dicomnode.jobs.actions import cancel_delivery

    with existing_store(config) as store:
        delivery = cancel_delivery(store, delivery_id, actor=local_user())
    print(f"The {delivery.kind} will not go to {delivery.destination}")


def _set_paused(name: str, config: Path | None, *, paused: bool) -> None:
    from dicomnode.jobs.actions import pause_destination

    settings, store = existing_node(config)
    with store:
        pause_destination(store, name, settings.destinations, paused=paused, actor=local_user())
    print(f"Destination {name} is {'paused' if paused else 'resumed'}")
