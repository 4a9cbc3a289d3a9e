"""Digests and UIDs that derive from content, so that repeated work makes no duplicates."""

import hashlib
import uuid

from pydicom.uid import UID


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()


def derive_uid(*parts: object) -> UID:
    """A UID under the UUID root (PS3.5 B.2)."""
    return UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, digest('dicomnode', *parts)).int}")
