"""Sent results that the PACS has yet to vouch for (storage commitment, PS3.4 annex J)."""

from sqlalchemy import and_

from dicomnode.jobs.states import DeliveryState
from dicomnode.jobs.tables import deliveries

UNCOMMITTED = and_(
    deliveries.c.state == DeliveryState.SENT, deliveries.c.commitment_uid.is_not(None)
)
"""Such a delivery may have to be sent again, so its result must be kept."""
