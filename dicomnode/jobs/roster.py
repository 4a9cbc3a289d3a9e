"""Which workers are alive, and what they run on."""

from datetime import timedelta

from dicomnode.analysis.findings import Algorithm
from dicomnode.jobs.store import Store
from dicomnode.jobs.tables import now, workers

REPORT_SECONDS = 10
FORGOTTEN_AFTER = timedelta(seconds=6 * REPORT_SECONDS)


def report_worker(store: Store, name: str, device: str, algorithm: Algorithm) -> None:
    with store.database.write(synced=False) as connection:
        stale = workers.c.seen_at < now() - FORGOTTEN_AFTER
        connection.execute(workers.delete().where(stale | (workers.c.name == name)))
        connection.execute(
            workers.insert().values(
                name=name,
                device=device,
                method=algorithm.method,
                weights_digest=algorithm.weights_digest,
                seen_at=now(),
            )
        )


def remove_worker(store: Store, name: str) -> None:
    with store.database.write(synced=False) as connection:
        connection.execute(workers.delete().where(workers.c.name == name))
