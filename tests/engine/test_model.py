"""Simulation, new data, the user's own quantities and the self-check, on compiled programs."""

import subprocess

import numpy as np
import pytest
from derivation_cases import CASES, POINTS, D, N, draws_at, learning_probabilities, model_of, program_text, volatility
from scipy import stats

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.engine.cmdstan import read_table
from bayesmake.engine.model import Model
from bayesmake.program.inspection import inspect_text
from bayesmake.toolchain.build import executable

DRAWS = draws_at(POINTS)
a, b, s = POINTS[0]


def simulate(model, count=2000):
    datasets = model.simulate(draws_at([POINTS[0]] * count))
    return datasets, {name: np.array([each.outcomes[name] for each in datasets]) for name in datasets[0].outcomes}


def assert_independent_standard_normal(innovations):
    assert stats.ks_1samp(innovations, stats.norm.cdf, method="asymp").pvalue.min() > 1e-4
    correlations = np.corrcoef(innovations.T) - np.eye(innovations.shape[1])
    assert np.abs(correlations).max() < 4.5 / np.sqrt(len(innovations))


def test_a_simulated_series_feeds_on_its_own_values(tmp_path):
    datasets, outcomes = simulate(model_of(CASES["series"].text, tmp_path))
    y, z, k, logs = (np.array([each.data[name] for each in datasets]) for name in ("y", "z", "k", "pos"))
    logs = np.log(logs)
    assert (y[:, 0] == D.y[0]).all() and (y[:, 1:] == outcomes["y"]).all() and k.dtype.kind == "i"
    counts = stats.poisson(np.exp(a + 0.3 * y))
    innovations = [
        (y[:, 1:] - a - b * y[:, :-1]) / s,
        z / volatility(z, s),
        (logs[:, 1:] - b * logs[:, :-1]) / s,
        stats.norm.ppf(np.random.default_rng(1).uniform(counts.cdf(k - 1), counts.cdf(k))),
    ]
    assert_independent_standard_normal(np.hstack(innovations))


def test_a_simulated_learner_learns_from_its_own_choices(tmp_path):
    datasets, outcomes = simulate(model_of(CASES["learning"].text, tmp_path))
    choices = np.array([each.data["choice"] for each in datasets])
    assert (choices[:, 1, 1:] == D.choice[1, 1:]).all()
    first = np.array([learning_probabilities(choice, b, s) for choice in choices])[:, :, 0]
    is_first = outcomes["choice"] == 1
    for trials in (first < 0.5, first == 0.5, first > 0.5):
        assert abs((is_first - first)[trials].sum()) < 4 * np.sqrt((first * (1 - first))[trials].sum())


def test_simulated_data_keep_the_scaling_that_they_were_made_with(tmp_path):
    model = model_of(CASES["transformed_outcomes"].text, tmp_path)
    data = model.simulate(DRAWS)[0].data
    again = Model(model.program, data, 1, tmp_path).pointwise(DRAWS, log_lik=True)["y"].log_lik[0]
    assert not np.allclose(data["y"], D.y)
    np.testing.assert_allclose(again, CASES["transformed_outcomes"].truth(a, b, s)["y"].law.logpdf(data["y"]))


def test_what_cannot_be_simulated_or_refitted_says_why(tmp_path):
    with pytest.raises(NotApplicable, match="when a simulated `pos` would be censored"):
        _ = model_of(CASES["mixtures_and_censoring"].text, tmp_path).simulate(DRAWS)[0].data
    simulated = model_of(CASES["prepared_outcomes"].text, tmp_path).simulate(DRAWS)[0]
    assert simulated.outcomes["change"].shape == (N,)
    with pytest.raises(NotApplicable, match="`change` is not a variable of the data block"):
        _ = simulated.data


def test_a_draw_that_stan_cannot_simulate_is_reported(tmp_path):
    fine, overflowing = model_of(CASES["glm"].text, tmp_path).simulate(draws_at([[0, 0, 1], [50, 0, 1]]))
    assert fine.failure is None and "poisson_log_rng" in overflowing.failure
    assert np.isnan(overflowing.outcomes["k"]).all()


CENTRED = program_text(
    "pos ~ normal(a + b * (x - mean(x)) + scaled[:, 2] + totals, s);",
    prepared="""matrix[N, 2] scaled; vector[N] totals;
    for (j in 1:2) scaled[:, j] = X[:, j] / sd(X[:, j]);
    for (i in 1:N) totals[i] = sum(X[i]);""",
    transformed="matrix[2, 3] grid = [[1, 2, 3], [4, 5, a]];",
    own="real<lower=0> middle = abs(a + mean(x)); array[2] int pair = {1, 2}; real noise = normal_rng(0, 1);",
)
NEW = {"N": 3, "x": np.array([5.0, 6, 9]), "X": np.array([[1.0, 2], [3, 5], [8, 13]]), "pos": np.ones(3)}


