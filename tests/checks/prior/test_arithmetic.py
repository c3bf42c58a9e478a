import numpy as np
import pytest
from scipy import stats

from bayesmake.checks.prior.arithmetic import MOST_PARAMETERS, PriorCheck, check_prior_outcome, updates
from bayesmake.checks.prior.section import section
from bayesmake.checks.shared.predictive.types import Observations
from bayesmake.report.canvas import Canvas


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def simulate(rng, centre, width, scale, datasets=500):
    mu, sigma = rng.normal(centre, width, (datasets, 1)), rng.exponential(scale, (datasets, 1))
    return rng.normal(mu, sigma, (datasets, 60))


def check(y, simulated):
    return check_prior_outcome(Observations("y", "continuous", y), simulated)


def test_data_drawn_from_the_prior_are_rarely_flagged(rng):
    assert sum(check(simulate(rng, 0, 3, 2, 1)[0], simulate(rng, 0, 3, 2)).flagged for _ in range(100)) <= 2


def test_a_tight_prior_far_from_the_data_is_flagged_and_a_vague_one_is_not(rng):
    y = rng.normal(150, 8, 60)
    assert check(y, simulate(rng, 0, 1, 10)).flagged
    assert not check(y, simulate(rng, 0, 1e6, 1e6)).flagged


def test_prior_draws_that_cannot_be_trusted_raise_no_alarm(rng, tmp_path):
    outcome = check(rng.normal(150, 8, 60), simulate(rng, 0, 1, 10))
    result = PriorCheck(draws=500, datasets=500, outcomes=[outcome], parameters=[], parameter_count=0)
    assert section(result, Canvas(tmp_path, enabled=False)).attention
    result.trouble = ["Sampling went badly."]
    shown = section(result, Canvas(tmp_path, enabled=False))
    assert not shown.attention and shown.blocks[0].text == "Sampling went badly."


def test_narrowing_is_that_of_the_conjugate_posterior(rng):
    (update,), _ = updates(["mu"], rng.normal(0, 10, (20_000, 1)), rng.normal(3, 0.5, (20_000, 1)))
    assert update.narrowing == pytest.approx(0.05, rel=0.03) and not update.flagged
    assert update.prior.upper == pytest.approx(stats.norm.ppf(0.975, 0, 10), rel=0.03)
    assert np.nanmax(update.densities.posterior) == pytest.approx(stats.norm.pdf(0, 0, 0.5), rel=0.06)


def test_one_conflict_among_a_thousand_parameters_comes_first_and_alone(rng):
    prior = rng.normal(size=(1000, 1001))
    posterior = rng.normal(rng.normal(size=1001), 0.1, (400, 1001))
    posterior[:, 700] = rng.normal(9, 0.5, 400)
    prior[:, 1000] = posterior[:, 1000] = 1
    shown, varying = updates([f"b[{k}]" for k in range(1001)], prior, posterior)
    assert (varying, len(shown)) == (1000, MOST_PARAMETERS)
    assert [update.name for update in shown if update.flagged] == [shown[0].name] == ["b[700]"]
