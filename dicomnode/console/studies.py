"""A study's images and summary, from what the summary that is sent is made of."""

from dicomnode.analysis.summary import StudySummary, summarise
from dicomnode.console.context import Console
from dicomnode.jobs.errors import JobError
from dicomnode.jobs.summaries import MOST_JOBS, Member, StudyTooLargeError, read_contents


def summary_of(node: Console, study_id: int) -> tuple[tuple[Member, ...], StudySummary]:
    try:
        members = read_contents(node.store, study_id).members
    except StudyTooLargeError:
        raise JobError(
            f"Study {study_id} has over {MOST_JOBS} jobs, too many to summarise."
            " Its sender may give every image the same study UID"
        ) from None
    return members, summarise([member.image for member in members], node.config.analysis.bands)
