"""`dicomnode jobs`."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicomnode.cli.options import ConfigOption
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.states import JobState

if TYPE_CHECKING:
    from dicomnode.jobs.store import Store

LATEST_BY_DEFAULT = 50

app = typer.Typer(help="List, inspect and retry jobs.", no_args_is_help=True)

JobId = Annotated[int, typer.Argument(metavar="ID", help="The job's number.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON line per job.")]


@app.command("list")
def list_(
    config: ConfigOption = None,
    as_json: JsonOption = False,
    state: Annotated[JobState | None, typer.Option(help="Only jobs in this state.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            help=f"How many of the latest; 0 is all. Default: {LATEST_BY_DEFAULT}, or all as JSON.",
        ),
    ] = None,
) -> None:
    """List jobs, oldest first."""
    from dicomnode.jobs import display, queries

    try:
        store = existing_store(config)
    except JobError as error:
        typer.echo(error, err=True)
        return
    with store:
        if as_json:
            for job in queries.list_jobs(store, state, limit):
                print(display.json_line(job))
            return
        latest = LATEST_BY_DEFAULT if limit is None else limit
        jobs = list(queries.list_jobs(store, state, latest))
        print(display.job_list(jobs, queries.destination_states(store)))
        if limit is None and len(jobs) == latest:
            typer.echo(f"These are the latest {latest}; --limit 0 lists all.", err=True)


@app.command()
def show(job_id: JobId, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show a job: its route, measurements, deliveries and timeline."""
    from dicomnode.jobs import display, queries

    with existing_store(config) as store:
        job = queries.job_details(store, job_id)
        del job["patient_name"]  # terminals get copied into tickets
        print(display.json_line(job) if as_json else display.job_page(job, store.spool.root))


@app.command()
def retry(job_id: JobId, config: ConfigOption = None) -> None:
    """Send a job's undelivered results now or, if it has none, analyse it again."""
    from dicomnode.jobs.actions import retry_job

    with existing_store(config) as store:
        print(f"Job {job_id} is {retry_job(store, job_id, actor=local_user())}")


def existing_store(config: Path | None) -> "Store":
    from dicomnode.config import load_config
    from dicomnode.jobs.store import open_store, store_exists

    settings = load_config(config)
    if not store_exists(settings):
        raise JobError(f"No node has run with its data in {settings.data_dir}; is --config right?")
    return open_store(settings)


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "command line"
