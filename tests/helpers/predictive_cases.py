"""Fits with closed-form posteriors, so that the predictive checks can be tried on many datasets without Stan."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from bayesmake.checks.ppc.arithmetic import OutcomeCheck, check_outcome
from bayesmake.checks.shared.predictive.groups import grouped
from bayesmake.checks.shared.predictive.types import Observations


@dataclass
class Case:
    observed: Observations
    replicates: np.ndarray
    expected: np.ndarray
    log_lik: np.ndarray | None = None

    def check(self, **by) -> OutcomeCheck:
        groups = [grouped(name, pd.Series(column)) for name, column in by.items()]
        return check_outcome(self.observed, self.replicates, self.expected, self.log_lik, groups, seed=1)


def line(x, y, rng, draws=500) -> Case:
    """A normal regression under the reference prior."""
    design = np.column_stack([np.ones(len(x)), x])
    estimate, squares = np.linalg.lstsq(design, y)[:2]
    sigma = np.sqrt(squares / rng.chisquare(len(y) - 2, draws))[:, None]
    noise = rng.multivariate_normal([0, 0], np.linalg.inv(design.T @ design), draws)
    mean = (estimate + sigma * noise) @ design.T
    return Case(Observations("y", "continuous", y), rng.normal(mean, sigma), mean, stats.norm.logpdf(y, mean, sigma))


def poisson(y, rng, draws=500) -> Case:
    rate = np.broadcast_to(rng.gamma(1 + y.sum(), 1 / len(y), (draws, 1)), (draws, len(y)))
    observed = Observations("visits", "count", y.astype(float))
    return Case(observed, rng.poisson(rate).astype(float), rate, stats.poisson.logpmf(y, rate))


def coins(y, group, rng, draws=500, prior=2.0) -> Case:
    """Each group has its own Beta(prior, prior) chance."""
    heads, flips = np.bincount(group, y), np.bincount(group)
    chance = rng.beta(prior + heads, prior + flips - heads, (draws, len(flips)))[:, group]
    return _binary(y, chance, rng)


def logistic(x, y, rng, draws=500) -> Case:
    """By the normal approximation at the maximum."""
    design, estimate = np.column_stack([np.ones(len(x)), x]), np.zeros(2)
    for _ in range(20):
        chance = special.expit(design @ estimate)
        covariance = np.linalg.inv(design.T * (chance * (1 - chance)) @ design)
        estimate += covariance @ design.T @ (y - chance)
    return _binary(y, special.expit(rng.multivariate_normal(estimate, covariance, draws) @ design.T), rng)


def _binary(y, chance, rng) -> Case:
    observed = Observations("cured", "binary", y.astype(float), levels=["no", "yes"])
    return Case(observed, (rng.random(chance.shape) < chance).astype(float), chance)


def choose(probabilities, rng):
    """A category, counted from 1, for each vector of probabilities."""
    return 1.0 + (rng.random((*probabilities.shape[:-1], 1)) > probabilities.cumsum(axis=-1)[..., :-1]).sum(axis=-1)


def categories(y, probabilities, support, rng, draws=500) -> Case:
    """A model with no free parameters."""
    expected = np.broadcast_to(probabilities, (draws, *probabilities.shape))
    return Case(Observations("rating", support, y, levels=["poor", "fair", "good"]), choose(expected, rng), expected)
