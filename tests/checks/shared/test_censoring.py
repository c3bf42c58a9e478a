import numpy as np
from scipy import optimize, stats

from bayesmake.checks.ppc.arithmetic import check_outcome
from bayesmake.checks.shared.censoring import as_recorded
from bayesmake.checks.shared.predictive.types import Observations


def spans_of(values):
    """Values below −1 and above 1.5 are censored, and every third of the rest is known only to half a unit."""
    spans = np.column_stack([values, values])
    spans[::3] = np.floor(2 * spans[::3]) / 2 + [0, 0.5]
    spans[values < -1], spans[values > 1.5] = (-np.inf, -1), (1.5, np.inf)
    return spans


def is_flagged(seed, law):
    random = np.random.default_rng(seed)
    spans = spans_of(law.rvs(300, random_state=random))
    observed = Observations("y", "continuous", np.where(np.isinf(spans[:, 0]), spans[:, 1], spans[:, 0]), spans=spans)
    return check_outcome(observed, random.normal(size=(300, 300)), seed=seed).flagged


def test_censoring_on_any_side_raises_no_alarm_unless_the_model_is_wrong():
    assert sum(is_flagged(seed, stats.norm()) for seed in range(40)) <= 2
    assert all(is_flagged(seed, stats.expon(-0.9)) for seed in range(5))


def test_new_values_are_recorded_like_the_old_and_still_give_their_own_mean_and_sd():
    random = np.random.default_rng(0)
    like, values = spans_of(random.normal(size=6000)), random.normal(0.7, 2, 6000)
    lower, upper = as_recorded(values, like, 0).T
    assert ((lower <= values) & (values <= upper)).all()
    assert (np.isinf(lower) == (values < -1)).all() and (np.isinf(upper) == (values > 1.5)).all()

    def deviance(point):
        law, is_exact = stats.norm(*point), lower == upper
        return -law.logpdf(lower[is_exact]).sum() - np.log((law.cdf(upper) - law.cdf(lower))[~is_exact]).sum()

    np.testing.assert_allclose(optimize.minimize(deviance, [0, 1], method="Nelder-Mead").x, [0.7, 2], atol=0.1)
