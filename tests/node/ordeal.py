"""A sensor that never gives up and a PACS that keeps count, for what happens to a node between."""

import collections
import contextlib
import itertools
import re
import threading

from pydicom import uid
from sqlalchemy import func, select

from dicomnode.jobs.tables import deliveries, jobs, studies
from tests.node.harness import ENDED, SEG, FakePacs, association, contexts_for, image, summary_text


def series(number, size, make=image):
    shared = {"StudyInstanceUID": uid.generate_uid(None), "PatientID": f"P{number}"}
    return [make(number * size + place, **shared) for place in range(size)]


class Sensor(threading.Thread):
    """Sends study after study, each image until it is acknowledged, to the ports in turn."""

    def __init__(self, ports, studies):
        super().__init__(daemon=True)
        self._ports, self._studies = itertools.cycle(ports), studies
        self._enough, self._leave = threading.Event(), threading.Event()
        self.acknowledged = {}
        """The study of each image."""
        self.refusals = collections.Counter()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self._leave.set()
        self.join()

    def finish(self):
        """Once the study in hand is through."""
        self._enough.set()
        self.join(120)
        assert not self.is_alive()

    def run(self):
        for left in self._studies:
            while left and not self._leave.is_set():
                with contextlib.suppress(RuntimeError):  # the association ended between two images
                    self._offer(left)
                self._leave.wait(0.1 if left else 0)
            if self._enough.is_set() or self._leave.is_set():
                return

    def _offer(self, left):
        with association(next(self._ports), contexts_for(*left), patience=3) as opened:
            while left and opened.is_established:
                if (status := opened.send_c_store(left[0]).get("Status")) != 0:
                    self.refusals[status] += 1
                    return
                sent = left.pop(0)
                self.acknowledged[sent.SOPInstanceUID] = sent.StudyInstanceUID


class CountingPacs(FakePacs):
    """Like a real one, it takes a second copy under the same UID as the same object."""

    def __init__(self):
        super().__init__(self._count)
        self.stored = collections.deque(maxlen=0)
        self.copies = collections.Counter()
        self.results = collections.defaultdict(set)
        self.summaries = collections.defaultdict(dict)

    def _count(self, event):
        result = event.dataset
        self.copies[result.SOPInstanceUID] += 1
        if result.SOPClassUID == SEG:
            source = result.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0]
            self.results[source.ReferencedSOPInstanceUID, "seg"].add(result.SOPInstanceUID)
        elif sources := referenced(result, "CurrentRequestedProcedureEvidenceSequence"):
            self.results[sources[0], "sr"].add(result.SOPInstanceUID)
        else:
            received = int(re.search(r"(\d+) received", summary_text(result))[1])
            replaced = referenced(result, "PredecessorDocumentsSequence")
            self.summaries[result.StudyInstanceUID][result.SOPInstanceUID] = received, replaced
        return 0


def referenced(report, keyword):
    return [
        study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for study in report.get(keyword, [])
    ]


def work_left(store):
    """Counted in the order in which work moves, so that none slips between two counts."""
    waiting = (
        (jobs, jobs.c.state.in_(["queued", "analysing"])),
        (studies, studies.c.summary_wanted),
        (deliveries, deliveries.c.state == "pending"),
    )
    with store.database.read() as connection:
        return sum(
            connection.scalar(select(func.count()).select_from(t).where(c)) for t, c in waiting
        )


def faults(store, acknowledged, pacs):
    """Each image needs one SR and one SEG or a failure with a reason; each study one summary
    that no other replaces, and which counts all of its images."""
    with store.database.read() as connection:
        rows = connection.execute(select(*jobs.c["sop_instance_uid", "state", "reason"])).all()
    found = [f"{uid} is still {state}" for uid, state, _ in rows if state not in ENDED]
    failed = {uid for uid, state, reason in rows if state == "failed" and reason}
    for source, kind in itertools.product(acknowledged, ("sr", "seg")):
        count = len(pacs.results.get((source, kind), ()))
        if count > 1 or (count == 0 and source not in failed):
            found.append(f"{source} has {count} of {kind}")
    for study, size in collections.Counter(acknowledged.values()).items():
        made = pacs.summaries.get(study, {})
        replaced = {earlier for _, named in made.values() for earlier in named}
        standing = [received for uid, (received, _) in made.items() if uid not in replaced]
        if standing != [size]:
            found.append(f"study {study} of {size} images has summaries of {standing}")
    return found
