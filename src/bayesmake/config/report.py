"""Defines the settings of the report."""

from typing import Literal

from pydantic import Field

from bayesmake.config.base import Settings

SMALL_STUDY = 12
"""Up to this many fits are all shown in full, and are each given jobs of their own."""


class Interval(Settings):
    mass: float = Field(0.95, gt=0, lt=1, description="The probability inside each interval.")
    kind: Literal["hdi", "eti"] = Field("hdi", description="Highest-density or equal-tailed.")


class ReportSettings(Settings):
    vector: Literal["pdf", "svg"] | None = Field(None, description="Also save each figure in this vector format.")
    figures: Literal["auto", "all"] = Field(
        "auto",
        description=f"With `auto`, a study of more than {SMALL_STUDY} fits draws figures only for fits that need "
        "attention.",
    )
