"""Computes what the priors imply for the data, and how far the data have moved each parameter from its prior."""

from collections.abc import Sequence

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.shapes import Frequencies, Overlay, category_shares, density, ecdf_overlay
from bayesmake.checks.shared.predictive.statistics import GREATEST, LEAST, SD, statistics
from bayesmake.checks.shared.predictive.tails import FALSE_ALARM_RATE, Statistic, statistic
from bayesmake.checks.shared.predictive.types import Numbers, Observations, Spread, Support

MOST_PARAMETERS = 40
MOST_DENSITIES = 9
# Priors that allow more than was seen are merely vague. Only those that cannot reach the data conflict with them.
_SURPRISING_SIDES = {SD: 1, LEAST: -1, GREATEST: 1}


class PriorOutcome(Result):
    name: str
    support: Support
    size: int
    datasets: int
    shape: Overlay | Frequencies
    statistics: list[Statistic]
    simulated_range: tuple[float, float]
    """This is the central 95% of all simulated values."""
    observed_range: tuple[float, float]

    @property
    def flagged(self) -> bool:
        return any(found.flagged for found in self.statistics)


class PriorAndPosterior(Result):
    at: Numbers
    prior: Numbers
    posterior: Numbers


class Update(Result):
    name: str
    prior: Spread
    posterior: Spread
    narrowing: float
    """This is the width of the posterior's 95% interval as a share of the prior's."""
    flagged: bool
    """This tells whether the posterior median lies where the prior has next to no mass."""
    densities: PriorAndPosterior | None = None


class Violation(Result):
    """Counts simulated data that the program's own declarations would refuse."""

    variable: str
    declaration: str
    datasets: int
    values: int


class PriorCheck(Result):
    draws: int
    datasets: int
    outcomes: list[PriorOutcome]
    parameters: list[Update]
    parameter_count: int
    of_groups: list[str] = []
    """These of `parameters` are effects of single groups, which the data need not narrow."""
    scaled_by: list[str] = []
    """The priors take their centre or scale from these outcomes."""
    violations: list[Violation] = []
    unsimulated: int = 0
    """Stan gave up on this many datasets."""
    unsimulated_reason: str = ""
    trouble: list[str] = []
    notes: list[str] = []


def check_prior_outcome(observed: Observations, simulated: Floats) -> PriorOutcome:
    """Sets an outcome against a dataset × term array simulated from the priors."""
    if (spans := observed.spans) is not None:
        # A value within a censored row's limits would have been recorded just as that row was.
        simulated = np.where((spans[:, 0] <= simulated) & (simulated <= spans[:, 1]), observed.values, simulated)
    with np.errstate(over="ignore", invalid="ignore"):
        found = statistics(observed, simulated, _SURPRISING_SIDES)
    for each in found:
        each.flagged = each.p_value < FALSE_ALARM_RATE / len(found)
    sample = simulated[:, :: max(simulated.size // 100_000, 1)]
    lower, upper = np.quantile(sample, [0.025, 0.975], method="nearest")
    return PriorOutcome(
        name=observed.name,
        support=observed.support,
        size=len(observed.values),
        datasets=len(simulated),
        shape=(
            ecdf_overlay(observed.values, simulated, trimmed=0.05)
            if observed.is_numeric
            else category_shares(observed, simulated)
        ),
        statistics=found,
        simulated_range=(lower, upper),
        observed_range=(observed.values.min(), observed.values.max()),
    )


def updates(names: Sequence[str], prior: Floats, posterior: Floats) -> tuple[list[Update], int]:
    """Compares draw × parameter arrays. Returns some parameters, those in conflict first, and how many vary."""
    before, after = (np.quantile(draws, [0.025, 0.5, 0.975], axis=0) for draws in (prior, posterior))
    varying = np.flatnonzero((before[2] > before[0]) & (after[2] > after[0]))
    beyond = varying[(after[1] < prior.min(axis=0))[varying] | (after[1] > prior.max(axis=0))[varying]]
    conflicts = [
        position
        for position in beyond
        if statistic("", after[1, position], prior[:, position]).p_value < FALSE_ALARM_RATE / len(varying)
    ]
    chosen = list(dict.fromkeys([*conflicts, *varying]))[:MOST_PARAMETERS]
    return [
        Update(
            name=names[position],
            prior=Spread.of(prior[:, position]),
            posterior=Spread.of(posterior[:, position]),
            narrowing=np.ptp(after[:, position]) / np.ptp(before[:, position]),
            flagged=position in conflicts,
            densities=_densities(prior[:, position], posterior[:, position]) if rank < MOST_DENSITIES else None,
        )
        for rank, position in enumerate(chosen)
    ], len(varying)


def _densities(prior: Floats, posterior: Floats) -> PriorAndPosterior:
    # Each has a grid of its own, since a posterior can be a thousand times narrower than its prior.
    quartiles = np.quantile(prior, [0.25, 0.75])
    reach = 2 * np.ptp(quartiles)
    ranges = [
        (max(prior.min(), quartiles[0] - reach), min(prior.max(), quartiles[1] + reach)),
        tuple(np.quantile(posterior, [0.0005, 0.9995])),
    ]
    curves = [density(draws, *ends) for draws, ends in zip((prior, posterior), ranges, strict=True)]
    at = np.union1d(curves[0][0], curves[1][0])
    before, after = (np.interp(at, *curve, left=np.nan, right=np.nan) for curve in curves)
    return PriorAndPosterior(at=at, prior=before, posterior=after)
