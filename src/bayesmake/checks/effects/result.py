"""Defines what is stored of a fit's effects."""

from typing import Literal

from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.types import Support
from bayesmake.config.questions import GroupEffects


class EffectValue(Result):
    label: str
    """A hypothesis knows it by this name."""
    start: str
    end: str
    by: str
    category: str
    scale: Literal["difference", "ratio", "mean"]
    mean: float
    sd: float
    lower: float
    upper: float
    p_positive: float
    """For a ratio, this is the probability of being above 1."""
    mcse: float
    """It includes the error of averaging over a sample of the rows."""
    is_between_levels: bool = False
    """If true, it compares the effect at two levels of `by`."""


class Effect(Result):
    name: str
    outcome: str
    support: Support
    event: str
    """A binary outcome's expected value is the probability of this level."""
    counts_successes: bool
    predictor: str
    companions: list[str]
    by: str | None
    at: dict[str, str]
    groups: GroupEffects | None
    """It is None if the model has no group effects."""
    rows: int
    rows_averaged: int
    is_weighted: bool = False
    is_monotonic: bool = False
    values: list[EffectValue]


class Effects(Result):
    effects: list[Effect] = []
    draws: int = 0
    were_asked_for: bool = False
    refusals: list[str] = []
