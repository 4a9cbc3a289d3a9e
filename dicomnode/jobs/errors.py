"""What the job store says to the user."""

from dicomnode.errors import DicomnodeError


class StoreError(DicomnodeError):
    """The data folder or the database cannot be used."""


class JobError(DicomnodeError):
    """There is no such job, or the action does not fit its state."""
