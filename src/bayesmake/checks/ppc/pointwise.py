"""Sets each observation against its own predictive distribution, for PIT values, coverage and the most surprising."""

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared import uniformity
from bayesmake.checks.shared.predictive.shapes import Histogram, density, histogram
from bayesmake.checks.shared.predictive.tails import Statistic, statistic
from bayesmake.checks.shared.predictive.types import Numbers, Observations
from bayesmake.checks.shared.psis import column_blocks, smoothed

LARGEST_RESIDUAL, SKEW = "largest residual (in sd)", "skew of residuals"
COVERAGE_MASSES = (0.5, 0.8, 0.95)
_HIGH_PARETO_K = 0.7
_MOST_UNRELIABLE = 0.05
_LEAST_SPREAD_TO_SMOOTH = 0.25


class Pit(Result):
    left_out: bool
    """This tells whether each observation was predicted without itself. Only then is uniformity expected and tested."""
    at: Numbers
    excess: Numbers
    """This is the ECDF of the PIT values less that of uniform ones."""
    lower: Numbers = []
    upper: Numbers = []
    coverage: Numbers
    """These shares of the observations lie in their central predictive intervals, for each of `COVERAGE_MASSES`."""
    p_value: float | None
    flagged: bool = False


class Single(Result):
    """Holds the predictive distribution of one observation."""

    place: str
    observed: float
    lower: float
    upper: float
    """`lower` and `upper` enclose its central 95%."""
    bars: Histogram | None = None
    at: Numbers = []
    density: Numbers = []
    labels: list[str] | None = None


def pit_values(values: Floats, replicates: Floats, log_lik: Floats | None, seed: int) -> tuple[Floats, bool]:
    """Returns each observation's rank among its replicates, from 0 to 1, and whether leave-one-out weights served."""
    jitter = np.random.default_rng(seed).random(len(values))
    pit, unreliable = np.empty(len(values)), 0
    for block in column_blocks(*replicates.shape):
        drawn = replicates[:, block]
        weights = np.full(drawn.shape, 1 / len(drawn))
        if log_lik is not None:
            weights, pareto_k = _leave_one_out(log_lik[:, block])
            unreliable += int(np.count_nonzero(pareto_k > _HIGH_PARETO_K))
        below, tied = ((weights * side).sum(axis=0) for side in (drawn < values[block], drawn == values[block]))
        # Counting the observation as one more draw, and breaking ties at random, makes discrete ranks uniform.
        own = (weights**2).sum(axis=0)
        pit[block] = (below + jitter[block] * (tied + own)) / (1 + own)
    if unreliable > max(_MOST_UNRELIABLE * len(values), 1):
        return pit_values(values, replicates, None, seed)
    return pit, log_lik is not None


def _leave_one_out(log_lik: Floats) -> tuple[Floats, Floats]:
    """Returns weights and Pareto k. Nearly even weights, which are most in a large dataset, are not smoothed."""
    with np.errstate(invalid="ignore"):
        uneven = ~(log_lik.std(axis=0) < _LEAST_SPREAD_TO_SMOOTH)
        weights, pareto_k = np.exp(log_lik.min(axis=0) - log_lik), np.zeros(log_lik.shape[1])
    if uneven.any():
        log_weights, pareto_k[uneven] = smoothed(log_lik[:, uneven])
        weights[:, uneven] = np.exp(log_weights)
    return weights / weights.sum(axis=0), pareto_k


def pit_check(pit: Floats, left_out: bool, level: float) -> Pit:
    """Tests the PIT values for uniformity, with the band that their ECDF leaves when p falls below `level`."""

    def excess(counts: np.ndarray) -> Floats:
        return np.pad(counts / len(pit) - uniformity.GRID, 1)

    lower, upper = uniformity.band(len(pit), level)
    return Pit(
        left_out=left_out,
        at=[0, *uniformity.GRID, 1],
        excess=excess(uniformity.ecdf_counts(pit)),
        lower=excess(lower),
        upper=excess(upper),
        coverage=[np.mean(np.abs(pit - 0.5) <= mass / 2) for mass in COVERAGE_MASSES],
        p_value=uniformity.p_value(pit) if left_out else None,
    )


def residual_statistics(values: Floats, replicates: Floats) -> tuple[int, list[Statistic]]:
    """Returns the term that lies furthest from its prediction, and statistics of the standardised residuals."""
    distances = np.empty(len(values))
    furthest, mean, square, cube = np.zeros((4, 1 + len(replicates)))
    for block in column_blocks(*replicates.shape):
        # The data are standardised with the replicates, so that a right model makes them all exchangeable.
        residuals = np.vstack([values[block], replicates[:, block]])
        residuals -= residuals.mean(axis=0)
        spread = residuals.std(axis=0)
        residuals /= np.where(spread > 0, spread, 1)
        mean += residuals.sum(axis=1) / len(values)
        square += np.einsum("ij,ij->i", residuals, residuals) / len(values)
        cube += np.einsum("ij,ij,ij->i", residuals, residuals, residuals) / len(values)
        np.abs(residuals, out=residuals)
        distances[block], furthest = residuals[0], np.maximum(furthest, residuals.max(axis=1))
    skew = (cube - 3 * mean * square + 2 * mean**3) / np.maximum(square - mean**2, 1e-6) ** 1.5
    return int(distances.argmax()), [
        statistic(LARGEST_RESIDUAL, furthest[0], furthest[1:], side=1),
        statistic(SKEW, skew[0], skew[1:]),
    ]


def least_probable(values: Floats, replicates: Floats) -> int:
    matches = [(replicates[:, block] == values[block]).sum(axis=0) for block in column_blocks(*replicates.shape)]
    return int(np.concatenate(matches).argmin())


def single(observed: Observations, replicates: Floats, term: int) -> Single:
    drawn, value = np.asarray(replicates[:, term]), float(observed.values[term])
    lower, upper = np.quantile(drawn, [0.025, 0.975], method="nearest")
    result = Single(place=observed.places([term])[0], observed=value, lower=lower, upper=upper)
    if observed.support == "continuous":
        result.at, result.density = (
            each.tolist() for each in density(drawn, *np.quantile(drawn, [0.002, 0.998]), may_have_gaps=True)
        )
    elif observed.support == "count":
        result.bars = histogram(drawn, step=1)
    else:
        result.labels = observed.categories(replicates)
        edges = observed.first_code - 0.5 + np.arange(len(result.labels) + 1)
        result.bars = Histogram(edges=edges, shares=np.histogram(drawn, edges)[0] / len(drawn))
    return result
