"""/healthz and /metrics. They need no login, so they hold nothing that a sender wrote."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta

from fastapi import APIRouter
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError
from starlette.responses import JSONResponse, Response

from dicomnode import __version__
from dicomnode.console.context import Console, Node
from dicomnode.jobs.clock import now
from dicomnode.jobs.figures import live_workers, read_status, read_stretches

RECENT = timedelta(minutes=15)
QUANTILES = (0.5, 0.95)

router = APIRouter(tags=["Monitoring"])


@router.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
@router.get("/healthz", responses={503: {"description": "Images would be refused."}})
def health(node: Node) -> JSONResponse:
    """Whether images can be taken in: the node is up, and so are database and disk."""
    problems = ["the node is starting"] if node.starting.is_set() else []
    workers = None
    try:
        with node.store.database.read() as connection:
            workers = len(live_workers(connection))
    except SQLAlchemyError:
        problems.append("the database does not answer")
    try:
        if node.store.spool.free_bytes() < node.config.storage.min_free_bytes:
            problems.append("the disk is nearly full")
    except OSError:
        problems.append("the data folder is gone")
    answer = {"status": "failing" if problems else "ok", "problems": problems, "workers": workers}
    return JSONResponse(answer, 503 if problems else 200)


@router.get("/metrics", response_class=Response)
def metrics(node: Node) -> Response:
    """For Prometheus."""
    registry = CollectorRegistry()
    registry.register(_FromTables(node))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _FromTables(Collector):
    def __init__(self, node: Console) -> None:
        self._node = node

    def collect(self) -> Iterator[Metric]:
        store = self._node.store
        status = read_status(store, self._node.config.destinations)
        [recent] = read_stretches(store, now() - RECENT, 2 * RECENT, 1)
        disk = shutil.disk_usage(store.spool.root)
        yield _gauge("info", "The version.", "version", [(__version__, 1)])
        yield CounterMetricFamily("dicomnode_jobs_received", "Jobs ever made.", status.received)
        yield _gauge("jobs", "Jobs in the tables.", "state", status.jobs.items())
        yield _gauge("failed_jobs", "Jobs that stand failed.", "cause", status.failures.items())
        yield _gauge("recent_jobs", "Ended in the last 15 minutes.", "state", recent.ended.items())
        yield _gauge(
            "recent_latency_seconds",
            "From received to done, of the last 100 jobs within 15 minutes.",
            "quantile",
            [(str(q), seconds) for q in QUANTILES if (seconds := recent.latency(q)) is not None],
        )
        for name, meaning, number in (
            ("queue_oldest_wait_seconds", "Of the queued jobs.", status.oldest_wait_seconds),
            ("disk_free_bytes", "Under data_dir.", disk.free),
            ("disk_size_bytes", "Under data_dir.", disk.total),
            ("workers_alive", "Workers heard from in the last minute.", len(status.workers)),
        ):
            yield GaugeMetricFamily(f"dicomnode_{name}", meaning, number)
        targets = status.destinations
        for name, meaning, numbers in (
            (
                "up",
                "0 while tries fail.",
                [d.state != "unconfigured" and not d.failures for d in targets],
            ),
            ("paused", "1 while paused.", [d.paused for d in targets]),
            ("waiting", "Results that wait.", [d.waiting for d in targets]),
            ("oldest_wait_seconds", "Of those results.", [d.oldest_wait_seconds for d in targets]),
        ):
            samples = zip([d.name for d in targets], numbers, strict=True)
            yield _gauge(f"destination_{name}", meaning, "destination", samples)
        models = GaugeMetricFamily(
            "dicomnode_workers", "Workers by what they run.", labels=["device", "method", "weights"]
        )
        running = Counter((w.device, w.method, w.weights_digest[:12]) for w in status.workers)
        for labels, count in running.items():
            models.add_metric(labels, count)
        yield models


def _gauge(name: str, meaning: str, label: str, samples: Iterable[tuple[str, float]]) -> Metric:
    family = GaugeMetricFamily(f"dicomnode_{name}", meaning, labels=[label])
    for value, number in samples:
        family.add_metric([str(value)], number)
    return family
