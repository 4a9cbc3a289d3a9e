"""Puts jobs into a store without a node."""

import itertools

from dicomnode.analysis.findings import Algorithm, Finding, Findings, Site
from dicomnode.analysis.terms import Kind, Pipeline, Side, View
from dicomnode.dicom.kinds import Result, ResultKind
from dicomnode.jobs.analysed import Addressed, Analysed, Identified
from dicomnode.jobs.arrivals import Identity, Origin, add_arrival
from dicomnode.jobs.completion import complete_job
from dicomnode.jobs.outbox import register_destination
from dicomnode.jobs.queue import claim_job
from dicomnode.jobs.wakeups import Topic

_numbers = itertools.count(1)

FINDINGS = Findings(
    View.PERIAPICAL,
    (Pipeline.PERIAPICAL,),
    "periapical by the picture",
    Algorithm("scripted", "0" * 64, "AI, unreviewed, research use"),
    objects=(
        Finding(Kind.TOOTH, "tooth 36", "36", (0, 0, 9, 9), sites=(Site(Side.LEFT, level_mm=3.2),)),
    ),
)


def record_arrival(store, origin, identity, **options):
    with store.database.write() as connection:
        job_id = add_arrival(connection, origin, identity, **options)
    store.wakeups.notify(Topic.JOBS)
    return job_id


def arrive(store, uid=None, *, sender="SENSOR", position=1, file="spool/a.dcm", **options):
    identity = Identity(
        uid or f"1.2.{next(_numbers)}", study_instance_uid="1.9", patient_name="Secret^Name"
    )
    origin = Origin(sender, batch_position=position)
    return record_arrival(store, origin, identity, size_bytes=1, file=file, **options)


def complete(store, claim, *destinations, made=None, key=None):
    made = made or [
        Result(kind, "1.3", f"1.4.{next(_numbers)}", "1.2.840.10008.1.2.1", b"content")
        for kind in (ResultKind.SR, ResultKind.SEG)
    ]
    image = Identified(key or f"key {next(_numbers)}", "1.2", "1.9", "", {})
    analysed = Analysed(FINDINGS, tuple(Addressed(result, destinations) for result in made), {})
    return complete_job(store, claim, image, analysed, None)


def analysed_job(store, *destinations, made=None):
    """A job whose results wait for the destinations."""
    for name in destinations:
        register_destination(store, name)
    job_id = arrive(store)
    complete(store, claim_job(store, "worker"), *destinations, made=made)
    return job_id
