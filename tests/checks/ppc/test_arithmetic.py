import numpy as np
import pytest
from predictive_cases import categories, choose, coins, line, logistic, poisson
from scipy import special, stats

from bayesmake.checks.ppc.arithmetic import check_outcome
from bayesmake.checks.ppc.pointwise import LARGEST_RESIDUAL, SKEW, pit_values
from bayesmake.checks.shared.predictive.shapes import densities, histogram
from bayesmake.checks.shared.predictive.statistics import GREATEST, MEAN, SD, ZEROS
from bayesmake.checks.shared.predictive.tails import statistic, upper_tail
from bayesmake.checks.shared.predictive.types import Observations


@pytest.fixture
def rng():
    return np.random.default_rng(20)


def flagged(check):
    return {found.name for found in check.statistics if found.flagged}


def named(check, name):
    return next(found for found in check.statistics if found.name == name)


def right_line(rng, size=80, draws=200):
    x = rng.normal(size=size)
    return line(x, 1 + 2 * x + rng.normal(size=size), rng, draws).check(x=x, group=rng.choice(list("abc"), size))


def right_poisson(rng):
    return poisson(rng.poisson(rng.uniform(0.3, 8), 80), rng, 200).check(day=np.arange(80) % 7)


def right_logistic(rng):
    x = rng.normal(size=200)
    return logistic(x, rng.random(200) < special.expit(x), rng, 200).check(x=x)


def right_coins(rng):
    """Three flips each, so that every posterior mean leans towards its own outcomes."""
    group = np.arange(600) // 3
    return coins(rng.random(600) < rng.beta(2, 2, 200)[group], group, rng, 200).check()


def right_single_coin(rng):
    return coins(rng.random(200) < 0.7, np.zeros(200, dtype=int), rng, 200).check()


@pytest.mark.parametrize("fit", [right_line, right_poisson, right_logistic, right_coins, right_single_coin])
def test_fifty_right_fits_raise_at_most_one_false_alarm(fit, rng):
    assert sum(fit(rng).flagged for _ in range(50)) <= 1


def test_a_large_right_fit_is_quiet_with_few_draws(rng):
    check = right_line(rng, size=20_000, draws=100)
    assert not check.flagged
    assert check.pit.coverage == pytest.approx([0.5, 0.8, 0.95], abs=0.015)


def test_poisson_fails_on_overdispersed_counts(rng):
    check = poisson(rng.negative_binomial(2, 0.35, 200), rng).check()
    assert flagged(check) >= {SD, ZEROS}
    assert MEAN not in flagged(check)
    assert check.shape.kind == "rootogram" and check.shape_flagged and check.pit.flagged
    assert check.pit.coverage[-1] < 0.85


def test_a_gross_outlier_is_flagged_and_named(rng):
    x = np.linspace(-3, 3, 60)
    y = 10 * x + rng.normal(size=60)
    y[30] += 12  # Well inside the range of y, so only its own prediction shows it.
    check = line(x, y, rng).check()
    assert LARGEST_RESIDUAL in flagged(check) and GREATEST not in flagged(check)
    assert check.single.place == "observation 31"


def test_skewed_errors_are_flagged(rng):
    x = rng.normal(size=200)
    assert SKEW in flagged(line(x, 5 * x + rng.gamma(3, size=200), rng).check())


def test_a_line_through_a_curve_is_flagged_along_its_predictor_only(rng):
    x = rng.uniform(-2, 2, 200)
    check = line(x, x + 0.6 * x**2 + rng.normal(size=200), rng).check(x=x, noise=rng.normal(size=200))
    assert [along.flagged for along in check.along] == [True, False]


def test_a_wrong_link_is_not_calibrated(rng):
    x = rng.normal(size=1500)
    check = logistic(x, rng.random(1500) < np.where(x > 0, 0.8, 0.1), rng).check()
    assert check.calibration[0].flagged and check.calibration[0].event == "cured = yes"


