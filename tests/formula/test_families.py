"""The terms, replicates and expected values of a formula's program, at set parameters, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from formula_models import binder
from scipy import special, stats

from bayesmake.base.draws import Draws
from bayesmake.config.study import ModelSettings
from bayesmake.engine.model import Model
from bayesmake.formula.program import inspected

RANDOM, N = np.random.default_rng(3), 12
ROWS = pd.DataFrame(
    {
        "x": np.linspace(-1, 1, N),
        "exposure": np.geomspace(1e-3, 10, N),
        "k": [0, 1, 0, 2, 0, 1, 4, 0, 2, 7, 3, 19],
        "amount": np.resize([1, 0, 1], N) * RANDOM.gamma(2, size=N),
        "time": RANDOM.gamma(2, size=N),
    }
)


def negative_binomial(mean, shape):
    return stats.nbinom(shape, shape / (shape + mean))


def with_zeros(law, chance, is_hurdle):
    """Returns the log density, the distribution function and the mean."""
    cut = law.cdf(0) * is_hurdle
    rest, log_density = (1 - chance) / (1 - cut), getattr(law, "logpmf", None) or law.logpdf
    return (
        lambda y: np.where(y == 0, np.log(chance + rest * (law.cdf(0) - cut)), np.log(rest) + log_density(y)),
        lambda y: (y >= 0) * (chance + rest * (law.cdf(y) - cut)),
        rest * law.mean(),
    )


def plain(law):
    return getattr(law, "logpmf", None) or law.logpdf, law.cdf, law.mean()


COUNTED, AMOUNT = "k ~ x + offset(log(exposure))", "amount ~ x"
CASES = {
    "zero_inflated_poisson": (COUNTED, {"zi": 0.3}, lambda eta: with_zeros(stats.poisson(np.exp(eta)), 0.3, False)),
    "zero_inflated_negative_binomial": (
        COUNTED,
        {"shape": 0.7, "zi": 0.3},
        lambda eta: with_zeros(negative_binomial(np.exp(eta), 0.7), 0.3, False),
    ),
    "hurdle_poisson": (COUNTED, {"hu": 0.3}, lambda eta: with_zeros(stats.poisson(np.exp(eta)), 0.3, True)),
    "hurdle_negative_binomial": (
        COUNTED,
        {"shape": 0.2, "hu": 0.3},
        lambda eta: with_zeros(negative_binomial(np.exp(eta), 0.2), 0.3, True),
    ),
    "hurdle_gamma": (
        AMOUNT,
        {"shape": 2, "hu": 0.3},
        lambda eta: with_zeros(stats.gamma(2, scale=np.exp(eta) / 2), 0.3, True),
    ),
    "hurdle_lognormal": (
        AMOUNT,
        {"sigma": 0.8, "hu": 0.3},
        lambda eta: with_zeros(stats.lognorm(0.8, scale=np.exp(eta)), 0.3, True),
    ),
    "lognormal": ("time ~ x", {"sigma": 0.8}, lambda eta: plain(stats.lognorm(0.8, scale=np.exp(eta)))),
    "weibull": (
        "time ~ x",
        {"shape": 0.6},
        lambda eta: plain(stats.weibull_min(0.6, scale=np.exp(eta) / special.gamma(1 + 1 / 0.6))),
    ),
    "beta_binomial": (
        "k | trials(20) ~ x",
        {"phi": 4},
        lambda eta: plain(stats.betabinom(20, 4 * special.expit(eta), 4 * special.expit(-eta))),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", CASES)
def test_a_family_is_the_distribution_that_it_names(tmp_path, family):
    formula, others, law_at = CASES[family]
    values = binder(formula, ROWS, family=family).training().values
    model = Model(inspected(ModelSettings(formula=formula, family=family)).program, values, 1, tmp_path)
    draws = Draws(["beta_raw.1", "beta_raw.2", *others], np.tile([0.0, 0, *others.values()], (1, 4000, 1)))
    found = model.pointwise(draws, log_lik=True, replicate=True, expected=True)["y"]
    log_density, cdf, mean = law_at(values["offsets"] + values["X"] @ values["beta_guess"])
    np.testing.assert_allclose(found.log_lik[0], log_density(values["y"]), rtol=1e-6)
    np.testing.assert_allclose(found.expected[0], mean, rtol=1e-6)
    ranks = RANDOM.uniform(cdf(found.replicate - 1e-9), cdf(found.replicate))
    assert stats.ks_1samp(ranks, stats.uniform.cdf, method="asymp").pvalue.min() > 1e-4
