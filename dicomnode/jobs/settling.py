"""A job with results is in the state that its deliveries decide."""

from sqlalchemy import Connection, bindparam, select

from dicomnode.jobs.events import record_event
from dicomnode.jobs.states import Cause, DeliveryState, JobState
from dicomnode.jobs.tables import deliveries, jobs, now, results

_LOCK_JOB = (
    select(jobs.c.state, jobs.c.reason)
    .where(jobs.c.id == bindparam("job"))
    .with_for_update(key_share=True)
)
_DELIVERIES = (
    select(results.c.kind, deliveries.c.destination, deliveries.c.state, deliveries.c.last_error)
    .join(deliveries, deliveries.c.result_id == results.c.id)
    .where(results.c.job_id == bindparam("job"))
    .order_by(deliveries.c.id)
)
_UPDATE_JOB = jobs.update().where(jobs.c.id == bindparam("job"))


def settle_job(connection: Connection, job_id: int) -> JobState:
    """Call it in the transaction that changed one of the job's deliveries."""
    # Locked first: of two senders that finish at once, the later then sees both deliveries.
    before = connection.execute(_LOCK_JOB, {"job": job_id}).one()
    rows = connection.execute(_DELIVERIES, {"job": job_id}).all()
    states = {row.state for row in rows}
    if DeliveryState.PENDING in states:
        state = JobState.DELIVERING
    else:
        state = JobState.FAILED if DeliveryState.REJECTED in states else JobState.DONE
    troubles = [
        f"{row.kind} to {row.destination} {row.state}: {row.last_error}"
        for row in rows
        if row.last_error and row.state in (DeliveryState.PENDING, DeliveryState.REJECTED)
    ]
    reason = "; ".join(troubles) or None
    if (state, reason) != (before.state, before.reason):
        columns = {
            "state": state,
            "reason": reason,
            "cause": Cause.REJECTED if state is JobState.FAILED else None,
            "finished_at": None if state is JobState.DELIVERING else now(),
        }
        connection.execute(_UPDATE_JOB, {"job": job_id, **columns})
    if state != before.state:
        record_event(connection, state, reason, job_id=job_id)
    return state
