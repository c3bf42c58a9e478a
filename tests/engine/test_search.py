"""Outcomes with no `_rng`, drawn by trying many values, against their distributions worked out by hand."""

from itertools import product

import numpy as np
import pytest
from derivation_cases import POINTS, draws_at, inspected
from scipy import integrate, stats
from scipy.special import expit

from bayesmake.base.errors import NotApplicable
from bayesmake.engine.candidates import patterns
from bayesmake.engine.model import Model
from bayesmake.engine.search import summing_to_one

a, b, s = POINTS[0]
SAME = draws_at([POINTS[0]] * 400)
N = 30
TEXT = """
functions {
  real peak_lpdf(vector v, vector m, real w) {
    vector[rows(v)] far = abs(v - m);
    return -sum(far) / w - rows(v) * log(2 * w);
  }
}
data {
  int N; int part; vector[N] x; vector[N] y; vector<lower=0>[N] rt; vector<lower=0>[N] onset; vector[N] floored;
  vector[N] loose; vector[N] lagged; array[N, 3] int<lower=0, upper=1> visits; array[N, 4] int<lower=0, upper=1> caught;
  array[N] int<lower=0> k; array[N] int<lower=0> bad;
}
transformed data {
  array[N] int seen; array[N] int first = rep_array(0, N); array[N] int last;
  for (i in 1:N) {
    seen[i] = sum(visits[i]);
    for (t in 1:4) if (caught[i, t]) { if (!first[i]) first[i] = t; last[i] = t; }
  }
}
parameters { real a; real b; real<lower=0> s; }
model {
  if (part == 1) y ~ peak(a + b * x, s);
  if (part == 2) rt ~ wiener(1 + s, onset, 0.5, b);
  if (part == 3) for (i in 1:N) {
    if (floored[i] <= 0) target += normal_lcdf(0 | a + x[i], s); else floored[i] ~ normal(a + x[i], s);
  }
  if (part == 4) for (i in 1:N) loose[i] ~ logistic(a, s + abs(loose[i]) / 2);
  if (part == 5) for (i in 2:N)
    target += log_mix(0.5, normal_lpdf(lagged[i] | lagged[i - 1], s), normal_lpdf(lagged[i] | a, s));
  if (part == 6) for (i in 1:N) {
    if (seen[i]) { 1 ~ bernoulli_logit(a + x[i]); visits[i] ~ bernoulli_logit(b); }
    else target += log_mix(inv_logit(a + x[i]), 3 * log1m_inv_logit(b), 0);
  }
  if (part == 7) for (i in 1:N) if (first[i]) {
    real unseen = 1;
    for (t in (first[i] + 1):last[i]) { 1 ~ bernoulli_logit(a); caught[i, t] ~ bernoulli_logit(b); }
    for (t in last[i]:3) unseen = inv_logit(-a) + inv_logit(a) * inv_logit(-b) * unseen;
    1 ~ bernoulli(unseen);
  }
  if (part == 8) {
    for (i in 1:N) target += log_mix(0.5, poisson_lpmf(k[i] | s + 0.2), poisson_lpmf(k[i] | 3));
    for (i in 1:N) target += poisson_lpmf(bad[i] | s) + log(rep_vector(s / 3, 20)[bad[i] + 1]);
  }
}
"""


def model_of(part, folder):
    random = np.random.default_rng(0)
    x, onset = random.normal(size=N), random.uniform(0.1, 0.6, N)
    caught = random.integers(2, size=(N, 4))
    caught[caught.sum(axis=1) == 0, 0] = 1
    data = {"N": N, "part": part, "x": x, "onset": onset, "rt": onset + random.gamma(2, 0.4, N), "caught": caught}
    data |= {name: random.normal(x) for name in ("y", "loose", "lagged")} | {"floored": random.normal(x).clip(0)}
    data |= {"visits": random.integers(2, size=(N, 3)), "k": random.poisson(2, N), "bad": random.poisson(2, N)}
    return Model(inspected(TEXT), data, 1, folder)


def drawn(part, name, folder):
    model = model_of(part, folder)
    return model.data, model.pointwise(SAME, replicate=True)[name].replicate


def assert_uniform(ranks):
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.long
def test_a_users_density_of_a_vector_has_a_term_and_a_draw_for_each_element(tmp_path):
    model = model_of(1, tmp_path)
    law, found = stats.laplace(a + b * model.data["x"], s), model.pointwise(SAME, log_lik=True, replicate=True)["y"]
    np.testing.assert_allclose(found.log_lik[0], law.logpdf(model.data["y"]))
    assert_uniform(law.cdf(found.replicate))


@pytest.mark.long
def test_first_passage_times_are_drawn_given_their_boundary(tmp_path):
    data, times = drawn(2, "rt", tmp_path)
    # This is the density's Fourier series, for a start halfway between the boundaries.
    grid, orders = np.linspace(0.002, 15, 15_000), np.arange(1, 200)[:, None]
    waves = orders * np.sin(orders * np.pi / 2) * np.exp(-((orders * np.pi / (1 + s)) ** 2) * grid / 2)
    shares = integrate.cumulative_trapezoid(waves.sum(axis=0) * np.exp(-(b**2) * grid / 2), grid, initial=0)
    assert_uniform(np.interp(times - data["onset"], grid, shares / shares[-1]))


