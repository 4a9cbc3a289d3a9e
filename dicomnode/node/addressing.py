"""Which results an image or a study gets, and where each goes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from dicomnode.config.destination import DEFAULT_RESULTS, Destination
from dicomnode.dicom.kinds import ResultKind

if TYPE_CHECKING:
    from pydicom import Dataset

OF_AN_IMAGE = tuple(kind for kind in ResultKind if kind is not ResultKind.SUMMARY)


def exclusion(destination: Destination, header: "Dataset | None", sender: str | None) -> str | None:
    """Why it may not learn of this image; None if it may."""
    match, unless = destination.match, destination.unless
    if header is None:
        return "there is no header to try its rule on" if (match and match.root) or unless else None
    if unless and unless.matches(header, sender):
        return "the image fits its `unless`"
    if match and not match.matches(header, sender):
        return "the image does not fit its `match`"
    return None


def recipients(
    destinations: Sequence[Destination], header: "Dataset | None" = None, sender: str | None = None
) -> dict[ResultKind, tuple[str, ...]]:
    """Destination names by kind. Where none admits the image, the usual kinds are made and kept."""
    admitting = [d for d in destinations if not exclusion(d, header, sender)]
    if not admitting:
        return {kind: () for kind in OF_AN_IMAGE if kind in DEFAULT_RESULTS}
    return {
        kind: names
        for kind in OF_AN_IMAGE
        if (names := tuple(d.name for d in admitting if kind in d.results))
    }


def summary_recipients(
    destinations: Sequence[Destination], images: "Iterable[tuple[Dataset | None, str]]"
) -> tuple[str, ...]:
    """Those that want summaries and admit every image, each given as its header and its sender.

    `images` is read only as far as a rule needs it, so it can be a generator that opens files.
    """
    wanting = [d for d in destinations if ResultKind.SUMMARY in d.results]
    if any(d.match or d.unless for d in wanting):
        for header, sender in images:
            wanting = [d for d in wanting if not exclusion(d, header, sender)]
    return tuple(d.name for d in wanting)
