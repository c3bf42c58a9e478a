"""Sensitivity against closed forms, and its false alarms on exact posterior draws."""

import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats import psense_summary
from scipy import stats
from scipy.special import betaln, log_expit, ndtri, ndtri_exp, softmax

from bayesmake.checks.sensitivity.result import POWERS, SensitivityResult, sensitivity
from bayesmake.checks.sensitivity.scores import PriorAxis, prior_scores
from bayesmake.checks.sensitivity.section import section
from bayesmake.checks.sensitivity.weight import shares, weighed
from bayesmake.report.canvas import Canvas

ESTIMATE, SE = 1.0, 0.2
CONFLICT, DECIDED = "prior-data conflict", "strong prior, weak likelihood"
FREE, POSITIVE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)


def evenly(draws=4000, seed=0):
    return np.random.default_rng(seed).permutation((np.arange(draws) + 0.5) / draws)


def examined(points, log_prior, log_lik, bounds=None, more=None):
    """Each column of `points` is a parameter, named by its number. `more` holds other estimates by name."""
    axes = [PriorAxis(at, str(at), *ends) for at, ends in enumerate(bounds or [FREE] * points.shape[1])]
    names, values = [axis.variable for axis in axes], np.column_stack([points, *(more or {}).values()])
    priors, columns = weighed(points, axes, log_prior, log_lik), {name: int(name) for name in names}
    densities = (density(points).reshape(4, -1) for density in (log_prior, log_lik))
    return sensitivity([*names, *(more or {})], values.reshape(4, -1, values.shape[1]), *densities, priors, columns)


def posterior(prior_mean, prior_sd, prior_power=1.0, likelihood_power=1.0):
    precisions = np.array([prior_power / prior_sd**2, likelihood_power / SE**2])
    return stats.norm(precisions @ [prior_mean, ESTIMATE] / precisions.sum(), precisions.sum() ** -0.5)


def normal_model(prior_mean, prior_sd):
    return (
        posterior(prior_mean, prior_sd).ppf(evenly())[:, None],
        lambda at: stats.norm.logpdf(at[:, 0], prior_mean, prior_sd),
        lambda at: stats.norm.logpdf(ESTIMATE, at[:, 0], SE),
    )


def exact_sensitivity(base, scaled, draws):
    """The cumulative Jensen-Shannon distance by quadrature, over the range that the draws cover."""
    x = np.linspace(*base.ppf([0.5 / draws, 1 - 0.5 / draws]), 20_001)

    def distance(p, q):
        return np.sqrt(np.sum(p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))) / np.sum(p + q))

    distances = [max(distance(base.cdf(x), each.cdf(x)), distance(base.sf(x), each.sf(x))) for each in scaled]
    return np.mean(distances / np.abs(np.log2(POWERS)))


@pytest.mark.parametrize(
    ("prior_mean", "prior_sd", "diagnosis"),
    [
        (0, 10, "ok"),
        (0.5, 0.3, "ok"),
        (1.2, 0.1, DECIDED),
        (-0.3, 0.3, CONFLICT),
        (0, 0.05, CONFLICT),
        (-1, 0.2, CONFLICT),
        (-60, 10, CONFLICT),
        (0, 0.002, CONFLICT),
    ],
)
def test_the_normal_model_matches_its_closed_form(prior_mean, prior_sd, diagnosis):
    (found,) = examined(*normal_model(prior_mean, prior_sd)).scalars
    base = posterior(prior_mean, prior_sd)
    for value, scaled in [(found.prior, "prior_power"), (found.likelihood, "likelihood_power")]:
        exact = exact_sensitivity(base, [posterior(prior_mean, prior_sd, **{scaled: p}) for p in POWERS], 4000)
        assert value == pytest.approx(exact, rel=0.03, abs=1e-4)
    slope = (posterior(prior_mean, prior_sd, 2**1e-4).mean() - base.mean()) / 1e-4 / base.std()
    assert found.pull == pytest.approx(slope, rel=0.01, abs=1e-6)
    assert found.prior_share == pytest.approx(base.var() / prior_sd**2, rel=0.01)
    assert found.conflict == pytest.approx((ESTIMATE - prior_mean) / np.hypot(prior_sd, SE), rel=0.1)
    assert found.diagnosis == diagnosis