@pytest.mark.long
def test_a_limit_of_detection_has_its_own_probability(tmp_path):
    data, values = drawn(3, "floored", tmp_path)
    ranks = stats.norm(a + data["x"], s).cdf(values)
    assert values.min() == 0
    assert_uniform(np.where(values == 0, ranks * np.random.default_rng(0).random(ranks.shape), ranks))


@pytest.mark.parametrize("part", [4, 5])
@pytest.mark.long
def test_terms_that_are_no_distributions_or_feed_each_other_are_not_drawn_from(part, tmp_path):
    model = model_of(part, tmp_path)
    (outcome,) = model.self_check(draws_at(POINTS)).outcomes
    assert outcome.has_log_lik and not outcome.has_replicate
    with pytest.raises(NotApplicable, match="cannot be simulated"):
        model.simulate(SAME)


def assert_patterns_have_chances(rows, chances):
    """`chances` is pattern × row, for the patterns in binary order."""
    counts = np.bincount((rows @ 2 ** np.arange(rows.shape[-1])[::-1]).astype(int).ravel(), minlength=len(chances))
    expected = chances.sum(axis=1) * len(rows)
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_a_site_is_drawn_with_its_state_summed_out(tmp_path):
    data, rows = drawn(6, "visits", tmp_path)
    seen, occupied = np.array(list(product((0, 1), repeat=3))).sum(axis=1)[:, None], expit(a + data["x"])
    assert_patterns_have_chances(
        rows, occupied * expit(b) ** seen * expit(-b) ** (3 - seen) + (1 - occupied) * (seen == 0)
    )


def history_chance(row, survival=0.6, capture=0.4):
    """Sums over the last occasion on which the animal was alive."""
    first, last, total = row.argmax(), np.flatnonzero(row).max(initial=0), 0
    for end in range(last, len(row)):
        alive = survival ** (end - first) * (1 - survival) ** (end < len(row) - 1)
        total += alive * np.where(row[first + 1 : end + 1], capture, 1 - capture).prod()
    return total * row.any()


def test_a_capture_history_is_drawn_given_its_first_capture(tmp_path):
    data, rows = drawn(7, "caught", tmp_path)
    every, firsts = np.array(list(product((0, 1), repeat=4))), data["caught"].argmax(axis=1)
    chances = np.array([history_chance(row, expit(a), expit(b)) * (row.argmax() == firsts) for row in every])
    assert (rows.argmax(axis=2) == firsts).all()
    assert_patterns_have_chances(rows, chances)


def test_one_likelihood_that_is_not_normalised_spoils_no_other(tmp_path):
    model = model_of(8, tmp_path)
    check = model.self_check(draws_at(POINTS))
    assert {each.name: each.has_replicate for each in check.outcomes} == {"k": True, "bad": False}
    made = model.with_outcomes(check.outcomes).pointwise(SAME, replicate=True)
    assert made["bad"].replicate is None and made["k"].replicate.mean() == pytest.approx(2, abs=0.06)


def long_histories(count=60, width=20):
    random = np.random.default_rng(1)
    since = np.arange(width) - random.integers(width - 1, size=(count, 1))
    is_alive = (since >= 0) & (since < random.geometric(0.4, (count, 1)))
    return 1.0 * (is_alive & ((since == 0) | (random.random(since.shape) < 0.4)))


def test_a_sample_of_long_rows_gives_their_sums():
    rows = long_histories()
    tried = patterns(rows, np.arange(2.0), is_given_start=True)
    chances = tried.weights * np.apply_along_axis(history_chance, 2, tried.values)
    recaptures = [0.4 * (0.6 ** np.arange(1, 20 - first)).sum() for first in rows.argmax(axis=1)]
    assert tried.is_a_sample and tried.come_to_one(chances.sum(axis=0)[None]).all()
    assert (chances * (tried.values.sum(axis=2) - 1)).sum() == pytest.approx(sum(recaptures), rel=0.01)


def test_long_rows_whose_terms_lack_a_constant_are_found_out():
    def terms(values):
        return np.log(0.95 * np.apply_along_axis(history_chance, 1, values))[None]

    assert summing_to_one(terms, long_histories(15), np.arange(2.0))[0] is None


def test_a_visit_that_was_not_made_keeps_its_code():
    rows = np.array([[1.0, 0, 2], [0, 0, 1], [2, 2, 1]])
    chances = np.log([1, 0.3, 0.7])
    tried, totals = summing_to_one(lambda values: chances[values.astype(int)].sum(axis=1)[None], rows, np.arange(3.0))
    np.testing.assert_allclose(totals, 1)
    assert ((tried.values == 0) == (rows == 0)).all() and tried.weights.sum(axis=0).tolist() == [4, 2, 8]
