"""The settings of an analysis. Every command reads them, so this module imports little."""

import hashlib
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dicomnode.analysis.terms import Pipeline


class BandLimits(BaseModel):
    """Where one band ends and the next begins."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    normal_mm: float = Field(default=2.0, ge=0)
    """A level up to this is normal, whatever the percentage."""
    medium_percent: float = Field(default=15.0, gt=0, le=100)
    high_percent: float = Field(default=33.0, gt=0, le=100)
    high_mm: float = Field(default=4.0, gt=0)
    """Where there is no apex, a level above this is high."""
    healthy_percent: float = Field(default=20.0, ge=0, le=100)
    """Where there are no millimetres, a loss up to this may be health and gets no band."""

    @model_validator(mode="after")
    def _rise(self) -> Self:
        if self.medium_percent >= self.high_percent:
            raise ValueError("medium_percent must be less than high_percent")
        if self.normal_mm >= self.high_mm:
            raise ValueError("normal_mm must be less than high_mm")
        return self


class AnalysisSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: str = "fused"
    methods: dict[Pipeline, str] = {}
    """For the pipelines in which another method is to measure; `method` still routes."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    bands: BandLimits = BandLimits()
    least_confidence: float = Field(default=0.1, ge=0, le=1)
    """A site that the method is less sure of is reported as not measurable."""
    max_pixels: int = Field(default=25_000_000, gt=0)
    """A larger image is refused before it is decoded."""

    def digest(self) -> str:
        """Changes with every setting that shapes a result, and with no other.

        The algorithm's name stands for `methods`.
        """
        shaping = self.model_dump_json(exclude={"methods", "device", "max_pixels"})
        return hashlib.sha256(shaping.encode()).hexdigest()