def test_sensitivities_match_arviz():
    mu, log_prior, log_lik = normal_model(0, 0.5)
    groups = {"posterior": mu, "log_prior": log_prior(mu), "log_likelihood": log_lik(mu)}
    tree = from_dict({group: {"mu": values.reshape(4, -1)} for group, values in groups.items()})
    expected = psense_summary(tree, round_to=12).loc["mu"]
    (found,) = examined(mu, log_prior, log_lik).scalars
    assert (found.prior, found.likelihood) == pytest.approx((expected["prior"], expected["likelihood"]))


@pytest.mark.parametrize(
    ("prior", "centre", "spread"),
    [
        (stats.norm(0, 1), 50, 0.01),
        (stats.norm(0, 1e4), 5, 0.01),
        (stats.cauchy(0, 5), 100, 0.1),
        (stats.laplace(), 0, 0.3),
        (stats.halfcauchy(0, 5), 8, 2),
        (stats.expon(), 1e-4, 1e-6),
        (stats.invgamma(0.4, scale=0.3), 5, 1),
        (stats.weibull_max(2), -1, 0.2),
        (stats.beta(0.5, 0.5), 0.7, 0.05),
        (stats.uniform(2, 8), 3, 0.1),
    ],
)
def test_scores_are_the_priors_own_quantiles(prior, centre, spread):
    x = centre + spread * ndtri(evenly(500))
    (found,), _ = prior_scores(x[:, None], [PriorAxis(0, "x", *prior.support())], lambda at: prior.logpdf(at[:, 0]))
    exact = np.where(x < prior.median(), ndtri_exp(prior.logcdf(x)), -ndtri_exp(prior.logsf(x)))
    np.testing.assert_allclose(found.scores, exact, atol=0.02)
    assert found.scores.var() == pytest.approx(exact.var(), rel=0.03)


def gaussian(prior_mean, prior_covariance, estimate, information, random, draws):
    precision = np.linalg.inv(prior_covariance)
    covariance = np.linalg.inv(precision + information)
    mean = covariance @ (precision @ prior_mean + information @ estimate)
    return (
        random.multivariate_normal(mean, covariance, draws, method="cholesky"),
        lambda at: -0.5 * ((at - prior_mean) @ precision * (at - prior_mean)).sum(axis=1),
        lambda at: -0.5 * ((at - estimate) @ information * (at - estimate)).sum(axis=1),
    )


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_shares_of_correlated_and_derived_estimates(correlation):
    prior = np.array([[1, correlation / 2], [correlation / 2, 0.25]])
    information = np.array([[9, 8], [8, 8]])
    points, *densities = gaussian(
        np.zeros(2), prior, np.array([1, -0.5]), information, np.random.default_rng(1), 20_000
    )
    found = examined(points, *densities, more={"sum": points.sum(axis=1)}).scalars
    covariance, weights = np.linalg.inv(np.linalg.inv(prior) + information), np.array([[1, 0], [0, 1], [1, 1]])
    exact = np.diag(weights @ covariance @ np.linalg.solve(prior, covariance @ weights.T))
    exact = exact / np.diag(weights @ covariance @ weights.T)
    np.testing.assert_allclose([each.prior_share for each in found], exact, atol=0.02)
    assert [each.conflict is not None for each in found] == [True, True, False]


def test_a_conflict_is_laid_to_the_prior_that_has_it():
    information = np.linalg.inv([[0.0128, -0.0128], [-0.0128, 0.0256]])
    prior = np.array([1, 0.7]), np.diag([10, 0.25]) ** 2
    intercept, slope = examined(
        *gaussian(*prior, np.array([1, -0.34]), information, np.random.default_rng(2), 4000)
    ).scalars
    assert slope.conflict == pytest.approx(-1.04 / np.hypot(0.25, 0.16), abs=0.1)
    assert intercept.pull < -0.5
    assert (intercept.diagnosis, slope.diagnosis) == ("ok", CONFLICT)


@pytest.mark.parametrize(("a", "b", "diagnosis"), [(1, 1, "ok"), (1, 9, "ok"), (20, 20, CONFLICT)])
def test_a_prior_that_is_high_at_a_bound_has_no_quarrel_with_data_there(a, b, diagnosis):
    rate = stats.beta(a + 3, b + 1e6).ppf(evenly())[:, None]
    result = examined(
        rate, lambda at: stats.beta.logpdf(at[:, 0], a, b), lambda at: stats.binom.logpmf(3, 1e6 + 3, at[:, 0]), [UNIT]
    )
    assert (result.scalars[0].diagnosis, result.flat_prior) == (diagnosis, a == b == 1)


