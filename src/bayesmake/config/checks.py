"""Defines the checks that a model may ask for, and their settings."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bayesmake.config.base import Settings, as_list


class PriorSettings(Settings):
    draws: int | None = Field(
        None, ge=20, le=100_000, description="Datasets simulated from the prior: 500, or down to 100 for large data."
    )


class PosteriorSettings(Settings):
    by: Annotated[list[str | int], BeforeValidator(as_list)] = Field(
        [], description="Columns, or dimensions by size or number, along which the outcome's mean is checked."
    )
    draws: int | None = Field(
        None, ge=20, description="Datasets simulated from the posterior: 500, or down to 100 for large data."
    )


class LooSettings(Settings):
    by: str | None = Field(None, description="The column or dimension left out as a unit; by default one observation.")
    refits: int = Field(
        10,
        ge=0,
        le=1000,
        description="The most refits for an outcome's high Pareto k: one each, or this many folds. 0 turns repair off.",
    )


class RecoverySettings(Settings):
    truth: dict[str, Any] = Field(
        {}, description="Values to simulate from, by parameter or element; the rest are drawn from the posterior."
    )


class CalibrationSettings(Settings):
    simulations: int = Field(100, ge=10, le=10_000, description="The number of datasets simulated and fitted.")


class CheckSettings(Settings):
    """The name of each field is a word that `checks:` takes."""

    prior: PriorSettings = Field(PriorSettings(), description="Settings of the prior predictive check.")
    posterior: PosteriorSettings = Field(PosteriorSettings(), description="Settings of the posterior predictive check.")
    loo: LooSettings = Field(LooSettings(), description="Settings of cross-validation.")
    sensitivity: Settings = Field(Settings(), description="Prior sensitivity has no settings.")
    recovery: RecoverySettings = Field(RecoverySettings(), description="Settings of parameter recovery.")
    calibration: CalibrationSettings = Field(CalibrationSettings(), description="Settings of calibration.")
    mle: Settings = Field(Settings(), description="Maximum likelihood has no settings.")
