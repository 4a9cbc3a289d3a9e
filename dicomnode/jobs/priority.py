"""Who goes first: the lowest number, then the oldest.

No header says that a dentist is waiting. But an image that someone waits for is among the first
of its association, from a sender with little else waiting, while an archive being sent is not.
"""

from sqlalchemy import Connection, bindparam, func, select

from dicomnode.jobs.states import JobState
from dicomnode.jobs.tables import jobs

ASKED_FOR = 0
"""What an admin retries."""
BULK = 100
OLD_BULK = 101
RETRY = 1000

_BATCHES_WAITING = select(func.count()).select_from(
    select(jobs.c.id)
    .where(
        jobs.c.state == JobState.QUEUED,
        jobs.c.sender == bindparam("sender"),
        jobs.c.batch_position == 1,
    )
    .limit(BULK)
    .subquery()
)


def arrival_priority(
    connection: Connection, sender: str, batch_position: int, *, old_study: bool
) -> int:
    rank = batch_position
    if rank < BULK:
        rank += connection.execute(_BATCHES_WAITING, {"sender": sender}).scalar_one()
    if rank < BULK:
        return rank
    return OLD_BULK if old_study else BULK