@pytest.mark.parametrize(
    ("support", "events"),
    [
        ("ordinal", ["rating ≤ poor", "rating ≤ fair"]),
        ("categorical", [f"rating = {k}" for k in ("poor", "fair", "good")]),
    ],
)
def test_categories_are_calibrated_only_by_their_own_probabilities(support, events, rng):
    scores = np.outer(rng.normal(size=500), [-1, 0, 1])
    truth, timid = special.softmax(2 * scores, axis=1), special.softmax(0.7 * scores, axis=1)
    y = choose(truth, rng)
    right, wrong = (categories(y, chances, support, rng).check() for chances in (truth, timid))
    assert [curve.event for curve in right.calibration] == events
    assert not right.flagged and wrong.calibration[0].flagged


def test_loo_pit_matches_the_closed_form_of_a_normal_mean(rng):
    y = rng.normal(size=12)
    mu = rng.normal(y.mean(), 12**-0.5, (20_000, 1))
    pit, left_out = pit_values(y, rng.normal(mu, 1, (20_000, 12)), stats.norm.logpdf(y, mu), seed=1)
    exact = stats.norm.cdf(y, (y.sum() - y) / 11, np.sqrt(1 + 1 / 11))
    assert left_out and pit == pytest.approx(exact, abs=0.012)
    assert np.abs(stats.norm.cdf(y, y.mean(), np.sqrt(1 + 1 / 12)) - exact).max() > 0.02


def test_pit_is_not_tested_when_no_observation_can_be_left_out(rng):
    y = rng.normal(0, 10, 60)
    own_mean = rng.normal(y, 1, (500, 60))
    check = check_outcome(
        Observations("y", "continuous", y), rng.normal(own_mean), own_mean, stats.norm.logpdf(y, own_mean)
    )
    assert not check.pit.left_out and check.pit.p_value is None and not check.flagged


def test_r_squared_is_near_the_classical_one_and_absent_without_predictors(rng):
    x = rng.normal(size=500)
    y = x + rng.normal(size=500)
    assert line(x, y, rng).check().r_squared.median == pytest.approx(stats.pearsonr(x, y).statistic ** 2, abs=0.01)
    assert poisson(rng.poisson(3, 50), rng).check().r_squared is None


def test_the_tail_probability_of_a_single_count_is_the_beta_binomial_one(rng):
    replicates = rng.binomial(9, rng.beta(7, 4, (40_000, 1))).astype(float)
    (found,) = check_outcome(Observations("w", "count", np.array([6.0]), np.array([9.0])), replicates).statistics
    exact = stats.betabinom(9, 7, 4)
    assert found.above == pytest.approx(exact.sf(6) + exact.pmf(6) / 2, abs=0.01)


def test_tails_past_the_last_draw_are_extrapolated_but_ties_are_no_surprise(rng):
    assert np.log(upper_tail(12, rng.exponential(size=5000))) == pytest.approx(-12, abs=1)
    assert statistic("zeros", 0, np.zeros(100), step=0.01).p_value == 1
    assert statistic("zeros", 0.01, np.zeros(100), step=0.01).p_value > 0.05
    assert statistic("zeros", 0.2, np.zeros(100), step=0.01).p_value < 1e-6


def test_binomial_means_are_shares_of_the_pooled_trials(rng):
    trials, y = np.array([10.0, 30, 5, 5]), np.array([1.0, 9, 5, 3])
    case = poisson(y, rng)
    case.observed = Observations("dead", "count", y, trials)
    assert case.check(dose=["low", "low", "top", "top"]).along[0].trends[0].observed == pytest.approx([0.25, 0.8])


def test_values_piled_against_a_bound_get_an_ecdf_and_others_a_density(rng):
    x = rng.normal(size=200)
    assert line(x, rng.normal(size=200), rng).check().shape.kind == "density"
    assert line(x, rng.beta(0.6, 3, 200), rng).check().shape.kind == "ecdf"


def test_densities_agree_with_scipy_and_histograms_keep_whole_numbers_apart(rng):
    values, at = rng.normal(size=400), np.linspace(-6, 6, 241)
    reference = stats.gaussian_kde(values, 0.3 / values.std(ddof=1))(at)
    assert densities(values[None], at, 0.3)[0] == pytest.approx(reference, abs=0.003)
    bars = histogram(np.array([2.0, 2, 3, 5]), step=1)
    assert (bars.edges, bars.shares) == ([1.5, 2.5, 3.5, 4.5, 5.5], [0.5, 0.25, 0, 0.25])
