"""What the API answers. A column that is not named here does not leave the node."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from dicomnode.analysis.summary import SummarySite
from dicomnode.analysis.terms import View
from dicomnode.jobs.states import DeliveryState, JobState


class Job(BaseModel):
    id: int
    state: JobState
    cause: str | None
    reason: str | None
    sender: str
    created_at: datetime
    finished_at: datetime | None
    view: View | None
    has_implant: bool
    route_reason: str | None
    sop_instance_uid: str | None
    study_instance_uid: str | None
    study_id: int | None
    patient_id: str | None
    patient_name: str | None
    accession_number: str | None


class Jobs(BaseModel):
    jobs: list[Job]
    more: bool = Field(description="Ask again with the last id as `before`.")


class Result(BaseModel):
    id: int
    kind: str
    sop_class_uid: str
    sop_instance_uid: str
    size_bytes: int
    created_at: datetime
    purged_at: datetime | None


class Delivery(BaseModel):
    id: int
    result_id: int
    kind: str
    destination: str
    state: DeliveryState
    attempts: int
    last_status: int | None
    last_error: str | None
    sent_at: datetime | None
    committed_at: datetime | None


class Event(BaseModel):
    id: int
    at: datetime
    kind: str
    detail: str | None
    actor: str | None
    job_id: int | None
    study_id: int | None
    delivery_id: int | None


class Outputs(BaseModel):
    results: list[Result]
    deliveries: list[Delivery]
    events: list[Event]


class JobDetails(Outputs, Job):
    predecessor_id: int | None
    successor_id: int | None
    duplicate_of: int | None
    timings: dict[str, float] | None
    findings: dict[str, Any] | None = Field(description="As `dicomnode analyse --json` prints.")


class Study(Outputs):
    id: int
    study_instance_uid: str
    patient_id: str | None
    patient_name: str | None
    job_ids: list[int] = Field(description="Of its images, as the summary numbers them.")
    sites: list[SummarySite]
    not_measurable: list[SummarySite]
    worst: SummarySite | None
    worst_implant: SummarySite | None


class Acted(BaseModel):
    id: int = Field(description="The job that is now under way.")
    state: JobState


class GivenUp(BaseModel):
    deliveries: int
