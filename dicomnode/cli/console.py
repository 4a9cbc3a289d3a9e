"""`dicomnode console` and `dicomnode audit`."""

from typing import Annotated

import typer

from dicomnode.cli.admin import existing_node, existing_store, local_user
from dicomnode.cli.options import ConfigOption


def console(
    config: ConfigOption = None,
    secret_only: Annotated[
        bool, typer.Option("--secret", help="Print the secret alone, for a script.")
    ] = False,
    new_secret: Annotated[
        bool, typer.Option("--new-secret", help="Replace it, which signs everyone out.")
    ] = False,
) -> None:
    """Show the web console's address, and the secret that signs you in."""
    from dicomnode.console.access import Access
    from dicomnode.jobs.audit import audit

    settings, store = existing_node(config)
    access = Access(settings)
    with store:
        secret = access.prepare(new_secret=new_secret)
        if new_secret:
            audit(store, local_user(), "secret_replaced")
    if secret_only:
        print(secret)
        return
    print(f"Open    {access.announced() or 'the console once `dicomnode serve` has started it'}")
    print(f"Secret  {secret}")
    print("The API takes the same secret, as `Authorization: Bearer SECRET`.")


def audit(
    config: ConfigOption = None,
    job: Annotated[int | None, typer.Option(metavar="ID", help="Only of this job.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest.")] = 50,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line each.")] = False,
) -> None:
    """Show what people did, and which patient data they saw in the console."""
    from dicomnode.jobs import display, queries

    with existing_store(config) as store:
        events = queries.audit_trail(store, limit=limit, job_id=job)[::-1]
    for line in map(display.json_line, events) if as_json else [display.audit_list(events)]:
        print(line)
