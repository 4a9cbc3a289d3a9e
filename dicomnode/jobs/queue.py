"""Hands each queued job to one worker at a time.

A claim is a lease that its holder renews. Every later write checks that it is still held, so a
holder that was taken for dead changes nothing when it comes back.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, exists, select

from dicomnode.analysis.terms import View
from dicomnode.jobs.events import record_event
from dicomnode.jobs.states import Cause, Channel, JobState, Verdict
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import instances, jobs, now
from dicomnode.jobs.wakeups import Topic

LEASE = timedelta(seconds=5)
"""Short, as it is how long work lies after a node is killed."""
MOST_INTERRUPTIONS = 10
"""A lapsed lease is rarely the image's fault, but one that takes the node down must end too."""


class LeaseLostError(Exception):
    """The job has gone to another worker."""


@dataclass(frozen=True)
class Claim:
    job_id: int
    lease_owner: str
    instance_id: int
    sender: str
    file: str | None
    priority: int
    failures: int
    requested_view: View | None
    implant_length_mm: float | None
    channel: Channel


_candidate, _earlier = jobs.alias("candidate"), jobs.alias("earlier")
NEXT_JOB = (
    select(_candidate.c.id)
    .where(
        _candidate.c.state == JobState.QUEUED,
        # Versions of one image go in order, so that each finds its predecessor's results.
        *(
            ~exists().where(
                _earlier.c.sop_instance_uid == _candidate.c.sop_instance_uid,
                _earlier.c.state == state,
                _earlier.c.id < _candidate.c.id,
            )
            for state in (JobState.QUEUED, JobState.ANALYSING)
        ),
    )
    .order_by(_candidate.c.priority, _candidate.c.id)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_CLAIM = (
    jobs.update()
    .where(jobs.c.id == NEXT_JOB.scalar_subquery())
    .values(state=JobState.ANALYSING, attempts=jobs.c.attempts + 1)
    .returning(
        jobs.c.id,
        jobs.c.instance_id,
        jobs.c.sender,
        jobs.c.priority,
        jobs.c.failures,
        jobs.c.requested_view,
        jobs.c.implant_length_mm,
    )
)
_INSTANCE = select(instances.c.file, instances.c.channel).where(
    instances.c.id == bindparam("instance")
)
_UPDATE_HELD = jobs.update().where(
    jobs.c.id == bindparam("job"), jobs.c.lease_owner == bindparam("holder")
)
_LAPSED = (
    select(jobs.c.id, jobs.c.lease_owner, jobs.c.attempts)
    .where(jobs.c.state == JobState.ANALYSING, jobs.c.lease_expires_at < bindparam("moment"))
    .with_for_update(skip_locked=True)
)
_NO_LEASE = {"lease_owner": None, "lease_expires_at": None}


def claim_job(store: Store, worker: str) -> Claim | None:
    moment, owner = now(), f"{worker} {secrets.token_hex(4)}"
    lease = {"lease_owner": owner, "lease_expires_at": moment + LEASE, "started_at": moment}
    with store.database.write(synced=False) as connection:
        job = connection.execute(_CLAIM, lease).first()
        if job is None:
            return None
        record_event(connection, JobState.ANALYSING, f"by {worker}", job_id=job.id)
        instance = connection.execute(_INSTANCE, {"instance": job.instance_id}).one()
        return Claim(
            job_id=job.id,
            lease_owner=owner,
            instance_id=job.instance_id,
            sender=job.sender,
            file=instance.file,
            channel=Channel(instance.channel),
            priority=job.priority,
            failures=job.failures,
            requested_view=View(job.requested_view) if job.requested_view else None,
            implant_length_mm=job.implant_length_mm,
        )


def renew_lease(store: Store, claim: Claim) -> None:
    with suppress(LeaseLostError), store.database.write(synced=False) as connection:
        _update_held(connection, claim.job_id, claim.lease_owner, lease_expires_at=now() + LEASE)


def give_up_lease(connection: Connection, claim: Claim, state: JobState, **columns: Any) -> None:
    _update_held(connection, claim.job_id, claim.lease_owner, state=state, **_NO_LEASE, **columns)


def end_job(store: Store, claim: Claim, verdict: Verdict, **columns: Any) -> None:
    """Skips or fails it, as the verdict's cause says."""
    with store.database.write(synced=False) as connection:
        _end(connection, claim.job_id, claim.lease_owner, verdict, **columns)
    store.wakeups.notify(Topic.JOBS)  # a later version of the image may have waited for this one


def requeue_job(store: Store, claim: Claim, why: str, **columns: Any) -> None:
    with store.database.write(synced=False) as connection:
        _requeue(connection, claim.job_id, claim.lease_owner, why, **columns)
    store.wakeups.notify(Topic.JOBS)


def count_failure(store: Store, claim: Claim, verdict: Verdict, max_attempts: int) -> JobState:
    """For what may go better next time: requeues the job, or fails it after the last try."""
    failures = claim.failures + 1
    if failures < max_attempts:
        requeue_job(store, claim, verdict.reason, failures=failures, priority=claim.priority + 1)
        return JobState.QUEUED
    reason = f"{verdict.reason} (try {failures} of {max_attempts})"
    end_job(store, claim, Verdict(verdict.cause, reason), failures=failures)
    return JobState.FAILED


def recover_lapsed(store: Store) -> list[int]:
    """Takes back the jobs of holders that stopped renewing."""
    with store.database.write(synced=False) as connection:
        lapsed = connection.execute(_LAPSED, {"moment": now()}).all()
        for job_id, holder, attempts in lapsed:
            if attempts < MOST_INTERRUPTIONS:
                _requeue(connection, job_id, holder, "the node stopped during the analysis")
            else:
                reason = f"the node stopped during each of {attempts} analyses of this image"
                _end(connection, job_id, holder, Verdict(Cause.CRASHED, reason))
    if lapsed:
        store.wakeups.notify(Topic.JOBS)
    return [job.id for job in lapsed]


def _requeue(connection: Connection, job_id: int, holder: str, why: str, **columns: Any) -> None:
    _update_held(connection, job_id, holder, state=JobState.QUEUED, **_NO_LEASE, **columns)
    record_event(connection, "requeued", why, job_id=job_id)


def _end(
    connection: Connection, job_id: int, holder: str, verdict: Verdict, **columns: Any
) -> None:
    state = verdict.cause.job_state
    columns |= {"cause": verdict.cause, "reason": verdict.reason, "finished_at": now()}
    _update_held(connection, job_id, holder, state=state, **_NO_LEASE, **columns)
    record_event(connection, state, verdict.reason, job_id=job_id)


def _update_held(connection: Connection, job_id: int, holder: str, **columns: Any) -> None:
    if not connection.execute(_UPDATE_HELD, {"job": job_id, "holder": holder, **columns}).rowcount:
        raise LeaseLostError
