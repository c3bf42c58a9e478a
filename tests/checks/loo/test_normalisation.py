"""The numerical test of normalisation, on SciPy's distributions and on ways of getting them wrong."""

import numpy as np
import pytest
from scipy import special, stats

from bayesmake.checks.loo.normalisation import of_counts, of_densities, tails
from bayesmake.engine.search import summing_to_one

SCALES = np.array([[1.0], [1.3]])
"""A parameter at two draws."""


def drawn(law):
    return law(1.0).rvs(20, random_state=1).astype(float)


def possible(log_density):
    return lambda values: np.nan_to_num(log_density(values), nan=-np.inf, neginf=-np.inf, posinf=np.inf)


@pytest.mark.parametrize(
    "law",
    [
        lambda s: stats.norm(np.linspace(1e6, 2e6, 20), s),
        lambda s: stats.norm(0, 1e-8 * s),
        lambda s: stats.cauchy(3, s),
        lambda s: stats.laplace(np.arange(20), s),
        lambda s: stats.gamma(0.3 * s),
        lambda s: stats.lognorm(3 * s),
        lambda s: stats.beta(0.5 * s, 0.7),
        lambda s: stats.vonmises(s),
        lambda s: stats.genextreme(0.2, 0, s),
    ],
)
@pytest.mark.parametrize(("offset", "is_one"), [(0, True), (0.01, False), (-0.01, False)])
def test_a_density_comes_to_one_only_with_its_constant(law, offset, is_one):
    values, at_draws = drawn(law), law(SCALES)
    found = of_densities(possible(lambda at: at_draws.logpdf(at) + offset), values, values, [], True)
    assert (found.is_one == is_one).all() and not found.is_probability.any()


def test_a_wrong_term_gets_its_true_total():
    values = drawn(lambda s: stats.norm(0, s))
    found = of_densities(lambda at: 0.5 * stats.norm.logpdf(at, 0, SCALES), values, values, [], True)
    assert found.total == pytest.approx((8 * np.pi) ** 0.25, rel=1e-4)


def test_a_narrow_component_far_away_is_found():
    values = np.array([0.2, -1, 40.1])
    mixed = lambda at: np.log(0.7 * stats.norm.pdf(at, 0, SCALES) + 0.3 * stats.norm.pdf(at, 40, 1))  # noqa: E731
    assert of_densities(mixed, values[:1], values, [], True).is_one.all()


def test_a_truncated_density_is_normalised_from_its_limit():
    values = np.array([2.1, 3.0, 2.4])
    truncated = lambda at: stats.norm.logpdf(at, 1, SCALES) - stats.norm.logsf(2, 1, SCALES)  # noqa: E731
    assert of_densities(truncated, values, values, [0.5, 2, 100], False).is_one.all()
    assert not of_densities(truncated, values, values, [0.5, 100], False).is_one.any()


def test_a_hurdle_has_a_probability_at_zero():
    values = np.array([0, 1.5, 0.2, 0, 4])
    hurdle = possible(lambda at: np.where(at == 0, np.log(0.3), np.log(0.7) + stats.gamma.logpdf(at, 2 * SCALES)))
    found = of_densities(hurdle, values, values, [], False)
    assert found.is_one.all() and (found.is_probability == (values == 0)).all()


def test_censored_terms_are_told_from_densities():
    values, event = np.array([0.5, 2, 1.2, 2.5]), np.array([1, 0, 1, 0])
    hazards = lambda at: event * np.log(SCALES / 2) - SCALES / 2 * at  # noqa: E731
    assert (tails(hazards, values, []) == (event == 0)).all()


@pytest.mark.parametrize(
    "law",
    [
        lambda s: stats.poisson(2 * s),
        lambda s: stats.poisson(38 * s),
        lambda s: stats.poisson(1e5 * s**0.01),
        lambda s: stats.nbinom(0.5, 0.002 * s),
        lambda s: stats.binom(60, 0.7 * s),
        lambda s: stats.skellam(30 * s, 50),
    ],
)
@pytest.mark.parametrize(("offset", "is_one"), [(0, True), (-0.03, False)])
def test_probabilities_of_counts_come_to_one_only_with_their_constant(law, offset, is_one):
    values, at_draws = drawn(law), law(SCALES)
    assert (of_counts(lambda at: at_draws.logpmf(at) + offset, values, values, True).is_one == is_one).all()


def test_a_formula_for_counts_holds_only_on_its_own_support():
    flips, counts, p = np.array([0.0, 1, 1]), np.array([2.0, 1, 4]), SCALES / 2
    assert of_counts(lambda at: at * np.log(p) + (1 - at) * np.log1p(-p), flips, flips, False).is_one.all()
    positive = lambda at: at * np.log(p) - np.log(np.expm1(p)) - special.gammaln(at + 1)  # noqa: E731
    assert of_counts(positive, counts, counts, False).is_one.all()
    from_three = lambda at: stats.poisson.logpmf(at, 4 * p) - stats.poisson.logsf(2, 4 * p)  # noqa: E731
    assert of_counts(from_three, counts + 4, counts + 4, False).is_one.all()
    assert not of_counts(lambda at: at * np.log(p) - p, counts, counts, False).is_one.any()


@pytest.mark.parametrize(("absent", "is_one"), [(0.4, True), (1, False)])
def test_rows_of_detections_are_enumerated(absent, is_one):
    def occupancy(rows):
        return np.log(0.6 * stats.bernoulli.pmf(rows, SCALES[:, :, None] / 2).prod(axis=2) + absent * ~rows.any(axis=1))

    found, _ = summing_to_one(occupancy, np.array([[0.0, 0, 0], [1, 0, 1]]), np.arange(2))
    assert (found is not None) == is_one
