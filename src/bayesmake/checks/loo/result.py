"""Defines what is stored of a cross-validation."""

from typing import Literal

from bayesmake.base.result import Result
from bayesmake.checks.loo.units import Fingerprint

Estimator = Literal["psis", "refit", "k-fold"]


class ParetoCounts(Result):
    threshold: float
    good: int
    high: int
    """These lie above the threshold, up to 1."""
    very_high: int
    largest: float


class Influential(Result):
    place: str
    pareto_k: float
    elpd: float
    p_loo: float
    method: Estimator


class OutcomeLoo(Result):
    outcome: str
    elpd: float
    se: float
    p_loo: float
    n: int
    unit: str
    pareto_k: ParetoCounts
    """They are counted before any repair."""
    mcse: float
    draws: int
    method: Estimator
    refits: int
    all_refitted: bool = False
    """This tells whether importance sampling is known to have no part in the elpd."""
    repaired: int
    unrepaired: int
    why_unrepaired: str
    own_parameters: list[str]
    """These have an element for each unit."""
    with_gaps: int = 0
    """This many units have a missing predictor that is estimated."""
    parameters: int
    overfits: bool
    """This tells whether p_loo is so far above the number of parameters that the model must be wrong."""
    influential: list[Influential]
    """These are the units with the highest Pareto k, highest first."""
    fingerprint: Fingerprint

    @property
    def reliable(self) -> bool:
        return not self.unrepaired


class ParetoPlot(Result):
    axis: str
    positions: list[int]
    pareto_k: list[float]


class LooResult(Result):
    outcomes: list[OutcomeLoo]
    plots: list[ParetoPlot]
    skipped: dict[str, str]
    """This says why each outcome that is absent could not be cross-validated."""