def test_new_rows_keep_the_training_summaries_but_not_sums_within_a_row(tmp_path):
    new = model_of(CENTRED, tmp_path).on_new_data(NEW, DRAWS)
    mean = a + b * (NEW["x"] - D.x.mean()) + NEW["X"][:, 1] / D.X[:, 1].std(ddof=1) + NEW["X"].sum(axis=1)
    np.testing.assert_allclose(new.pointwise(DRAWS, expected=True)["pos"].expected[0], mean)
    np.testing.assert_allclose(new.generated(DRAWS).draws["middle"][0], abs(POINTS[:, 0] + D.x.mean()))


def test_a_learning_model_predicts_other_trials(tmp_path):
    text = CASES["learning"].text.replace("int N;", "int N; int T;").replace("[3, 4]", "[3, T]")
    model = Model(inspect_text(text).program, {**vars(D), "T": 4}, 1, tmp_path)
    new = model.on_new_data({**model.data, "choice": 3 - D.choice}, DRAWS)
    expected = new.pointwise(DRAWS, expected=True)["choice"].expected[0]
    np.testing.assert_allclose(expected, learning_probabilities(3 - D.choice, b, s))


def test_broken_bounds_are_counted(tmp_path):
    datasets, outcomes = simulate(model_of(CENTRED, tmp_path), 20)
    assert [each.violations.get("pos", 0) for each in datasets] == list((outcomes["pos"] < 0).sum(axis=1))
    assert any(each.violations for each in datasets)


def test_the_users_other_quantities_come_under_their_own_names(tmp_path):
    model = model_of(CENTRED, tmp_path)
    assert model.generated(DRAWS).draws.columns == ["middle", "pair.1", "pair.2", "noise"]
    np.testing.assert_array_equal(model.transformed(DRAWS)["grid"][0, 0], [[1, 2, 3], [4, 5, a]])


def sampled(program, data, folder, *options):
    command = [program, "sample", "num_warmup=100", "num_samples=50", "random", "seed=3", "data", f"file={data}"]
    subprocess.run([*command, "output", f"file={folder / 'out.csv'}", *options], check=True, capture_output=True)
    with (folder / "out.csv").open("rb") as file:
        columns, blocks = read_table(file)
        return columns, np.concatenate(list(blocks))


def test_sampling_gives_the_very_draws_of_the_untouched_program(tmp_path):
    text = CASES["learning"].text
    instance = model_of(text, tmp_path).instance()
    derived, untouched = (sampled(built, instance.data, tmp_path) for built in (instance.executable, executable(text)))
    assert derived[0] == untouched[0]
    np.testing.assert_array_equal(derived[1], untouched[1])


@pytest.mark.slow
def test_reduce_sum_gives_the_same_draws_whatever_the_threads(tmp_path):
    rng = np.random.default_rng(1)
    data = {"N": 3000, "x": rng.normal(size=3000), "hit": rng.integers(2, size=3000)}
    instance = model_of(CASES["threaded"].text, tmp_path, **data).instance()
    one, four = (
        sampled(instance.executable, instance.data, tmp_path, "sig_figs=17", f"num_threads={n}") for n in (1, 4)
    )
    np.testing.assert_array_equal(one[1], four[1])


BY_HAND = program_text(
    """for (i in 1:3) panel[i, 1:lengths[i]] ~ normal(a, s); y ~ normal(b, s); log(pos) ~ normal(a, s);
    z ~ normal(a + total / N, s);""",
    prepared="real total = 0; for (i in 1:N) total += x[i];",
    own="""vector[3] log_lik_panel; vector[N] log_lik_y; vector[N] log_lik_pos; real lprior = a;
    matrix[3, 4] panel_rep = [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]; vector[2] y_rep = [0, 0]';
    for (i in 1:3) log_lik_panel[i] = normal_lpdf(panel[i, 1:lengths[i]] | a, s);
    for (i in 1:N) { log_lik_y[i] = normal_lpdf(y[i] | a, s); log_lik_pos[i] = normal_lpdf(log(pos[i]) | a, s); }""",
)


def test_the_users_own_quantities_win_but_for_terms_that_can_be_derived(tmp_path):
    model = model_of(BY_HAND, tmp_path)
    found = model.pointwise(DRAWS, log_lik=True, replicate=True)
    people = [stats.norm.logpdf(row[:length], a, s).sum() for row, length in zip(D.panel, D.lengths, strict=True)]
    np.testing.assert_allclose(np.bincount(model.own_groups("panel", DRAWS), found["panel"].log_lik[0]), people)
    np.testing.assert_allclose(found["y"].log_lik[0], stats.norm.logpdf(D.y, b, s))
    np.testing.assert_allclose(found["pos"].log_lik[0], stats.lognorm.logpdf(D.pos, s, scale=np.exp(a)))
    np.testing.assert_array_equal(found["panel"].replicate[0], [1, 2, 3, 5, 9, 10, 11, 12])
    np.testing.assert_array_equal(model.log_prior(DRAWS), POINTS[:, 0])


