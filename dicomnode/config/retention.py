"""[retention]: how long patient data stays."""

from typing import Annotated

from pydantic import Field

from dicomnode.config.section import Section

Days = Annotated[float, Field(gt=0, le=36_500)]
"""Never 0, which some would take to mean for ever."""


class RetentionSettings(Section):
    days: Days = 30
    skipped_days: Days = 2
    history_days: Days = 365
    keep_undelivered: bool = True
    """Whether results that a destination refused, or that none was given, outlast `days`."""
