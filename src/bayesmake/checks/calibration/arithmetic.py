"""Tests that true values drawn from the prior rank uniformly among their posterior draws."""

from typing import Literal

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.base.result import Result
from bayesmake.checks.shared import uniformity

RANKED_AMONG = 99
"""With the truth, these draws give 100 ranks, which the ECDF's grid divides evenly."""
FALSE_ALARM_RATE = 0.01
LOG_LIK = "log-likelihood"
FEWEST_SIMULATIONS = 5
MOST_TROUBLED_SHARE = 0.1

Shape = Literal["", "too high", "too low", "too narrow", "too wide"]


class Simulation(Result):
    number: int
    ranks: list[int] = []
    """Each quantity has a rank, or -1 if it does not vary. The list is empty if there was no fit."""
    datasets: int
    """This many were simulated, up to the first that kept within the declared bounds."""
    violations: list[str] = []
    """These are the bounds that the earlier datasets broke."""
    error: str = ""
    converged: bool = True
    prior_converged: bool = True


class Batch(Result):
    quantities: list[str]
    unexamined: int
    simulations: list[Simulation]


class Quantity(Result):
    name: str
    p_value: float
    calibrated: bool
    shape: Shape
    """This says what is most wrong with the posteriors, if the ranks are not uniform."""
    mean_rank: float
    """It is on a scale from 0 to 1."""
    coverage: float
    """This share of the central 90% intervals holds the truth."""
    excess: list[float]
    """This is the ranks' ECDF less the uniform one, on the grid."""


class Calibration(Result):
    verdict: Literal["pass", "warn", "fail"]
    simulations: int
    fitted: int
    datasets: int
    out_of_bounds: int
    violations: list[str]
    errors: int
    first_error: str
    unconverged: int
    prior_converged: bool
    quantities: list[Quantity]
    unexamined: int
    grid: list[float]
    lower: list[float]
    upper: list[float]

    @property
    def troubled(self) -> bool:
        return self.simulations - self.fitted + self.unconverged > MOST_TROUBLED_SHARE * self.simulations


def ranks_of(truth: Floats, draws: Floats, random: np.random.Generator) -> list[int]:
    """Returns each true value's rank among its column of draws, with ties broken at random."""
    below, tied = (draws < truth).sum(axis=0), (draws == truth).sum(axis=0)
    ranks = below + random.integers(tied + 1)
    return np.where(np.isnan(truth) | np.isnan(draws).any(axis=0) | (tied == len(draws)), -1, ranks).tolist()


def calibrate(batches: list[Batch]) -> Calibration:
    simulations = sorted((each for batch in batches for each in batch.simulations), key=lambda each: each.number)
    fitted = [each for each in simulations if each.ranks]
    violations = [violation for each in simulations for violation in each.violations]
    errors = [each.error for each in simulations if each.error]
    datasets = sum(each.datasets for each in simulations)
    if len(fitted) < FEWEST_SIMULATIONS:
        causes = [
            f"{len(violations)} of {datasets} simulated datasets broke a declared bound ({v})" for v in violations
        ]
        causes = [*causes[:1], *(f"Stan gave up on {len(errors)} ({error})" for error in errors[:1])]
        raise NotApplicable(
            f"Only {len(fitted)} of {len(simulations)} simulations could be fitted: {', and '.join(causes)}. "
            "Narrower priors would give more realistic data."
        )

    ranks = np.array([each.ranks for each in fitted])
    varying = np.flatnonzero((ranks >= 0).any(axis=0))
    # A quantity that did not vary in one fit ties with all its draws there.
    ranks = np.where(ranks < 0, np.random.default_rng(0).integers(RANKED_AMONG + 1, size=ranks.shape), ranks)
    lower, upper = uniformity.band(len(fitted), FALSE_ALARM_RATE / max(len(varying), 1))
    names = batches[0].quantities
    result = Calibration(
        verdict="pass",
        simulations=len(simulations),
        fitted=len(fitted),
        datasets=datasets,
        out_of_bounds=len(violations),
        violations=list(dict.fromkeys(violations))[:3],
        errors=len(errors),
        first_error=next(iter(errors), ""),
        unconverged=sum(not each.converged for each in fitted),
        prior_converged=all(each.prior_converged for each in simulations),
        quantities=[_quantity(names[column], ranks[:, column], lower, upper) for column in varying],
        unexamined=batches[0].unexamined,
        grid=uniformity.GRID.tolist(),
        lower=_excess(lower, len(fitted)),
        upper=_excess(upper, len(fitted)),
    )
    if not all(quantity.calibrated for quantity in result.quantities):
        result.verdict = "fail"
    elif result.troubled or not result.prior_converged:
        result.verdict = "warn"
    return result


def _quantity(name: str, ranks: uniformity.Counts, lower: uniformity.Counts, upper: uniformity.Counts) -> Quantity:
    uniform = (ranks + 0.5) / (RANKED_AMONG + 1)
    counts = uniformity.ecdf_counts(uniform)
    calibrated = bool(((lower <= counts) & (counts <= upper)).all())
    return Quantity(
        name=name,
        p_value=uniformity.p_value(uniform),
        calibrated=calibrated,
        shape="" if calibrated else _shape(uniform),
        mean_rank=uniform.mean(),
        coverage=np.mean(np.abs(uniform - 0.5) < 0.45),
        excess=_excess(counts, len(ranks)),
    )


def _shape(uniform: Floats) -> Shape:
    """Names the larger of the ranks' linear and quadratic departures from uniform, each scaled to unit variance."""
    centred = 2 * uniform - 1
    tilt, bowl = np.sqrt(3) * centred.mean(), np.sqrt(5) * (1.5 * centred**2 - 0.5).mean()
    if abs(tilt) > abs(bowl) or abs(centred.mean()) > 0.7:
        return "too low" if tilt > 0 else "too high"
    return "too narrow" if bowl > 0 else "too wide"


def _excess(counts: uniformity.Counts, size: int) -> list[float]:
    return np.round(counts / size - uniformity.GRID, 5).tolist()
