"""A served node with default settings that delivers to a real Orthanc."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from sqlalchemy import Select, func, select

from benchmarks.pictures import saved, usual
from dicomnode.config import load_config
from dicomnode.jobs.states import JobState
from dicomnode.jobs.store import Store, open_store
from dicomnode.jobs.tables import deliveries, jobs, now, results
from dicomnode.node.sender import KEEP_OPEN_SECONDS
from tests.node.harness import Served, association, contexts_for, write_config
from tests.peers import LOOPBACK, Orthanc

SENSOR = "SENSOR"


class Bench:
    def __init__(self, folder: Path, node: Served, store: Store) -> None:
        self.folder, self.node, self._store = folder, node, store

    def seconds_for(self, images: int, picture: Callable[..., Dataset] = usual) -> float:
        """From asking for the association to the PACS's answer for the last result."""
        study = uid.generate_uid(None)
        datasets = [picture(number, StudyInstanceUID=study) for number in range(images)]
        files = saved(self.folder / "study", datasets)
        time.sleep(KEEP_OPEN_SECONDS + 0.5)  # an idle node has let go of the PACS
        start = now()
        with association(self.node.port, contexts_for(*datasets), SENSOR) as opened:
            if any(opened.send_c_store(file).Status for file in files):
                raise SystemExit(self.node.log())
        ours = (jobs.c.sender == SENSOR) & (jobs.c.created_at >= start)
        while unfinished := set(self.query(select(jobs.c.state).where(ours))) - {JobState.DONE}:
            if unfinished & {JobState.FAILED, JobState.SKIPPED}:
                raise SystemExit(self.node.log())
            time.sleep(0.2)
        sent = deliveries.join(results).join(jobs, jobs.c.id == results.c.job_id)
        [end] = self.query(select(func.max(deliveries.c.sent_at)).select_from(sent).where(ours))
        return float((end - start).total_seconds())

    def query(self, query: Select[Any]) -> Sequence[Any]:
        with self._store.database.read() as connection:
            return connection.scalars(query).all()


@contextmanager
def bench(method: str = "fused", **destination: object) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as name, Orthanc(folder := Path(name)) as pacs:
        destination |= {"host": LOOPBACK, "port": pacs.dicom_port, "ae_title": pacs.ae_title}
        analysis = {"method": method, "device": "cpu"}
        config = write_config(
            folder, {"name": "pacs", **destination}, workers=None, analysis=analysis
        )
        with Served(config, Served.SHIPPED) as node, open_store(load_config(config)) as store:
            yield Bench(folder, node, store)
