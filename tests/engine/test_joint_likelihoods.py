"""Likelihoods that are written for many observations at once, divided into terms and set against SciPy."""

import numpy as np
import pytest
from derivation_cases import POINTS, D, N, draws_at, model_of, program_text
from scipy import stats
from scipy.special import expit

from bayesmake.base.draws import Draws
from bayesmake.engine.model import Model
from bayesmake.program.inspection import inspect_text

a, b, s = POINTS[0]
DRAWS = draws_at(POINTS)
JOINT = program_text(
    """matrix[2, 2] moves = [[inv_logit(a), inv_logit(-a)], [0.3, 0.7]]; matrix[2, N] fits;
    for (t in 1:N) for (j in 1:2) fits[j, t] = normal_lpdf(y[t] | j * b, s);
    target += hmm_marginal(fits, moves, [0.5, 0.5]');
    array[N] vector[2] so_far;
    for (j in 1:2) so_far[1, j] = log(0.5) + normal_lpdf(z[1] | j * b, s);
    for (t in 2:N) for (j in 1:2)
      so_far[t, j] = log_sum_exp(so_far[t - 1] + log(moves[:, j])) + normal_lpdf(z[t] | j * b, s);
    target += log_sum_exp(so_far[N]);
    { matrix[N, N] near = add_diag(gp_exp_quad_cov(to_array_1d(x), s, 1.0), 0.2);
      pos ~ multi_normal_cholesky(a + b * x, cholesky_decompose(near)); }"""
)


@pytest.mark.parametrize("name", ["y", "z"])
@pytest.mark.long
def test_a_hidden_markov_model_has_a_term_for_each_step(name, tmp_path):
    states, expected = np.array([0.5, 0.5]), []
    for value in getattr(D, name):
        joint = states * stats.norm.pdf(value, [b, 2 * b], s)
        expected.append(np.log(joint.sum()))
        states = joint / joint.sum() @ [[expit(a), expit(-a)], [0.3, 0.7]]
    model = model_of(JOINT, tmp_path)
    np.testing.assert_allclose(model.pointwise(DRAWS, log_lik=True)[name].log_lik[0], expected)
    assert model.self_check(DRAWS).findings == []


@pytest.mark.long
def test_each_element_of_a_gaussian_process_is_scored_given_the_others(tmp_path):
    mean, near = a + b * D.x, s**2 * np.exp(-((D.x[:, None] - D.x) ** 2) / 2) + 0.2 * np.eye(N)
    others = [stats.multivariate_normal.logpdf(D.pos[k], mean[k], near[k][:, k]) for k in ~np.eye(N, dtype=bool)]
    found = model_of(JOINT, tmp_path).pointwise(draws_at([POINTS[0]] * 3000), log_lik=True, replicate=True)["pos"]
    np.testing.assert_allclose(found.log_lik[0], stats.multivariate_normal.logpdf(D.pos, mean, near) - others)
    np.testing.assert_allclose(np.cov(found.replicate.T), near, atol=0.08)


MERGED = """
data { vector[3] x_obs; array[3] int at; array[2] int gaps; vector[4] y_obs; vector[5] z_in; array[5] int is_gap; }
parameters { real m; vector[2] x_mis; vector[1] y_mis; real z_mis; }
transformed parameters { vector[5] x; x[at] = x_obs; x[gaps] = x_mis; }
model {
  vector[5] y = append_row(y_obs, y_mis);
  array[5] real z;
  m ~ normal(3, 1);
  x ~ normal(m, 2);
  target += normal_lpdf(y | m * x, 1);
  for (i in 1:5) { z[i] = is_gap[i] ? z_mis : z_in[i]; z[i] ~ logistic(i * m, 1); }
}
"""


@pytest.mark.long
def test_data_that_are_merged_with_missing_values_are_never_prior(tmp_path):
    data = {"x_obs": [1.0, 2, 4], "at": [5, 1, 3], "gaps": [2, 4], "y_obs": [0.0, 1, 3, 2]}
    data |= {"z_in": np.arange(5.0), "is_gap": [0, 1, 0, 0, 0]}
    model = Model(inspect_text(MERGED).program, data, 1, tmp_path)
    draws = Draws(["m", "x_mis.1", "x_mis.2", "y_mis.1", "z_mis"], np.array([[[0.5, -1, 3, 2, 0.3], [1, 2, 3, 4, 5]]]))
    x, found = np.array([2, -1, 4, 3, 1]), model.pointwise(draws, log_lik=True, expected=True)
    np.testing.assert_allclose(found["x_obs"].log_lik[0], stats.norm.logpdf([2, 4, 1], 0.5, 2))
    np.testing.assert_allclose(found["y_obs"].expected[0], 0.5 * x[:4])
    np.testing.assert_allclose(found["z_in"].log_lik[0], stats.logistic.logpdf([0, 2, 3, 4], [0.5, 1.5, 2, 2.5]))
    prior = stats.norm.logpdf([0.5, -1, 3, 2], [3, 0.5, 0.5, 0.5], [1, 2, 2, 1]).sum() + stats.logistic.logpdf(0.3, 1)
    assert model.log_prior(draws)[0] == pytest.approx(prior)
    assert model.observed(draws)["x_obs"].index.tolist() == [1, 2, 0] and model.self_check(draws).findings == []


def test_a_merged_predictor_is_simulated_forwards_and_shown_as_it_was_written():
    text = """data { vector[3] x_obs; vector[5] y; } parameters { real m; vector[2] x_mis; }
    transformed parameters { vector[5] x = append_row(x_obs, x_mis); } model { x ~ normal(m, 1); y ~ normal(x, 1); }"""
    found = inspect_text(text)
    assert found.program.feeds_back and [each.name for each in found.program.outcomes] == ["x_obs", "y"]
    assert [(each.text, each.loops, each.conditions) for each in found.notes.statements] == [
        ("x ~ normal(m, 1)", [], []),
        ("y ~ normal(x, 1)", [], []),
    ]
    assert [each.left for each in found.notes.definitions] == ["x"]
