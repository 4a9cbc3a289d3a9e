"""`dicomnode jobs`."""

from pathlib import Path
from typing import Annotated

import typer

from dicomnode.analysis.terms import View
from dicomnode.cli.admin import existing_node, existing_store, local_user
from dicomnode.cli.options import ConfigOption
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.states import JobState

LATEST_BY_DEFAULT = 50

app = typer.Typer(help="List, inspect, retry and resend jobs.", no_args_is_help=True)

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


@app.command()
def resend(
    job_id: JobId,
    config: ConfigOption = None,
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="A destination; default: where they went.")
    ] = None,
) -> None:
    """Send a job's results again."""
    from dicomnode.jobs.actions import resend_job

    settings, store = existing_node(config)
    with store:
        names = resend_job(store, job_id, settings.destinations, to, actor=local_user())
    print(f"The results of job {job_id} will go to {', '.join(names)}")


@app.command()
def reanalyse(
    job_id: JobId,
    config: ConfigOption = None,
    pipeline: Annotated[
        View | None, typer.Option(help="In place of what the rules and the picture decide.")
    ] = None,
    implant_length: Annotated[
        float | None, typer.Option(metavar="MM", help="The implant's known length, as the scale.")
    ] = None,
) -> None:
    """Analyse a job's image again, in a new job."""
    from dicomnode.jobs.actions import reanalyse_job

    with existing_store(config) as store:
        new_id = reanalyse_job(store, job_id, pipeline, implant_length, actor=local_user())
    print(f"Job {new_id} is queued")


@app.command()
def upload(
    file: Annotated[Path, typer.Argument(readable=False, help="A DICOM, PNG or JPEG file.")],
    config: ConfigOption = None,
    spacing: Annotated[
        float | None, typer.Option(metavar="MM", help="The side of one pixel of a PNG or JPEG.")
    ] = None,
) -> None:
    """Give the node a file to try. Its results are kept, and sent nowhere."""
    from dicomnode.console.darkroom import Darkroom
    from dicomnode.console.uploads import upload_file
    from dicomnode.node.intake import Intake
    from dicomnode.node.logs import silence_libraries

    silence_libraries()
    settings, store = existing_node(config)
    with store, Darkroom() as darkroom:
        parts = settings, store, Intake(store, settings.storage), darkroom
        job_id = upload_file(*parts, file, spacing_mm=spacing, actor=local_user())
    print(f"The file is job {job_id}")
