"""What an admin can do to a job; the command line and the console share it."""

from sqlalchemy import Connection, select

from dicomnode.jobs.errors import JobError
from dicomnode.jobs.events import record_event
from dicomnode.jobs.priority import ASKED_FOR
from dicomnode.jobs.queries import job_row
from dicomnode.jobs.settling import settle_job
from dicomnode.jobs.states import DeliveryState, JobState
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import deliveries, destinations, jobs, now, results
from dicomnode.jobs.wakeups import Topic


def retry_job(store: Store, job_id: int, *, actor: str) -> JobState:
    """Sends what is undelivered now or, if there are no results, analyses the image again."""
    with store.database.write() as connection:
        job = job_row(connection, job_id)
        if job.state in (JobState.QUEUED, JobState.ANALYSING, JobState.DONE):
            raise JobError(f"Job {job_id} is {job.state}, so there is nothing to retry")
        if job.purged_at or (job.analysed_at is None and job.file is None):
            raise JobError(f"Job {job_id} cannot be retried: its image is not kept. Send it again")
        record_event(connection, "retried", job_id=job_id, actor=actor)
        if job.analysed_at is None:
            state = _analyse_again(connection, job_id)
        else:
            state = _send_again(connection, job_id)
    store.wakeups.notify(Topic.JOBS if state is JobState.QUEUED else Topic.DELIVERIES)
    return state


def _analyse_again(connection: Connection, job_id: int) -> JobState:
    connection.execute(
        jobs.update()
        .where(jobs.c.id == job_id, jobs.c.state.in_([JobState.FAILED, JobState.SKIPPED]))
        .values(state=JobState.QUEUED, priority=ASKED_FOR, attempts=0, failures=0)
        .values(cause=None, reason=None, duplicate_of=None, finished_at=None)
    )
    return JobState.QUEUED


def _send_again(connection: Connection, job_id: int) -> JobState:
    undelivered = (
        deliveries.c.result_id.in_(select(results.c.id).where(results.c.job_id == job_id)),
        deliveries.c.state.in_([DeliveryState.PENDING, DeliveryState.REJECTED]),
    )
    # Destination, delivery, job: the order in which a sender locks them.
    connection.execute(
        destinations.update()
        .where(destinations.c.name.in_(select(deliveries.c.destination).where(*undelivered)))
        .values(next_attempt_at=None)
    )
    connection.execute(
        deliveries.update()
        .where(*undelivered, deliveries.c.lease_owner.is_(None))
        .values(state=DeliveryState.PENDING, priority=ASKED_FOR)
        .values(next_attempt_at=now(), last_error=None)
    )
    return settle_job(connection, job_id)
