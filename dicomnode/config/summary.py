"""[summary]: the report on a whole study."""

from dicomnode.config.section import Seconds, Section


class SummarySettings(Section):
    quiet_seconds: Seconds = 120
    """Longer than it takes to place the sensor for the next exposure."""