def test_own_quantities_that_have_drifted_are_findings(tmp_path):
    model = model_of(BY_HAND, tmp_path)
    shape, drift, no_jacobian = model.self_check(DRAWS).findings
    assert "`y_rep` does not have the shape of `y`" in shape and "`log_lik_y` disagrees" in drift
    assert "`log_lik_pos` disagrees" in no_jacobian
    assert model.pointwise(DRAWS, replicate=True)["y"].replicate.shape == (3, N)


def test_a_mean_that_is_taken_by_hand_keeps_its_training_value(tmp_path):
    model = model_of(BY_HAND, tmp_path)
    two = {name: getattr(D, name)[:2] + 5 for name in ("x", "y", "z", "pos")}
    new = model.on_new_data({**model.data, **two, "N": 2}, DRAWS)
    np.testing.assert_allclose(new.pointwise(DRAWS, expected=True)["z"].expected[0], [a + D.x.mean()] * 2)


DECEPTIVE = program_text(
    """if (one == 1) { vector[N] each; for (j in 1:2) for (i in 1:N) each[i] = normal_lpdf(z[i] | j * a, s);
      target += sum(each); }
    if (one == 2) y ~ normal(b * reverse(y), s);
    if (one == 3) { k ~ poisson(s); k ~ poisson(2 * s); }
    if (one == 4) twice ~ normal(a, s);""",
    prepared="vector[2 * N] twice = append_row(x, x);",
)


def checked(tmp_path, one):
    check = model_of(DECEPTIVE, tmp_path, one=one).self_check(DRAWS)
    return check, {outcome.name: (outcome.has_log_lik, outcome.has_replicate) for outcome in check.outcomes}


def test_terms_that_do_not_add_up_are_left_out(tmp_path):
    check, flags = checked(tmp_path, 1)
    assert flags == {"z": (False, False)} and not check.has_log_prior and "does not add up" in check.findings[0]


def test_observations_that_depend_on_each_other_in_a_circle_are_left_out(tmp_path):
    check, flags = checked(tmp_path, 2)
    assert flags == {"y": (False, False)} and "circle" in check.findings[0]
    with pytest.raises(NotApplicable, match="circle"):
        model_of(DECEPTIVE, tmp_path, one=2).simulate(DRAWS)


def test_an_observation_that_is_stated_twice_has_one_term_and_no_replicate(tmp_path):
    assert checked(tmp_path, 3)[1] == {"k": (True, False)}
    terms = model_of(DECEPTIVE, tmp_path, one=3).pointwise(DRAWS, log_lik=True)["k"].log_lik[0]
    np.testing.assert_allclose(terms, stats.poisson.logpmf(D.k, s) + stats.poisson.logpmf(D.k, 2 * s))


def test_data_that_are_expanded_into_more_observations_stay_apart(tmp_path):
    check, flags = checked(tmp_path, 4)
    assert flags == {"x": (True, True)} and check.outcomes[0].variable is None
    assert len(model_of(DECEPTIVE, tmp_path, one=4).observed(DRAWS)["x"].values) == 2 * N


def test_a_simulator_with_no_data_and_no_parameters_runs(tmp_path):
    program = inspect_text("generated quantities { real u = uniform_rng(0, 1); }").program
    model, nothing = Model(program, {}, 1, tmp_path), Draws([], np.empty((2, 500, 0)))
    assert stats.kstest(model.generated(nothing).draws["u"].ravel(), "uniform").pvalue > 1e-3
    assert model.self_check(nothing).findings == [] and model.observed(nothing) == {}


def test_the_top_level_prior_leaves_out_the_structure_of_a_hierarchy(tmp_path):
    text = """data { vector[2] y; } parameters { real<lower=0> tau; vector[2] z; real m; }
    model { tau ~ normal(1, 2) T[0, ]; z ~ std_normal(); m ~ normal(0, tau); y ~ normal(m + tau * z, 1); }"""
    model = Model(inspect_text(text).program, {"y": [0.0, 1]}, 1, tmp_path)
    draw = Draws(["tau", "z.1", "z.2", "m"], np.array([[[0.7, 0.1, -1, 2]]]))
    top = stats.truncnorm.logpdf(0.7, -0.5, np.inf, 1, 2)
    np.testing.assert_allclose(model.log_prior(draw, top_level=True), [top])
    np.testing.assert_allclose(model.log_prior(draw), [top + stats.norm.logpdf([0.1, -1, 2], 0, [1, 1, 0.7]).sum()])
