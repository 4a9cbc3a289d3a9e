"""Which results an image gets, and where each goes."""

from collections.abc import Sequence

from dicomnode.config.destination import DEFAULT_RESULTS, Destination
from dicomnode.dicom.kinds import ResultKind


def recipients(destinations: Sequence[Destination]) -> dict[ResultKind, tuple[str, ...]]:
    """Destination names by kind. With no destination, the usual kinds are made and kept."""
    if not destinations:
        return dict.fromkeys(DEFAULT_RESULTS, ())
    return {
        kind: names
        for kind in ResultKind
        if kind is not ResultKind.SUMMARY  # a study's result, not an image's
        and (names := tuple(d.name for d in destinations if kind in d.results))
    }
