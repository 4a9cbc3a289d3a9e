"""What a query, a form or a JSON body may hold."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dicomnode.analysis.terms import Pipeline, View
from dicomnode.jobs.search import JobFilter
from dicomnode.jobs.states import JobState
from dicomnode.jobs.tables import LARGEST_ID
from dicomnode.node.logs import printable

Day = Annotated[date, Field(ge=date(1971, 1, 1), le=date(2999, 1, 1))]
Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Words = Annotated[str, Field(max_length=256, pattern=r"^[^\x00]*$")]


class Input(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, allow_inf_nan=False, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, values: Any) -> Any:
        """A form sends the fields that were left empty too, and its token."""
        if not isinstance(values, dict):
            return values
        return {k: v for k, v in values.items() if str(v).strip() and k != "form_token"}


class Filters(Input):
    q: Words | None = Field(None, description="A whole patient ID, accession number or UID.")
    state: JobState | None = None
    pipeline: Pipeline | None = None
    sender: Words | None = None
    since: Day | None = Field(None, description="The first day, in the node's time zone.")
    until: Day | None = Field(None, description="The last day.")

    def wanted(self) -> JobFilter:
        return JobFilter(self.state, self.pipeline, self.sender, self.since, self.until, self.q)

    def chosen(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(Filters.model_fields), exclude_none=True)

    def for_audit(self) -> str:
        """Without the search's words, which may be a name."""
        parts = ["a search" if key == "q" else f"{key} {v}" for key, v in self.chosen().items()]
        return printable(", ".join(parts), 400) or "no filter"


class JobsPage(Filters):
    before: Id | None = Field(None, description="Only jobs with a lower id.")
    after: Id | None = Field(None, description="The jobs that follow this id most closely.")
    limit: int = Field(50, ge=1, le=500)


class AuditPage(Input):
    job: Id | None = None
    before: Id | None = Field(None, description="Only events with a lower id.")
    limit: int = Field(100, ge=1, le=500)


class Resend(Input):
    destination: Words | None = Field(None, description="By default, where they went before.")


class Reanalysis(Input):
    pipeline: View | None = Field(None, description="By default the rules and picture decide.")
    implant_length_mm: float | None = Field(None, description="A known length, as the scale.")


class Named(Input):
    destination: Words
