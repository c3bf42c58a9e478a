"""Estimates each unit's log predictive density when it is left out, from the fit's own draws or with a refit's."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logsumexp, softmax

from bayesmake.base.draws import Floats
from bayesmake.checks.loo.units import Positions
from bayesmake.checks.shared.psis import column_blocks, smoothed


@dataclass
class UnitEstimates:
    elpd: Floats
    in_sample: Floats
    """This is the log predictive density given all the data."""
    pareto_k: Floats
    variance: Floats
    """This is each unit's share of the Monte Carlo variance of the total."""

    def replace(self, units: Positions, better: "UnitEstimates") -> None:
        for name, values in vars(better).items():
            getattr(self, name)[units] = values

    @property
    def mcse(self) -> float:
        return float(np.sqrt(self.variance.sum()))


def importance_sampled(log_lik: Floats, chains: int) -> UnitEstimates:
    """Computes PSIS-LOO from a draw × unit array, which is read in blocks."""
    draws, units = log_lik.shape
    elpd, in_sample, pareto_k, alone = np.empty((4, units))
    leverage = np.zeros(draws)
    for block in column_blocks(draws, units):
        terms = np.asarray(log_lik[:, block])
        log_weights, pareto_k[block] = smoothed(terms)
        elpd[block] = _log_sum_exp(terms + log_weights)
        in_sample[block] = _log_sum_exp(terms) - np.log(draws)
        excess = np.exp(log_weights) - 1 / draws
        leverage += excess.sum(axis=1)
        alone[block] = np.square(excess).sum(axis=0)
    # The units share their draws, so the total's error is not the sum of theirs.
    share = alone / (alone.sum() or 1)
    return UnitEstimates(elpd, in_sample, pareto_k, share * _variance_of_sum(leverage, chains))


def bridged(without: Floats, with_all: Floats, chains: int) -> tuple[Floats, float]:
    """Returns the log predictive density of units that a refit left out, and the Monte Carlo variance of their total.

    Both arrays are draw × unit log-likelihoods: at the refit's draws, and at the fit's. The plain mean over the
    refit's draws is far too low for an outlier, whose likelihood lies where that posterior seldom goes. Bridge
    sampling (Meng and Wong 1996) reaches there by pooling the two sets of draws, and estimates the same quantity.
    """
    log_lik = np.concatenate([without, with_all])
    joint = log_lik.sum(axis=1)
    refit_draws, fit_draws = len(without), len(with_all)

    def imbalance(level: float) -> float:
        reach = logsumexp(log_expit(joint[:refit_draws] - level))
        return float(reach - logsumexp(log_expit(level - joint[refit_draws:])))

    finite = joint[np.isfinite(joint)]
    odds = joint - brentq(imbalance, finite.min() - 50, finite.max() + 50)
    log_weights = log_expit(-odds) - logsumexp(log_expit(-odds))
    weighted = log_lik + log_weights[:, None]

    leverage = (softmax(weighted, axis=0) - np.exp(log_weights)[:, None]).sum(axis=1)
    log_overlap = logsumexp(log_expit(odds) + log_expit(-odds))
    # With less than one draw's overlap, all that is known is that the level lies in the gap between the two sets.
    level_variance = (
        np.exp(-log_overlap) - 1 / refit_draws - 1 / fit_draws if log_overlap > 0 else (1 - log_overlap) ** 2
    )
    variance = (
        _variance_of_sum(leverage[:refit_draws], chains)
        + _variance_of_sum(leverage[refit_draws:], 1)
        + (leverage @ expit(odds)) ** 2 * max(level_variance, 0)
    )
    return _log_sum_exp(weighted), float(variance)


def relative_variance(log_values: Floats) -> Floats:
    """Returns the relative variance of each column's mean over independent draws: near 1 if one draw makes it up."""
    return np.square(softmax(log_values, axis=0)).sum(axis=0) - 1 / len(log_values)


def standard_error(pointwise: Floats) -> float:
    """Returns the standard error of the sum, over datasets like this one."""
    return float(np.sqrt(len(pointwise) * pointwise.var(ddof=1)))


def _variance_of_sum(per_draw: Floats, chains: int) -> float:
    return float(array_stats.mcse(len(per_draw) * per_draw.reshape(chains, -1)) ** 2)


def _log_sum_exp(values: Floats) -> Floats:
    # SciPy's is several times slower on blocks of this size.
    peak = values.max(axis=0)
    return peak + np.log(np.exp(values - peak).sum(axis=0))