def on_a_grid(grid, log_prior, log_lik, quantiles):
    mass = softmax(log_prior(grid[:, None]) + log_lik(grid[:, None]))
    return np.interp(quantiles, mass.cumsum() - mass / 2, grid)[:, None], log_prior, log_lik


@pytest.mark.parametrize(("failures", "diagnosis"), [(0, DECIDED), (2, "ok")])
def test_under_separation_the_prior_decides(failures, diagnosis):
    def log_lik(at):
        return 20 * log_expit(at[:, 0]) + failures * log_expit(-at[:, 0])

    model = on_a_grid(np.linspace(-5, 60, 5000), lambda at: -0.5 * (at[:, 0] / 10) ** 2, log_lik, evenly())
    assert examined(*model).scalars[0].diagnosis == diagnosis


def test_what_cannot_be_tested_is_not_called_sound(tmp_path):
    tight = examined(*normal_model(ESTIMATE, 0.002))
    assert (tight.too_tight, tight.scalars[0].conflict, tight.scalars[0].diagnosis) == (["0"], None, DECIDED)
    shown = section(tight, Canvas(tmp_path, enabled=False))
    assert "No conflict" not in shown.lead[0] and "narrow the prior of `0` too little" in shown.lead[0]
    assert "conflict with the data cannot be ruled out for `0`" in shown.attention[0]

    # Nearly all the mass of this prior lies below the smallest number that can be written.
    precision, prior = stats.gamma(20, scale=0.05).ppf(evenly())[:, None], stats.gamma(0.001, scale=1000)
    vague = examined(
        precision, lambda at: prior.logpdf(at[:, 0]), lambda at: 20 * np.log(at[:, 0]) - 20 * at[:, 0], [POSITIVE]
    )
    assert (vague.untested, vague.scalars[0].conflict, vague.scalars[0].diagnosis) == (["0"], None, "ok")


def test_a_prior_that_has_no_scores_still_has_its_share():
    rate, fixed = stats.beta(330, 320).ppf(evenly())[:, None], PriorAxis(0, "simplex", np.nan, np.nan, alone=False)
    priors = weighed(rate, [fixed], lambda at: stats.beta.logpdf(at[:, 0], 260, 260), None)
    assert priors.untested == ["simplex"]
    assert shares(rate, priors)[0] == pytest.approx([518 / 650], abs=0.02)


def test_flat_priors_and_constants_are_no_trouble():
    mu, _, log_lik = normal_model(0, 10)
    constants = {"one": np.ones(len(mu)), "unset": np.full(len(mu), np.nan)}
    result = examined(mu, lambda at: np.zeros(len(at)), log_lik, more=constants)
    assert result.flat_prior
    assert [(each.variable, each.prior, each.prior_share, each.diagnosis) for each in result.scalars] == [
        ("0", 0, 0, "ok")
    ]
    plateau = examined(mu, lambda at: -np.maximum(np.abs(at[:, 0] - ESTIMATE), 0.3), log_lik)
    assert 0 < plateau.scalars[0].prior < 0.05


def test_the_diagnoses_of_the_first_release_are_not_repeated(tmp_path):
    scalar = {"variable": "mu", "prior": 0.097, "likelihood": 0.105, "diagnosis": CONFLICT, "pull": -0.32}
    made = section(SensitivityResult(scalars=[scalar], flat_prior=False, hierarchical=True), Canvas(tmp_path))
    assert made.attention == []
    assert made.blocks[0].rows == [["`mu`", "0.097", "0.105", "−0.32"]]


DRAWS = 1000


def regression(size, prior_sd):
    def simulate(random):
        design = random.normal(size=(size + 20, size)) + random.normal(size=(size + 20, 1))
        y = random.normal(design @ random.normal(0, prior_sd, size))
        estimate, prior = np.linalg.lstsq(design, y)[0], (np.zeros(size), prior_sd**2 * np.eye(size))
        return *gaussian(*prior, estimate, design.T @ design, random, DRAWS), [FREE] * size

    return simulate


