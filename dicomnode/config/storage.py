"""[storage]: the database, and the limits on what is taken in."""

from pydantic import NonNegativeInt, PositiveFloat, SecretStr

from dicomnode.config.section import Section

MEGABYTE = 1_000_000


class StorageSettings(Section):
    database_url: SecretStr | None = None
    max_object_mb: PositiveFloat = 64
    min_free_mb: NonNegativeInt = 500

    @property
    def max_object_bytes(self) -> int:
        return int(self.max_object_mb * MEGABYTE)

    @property
    def min_free_bytes(self) -> int:
        return self.min_free_mb * MEGABYTE
