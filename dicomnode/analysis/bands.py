"""The band of a tooth's site."""

from dicomnode.analysis.settings import BandLimits
from dicomnode.analysis.terms import Band

ADULT_YEARS = 18


def band_of(level_mm: float | None, loss_percent: float | None, limits: BandLimits) -> Band | None:
    if level_mm is not None and level_mm <= limits.normal_mm:
        return Band.NORMAL
    if loss_percent is None:
        if level_mm is None:
            return None
        # 2 to 4 mm is 15 to 33% of a usual root, so a site reads alike in both views.
        return Band.HIGH if level_mm > limits.high_mm else Band.MEDIUM
    if level_mm is None and loss_percent <= limits.healthy_percent:
        return None
    if loss_percent >= limits.high_percent:
        return Band.HIGH
    return Band.MEDIUM if loss_percent >= limits.medium_percent else Band.LOW