def coin(a, b, flips):
    def simulate(random):
        heads = random.binomial(flips, random.beta(a, b))

        def density(ones, zeros):
            return lambda at: (ones - 1) * np.log(at[:, 0]) + (zeros - 1) * np.log1p(-at[:, 0]) - betaln(ones, zeros)

        rate = random.beta(a + heads, b + flips - heads, (DRAWS, 1))
        return rate, density(a, b), density(heads + 1, flips - heads + 1), [UNIT]

    return simulate


def counts(size, shape, exposure):
    def simulate(random):
        y = random.poisson(exposure * random.gamma(shape, 1 / shape, size))
        return (
            random.gamma(shape + y, 1 / (shape + exposure), (DRAWS, size)),
            lambda at: ((shape - 1) * np.log(at) - shape * at).sum(axis=1),
            lambda at: (y * np.log(at) - exposure * at).sum(axis=1),
            [POSITIVE] * size,
        )

    return simulate


def groups(size, prior_sd, error):
    """The mean and sd of a population, each with a normal prior, and an estimate with this error from each group."""

    def simulate(random):
        y = random.normal(random.normal(0, prior_sd), np.hypot(random.normal(), error), size)

        def log_lik(at):
            variance = at[:, 1] ** 2 + error**2
            return -size / 2 * (np.log(variance) + (y.var() + (y.mean() - at[:, 0]) ** 2) / variance)

        tau = np.linspace(0.001, 6, 3000)
        variance = tau**2 + error**2
        spread = variance / size + prior_sd**2
        mass = -(
            (size - 1) * np.log(variance) + size * y.var() / variance + np.log(spread) + y.mean() ** 2 / spread + tau**2
        )
        tau = random.choice(tau, DRAWS, p=softmax(mass / 2))
        weight = size / (tau**2 + error**2)
        mu = random.normal(weight * y.mean() / (weight + prior_sd**-2), (weight + prior_sd**-2) ** -0.5)
        return (
            np.column_stack([mu, tau]),
            lambda at: -0.5 * ((at / [prior_sd, 1]) ** 2).sum(axis=1),
            log_lik,
            [FREE, POSITIVE],
        )

    return simulate


def outliers(prior, freedom):
    def simulate(random):
        y = prior.rvs(random_state=random) + random.standard_t(freedom)
        grid = np.linspace(min(y, 0) - 30, max(y, 0) + 30, 6000)
        densities = lambda at: prior.logpdf(at[:, 0]), lambda at: stats.t.logpdf(y - at[:, 0], freedom)
        return *on_a_grid(grid, *densities, random.random(DRAWS)), [FREE]

    return simulate


def share_in_conflict(simulate, fits):
    random, alarms = np.random.default_rng(13), 0
    for _ in range(fits):
        points, log_prior, log_lik, bounds = simulate(random)
        axes = [PriorAxis(at, "theta", *ends) for at, ends in enumerate(bounds)]
        priors = weighed(points, axes, log_prior, log_lik)
        assert not priors.untested
        alarms += any(abs(distance) > priors.limit for distance in priors.conflicts.values())
    return alarms / fits


@pytest.mark.parametrize("simulate", [regression(1, 0.3), regression(8, 10), groups(8, 0.5, 0.5)])
def test_a_truth_from_the_prior_is_seldom_a_conflict(simulate):
    assert share_in_conflict(simulate, 200) <= 0.05


SIMULATIONS = {
    **{f"regression {size} {sd}": regression(size, sd) for size in (1, 5, 40) for sd in (0.02, 0.2, 10)},
    **{f"coin {a} {b} {flips}": coin(a, b, flips) for a, b in ((2, 2), (3, 30), (50, 50)) for flips in (5, 200)},
    **{
        f"counts {size} {shape} {n}": counts(size, shape, n) for size in (1, 30) for shape in (1, 20) for n in (0.1, 10)
    },
    **{f"groups {size} {sd} {e}": groups(size, sd, e) for size in (3, 20) for sd in (0.1, 0.5, 5) for e in (0.1, 2)},
    **{f"outliers normal {sd} {nu}": outliers(stats.norm(0, sd), nu) for sd in (0.3, 1, 2, 4) for nu in (2, 8)},
    **{f"outliers student {sd}": outliers(stats.t(3, 0, sd), 30) for sd in (0.2, 1, 5)},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SIMULATIONS)
def test_false_conflicts_over_many_models(name):
    assert share_in_conflict(SIMULATIONS[name], 500) <= 0.05
