"""PSIS-LOO and the comparison against R's loo, and refits against closed forms."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesmake.checks.compare.ranking import Contender, compare, stacking_weights
from bayesmake.checks.loo.estimates import UnitEstimates, bridged, importance_sampled
from bayesmake.checks.loo.repair import Repair, folds
from bayesmake.checks.loo.step import summarise
from bayesmake.checks.loo.units import Units, fingerprint
from bayesmake.checks.shared.moment_matching import matched
from bayesmake.checks.shared.psis import k_threshold, smoothed

FROM_R = Path(__file__).parent / "fixtures"
ANSWERS = json.loads((FROM_R / "answers.json").read_text(encoding="utf-8"))


def singly(n):
    return Units.gather("observation", np.arange(n), np.arange(n))


def entry(model, estimates, values, **differently):
    n = len(values)
    described = {"units": singly(n), "rows": np.arange(n), "scale": "density"} | differently
    validated = SimpleNamespace(
        name="y",
        units=singly(n),
        places=lambda units: [f"row {unit + 1}" for unit in units],
        own_parameters=[],
        has_gaps=False,
        fingerprint=fingerprint(values=np.asarray(values), **described),
    )
    repair = Repair(["psis"] * len(estimates.elpd), threshold=0.5, obstacles=["repair is off"])
    return Contender(model, summarise(validated, estimates, repair, draws=900, parameters=3), estimates.elpd)


def with_elpd(elpd, pareto_k=None):
    elpd = np.asarray(elpd, dtype=float)
    return UnitEstimates(elpd, elpd, np.zeros(len(elpd)) if pareto_k is None else pareto_k, np.zeros(len(elpd)))


@pytest.fixture(scope="module")
def stored():
    data = pd.read_csv(FROM_R / "data.csv")
    design = np.column_stack([np.ones(len(data)), data.x, data.z])
    entries = []
    for model, draws in zip(ANSWERS["models"], np.split(pd.read_csv(FROM_R / "draws.csv").to_numpy(), 3), strict=True):
        log_lik = stats.norm.logpdf(data.y, draws[:, :3] @ design.T, draws[:, 3:])
        estimates = importance_sampled(log_lik, chains=1)
        entries.append((entry(model, estimates, data.y), estimates))
    return entries


def test_psis_loo_matches_r(stored):
    for each, estimates in stored:
        expected = ANSWERS["models"][each.model]
        assert estimates.elpd == pytest.approx(expected["pointwise"], abs=1e-7)
        assert estimates.pareto_k == pytest.approx(expected["pareto_k"], abs=1e-7)
        assert (each.loo.elpd, each.loo.se, each.loo.p_loo) == pytest.approx(
            (expected["elpd"], expected["se"], expected["p_loo"])
        )
        assert each.loo.influential[0].place == f"row {np.argmax(expected['pareto_k']) + 1}"
        assert each.loo.unrepaired == sum(k > 0.5 for k in expected["pareto_k"])


def test_comparison_matches_r(stored):
    (group,) = compare("data", [each for each, _ in stored], []).outcomes[0].groups
    assert [each.model for each in group.models] == ANSWERS["order"]
    assert [each.elpd_diff for each in group.models] == pytest.approx(ANSWERS["elpd_diff"])
    assert [each.se_diff for each in group.models] == pytest.approx(ANSWERS["se_diff"])
    assert [each.weight for each in group.models] == pytest.approx(ANSWERS["weights"], abs=1e-3)


@pytest.mark.parametrize("times", [1, 1000])
def test_stacking_finds_the_share_that_each_model_explains(times):
    elpd = np.array([[0, -800, -900]] * 30 * times + [[-800, 0, -900]] * 70 * times, dtype=float)
    assert stacking_weights(elpd) == pytest.approx([0.3, 0.7, 0], abs=1e-6)
    assert stacking_weights(np.ones((5, 2))) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("gap", "noise", "standing"), [(3.9, 0.001, "alike"), (10, 1.0, "unclear"), (10, 0.1, "worse")]
)
def test_a_difference_counts_if_it_is_large_and_clear(gap, noise, standing):
    behind = -gap / 100 + noise * np.resize([1, -1], 100)
    entries = [entry("b", with_elpd(behind), np.arange(100)), entry("a", with_elpd(np.zeros(100)), np.arange(100))]
    (group,) = compare("data", entries, []).outcomes[0].groups
    assert [(each.model, each.standing) for each in group.models] == [("a", "best"), ("b", standing)]


@pytest.mark.parametrize(
    ("values", "differently", "reason"),
    [
        ([1, 2, 3], {}, "3 observations, not 4"),
        ([1, 2, 3, 4], {"rows": np.array([0, 1, 2, 5])}, "other rows"),
        (np.log([1, 2, 3, 4]), {}, "another scale"),
        ([100, 200, 300, 400], {}, "another scale"),
        ([1, 2, 3, 4], {"scale": "probability"}, "a probability, not a density"),
        ([1, 2, 3, 4], {"scale": "partly censored density"}, "censored"),
        ([1, 2, 3, 4], {"units": Units.gather("g", np.arange(4), np.array([0, 0, 1, 1]))}, "another unit"),
    ],
)
def test_other_observations_are_never_ranked_together(values, differently, reason):
    odd = entry("odd", with_elpd(np.ones(len(differently.get("units", values)))), values, **differently)
    usual = [entry(name, with_elpd(np.zeros(4)), [1, 2, 3, 4]) for name in "ab"]
    first, second = compare("data", [odd, *usual], []).outcomes[0].groups
    assert [each.model for each in first.models] == ["a", "b"]
    assert reason in second.apart_because


def test_renumbered_levels_are_the_same_observations():
    described = [fingerprint(singly(3), np.arange(3), np.array(y), "probability") for y in ([0, 1, 0], [1, 2, 1])]
    assert described[0] == described[1]


def test_constant_tied_and_broken_terms_get_weights():
    noise = np.random.default_rng(0).normal(size=1000)
    one_rules = np.where(np.arange(1000) == 3, -5000, noise)
    terms = [np.full(1000, np.log(0.5)), 1e-12 * noise**3, np.sign(noise), one_rules, np.where(noise > 2, np.nan, 0)]
    log_weights, pareto_k = smoothed(np.column_stack(terms))
    assert np.exp(log_weights).sum(axis=0) == pytest.approx(1)
    assert pareto_k[:3].tolist() == [0, 0, 0]
    assert (pareto_k[3:] > 1).all()
    assert smoothed(-1e-6 * np.exp(3 * noise)[:, None])[1] == 0
    assert np.isinf(smoothed(noise[:10, None])[1]).all()
    assert (k_threshold(100), k_threshold(4000)) == (0.5, 0.7)


def normal_mean(y, random, draws=2000):
    """Posterior draws of the mean of unit normals, under a flat prior."""
    return random.normal(np.mean(y), 1 / np.sqrt(len(y)), (draws, 1))


def exact_elpd(left_out, kept):
    return stats.norm.logpdf(left_out, np.mean(kept), np.sqrt(1 + 1 / len(kept)))


def test_the_monte_carlo_error_is_that_of_repeated_runs():
    random = np.random.default_rng(1)
    y = random.normal(size=12)
    runs = [importance_sampled(stats.norm.logpdf(y, normal_mean(y, random, 1000)), chains=4) for _ in range(100)]
    totals = [run.elpd.sum() for run in runs]
    assert np.mean(totals) == pytest.approx(sum(exact_elpd(y[i], np.delete(y, i)) for i in range(12)), abs=0.02)
    assert np.mean([run.mcse for run in runs]) == pytest.approx(np.std(totals), rel=0.25)


@pytest.mark.parametrize("left_out", [[4.0], [16.0], [9.0, -1.0, 7.0]])
def test_a_refit_gives_the_exact_elpd_with_an_honest_error(left_out):
    random = np.random.default_rng(2)
    kept = random.normal(size=10)
    runs = [
        bridged(*(stats.norm.logpdf(left_out, normal_mean(y, random)) for y in (kept, [*kept, *left_out])), chains=2)
        for _ in range(40)
    ]
    errors = np.array([elpd for elpd, _ in runs]) - exact_elpd(left_out, kept)
    assert (np.abs(errors.mean(axis=0)) < 3 * errors.std(axis=0) / np.sqrt(len(runs))).all()
    assert errors.std(axis=0).max() < 0.25
    assert np.sqrt(np.mean([variance for _, variance in runs])) == pytest.approx(errors.sum(axis=1).std(), rel=0.4)


def test_moved_draws_keep_their_bounds_and_their_density():
    random = np.random.default_rng(0)
    support = np.transpose([[-np.inf, 1, -np.inf, 0, np.nan], [np.inf, np.inf, 3, 2, np.nan]])
    draws, target = 1 + random.beta(2, 5, (50, 5)), 1 + random.beta(9, 1, (70, 5))
    # The last row is a hair away from the first, which gives the map's slope in every parameter.
    draws[-1] = draws[0] + 1e-7
    moved, log_jacobian = matched(draws, target, support)
    assert moved[:, 0].mean() == pytest.approx(target[:, 0].mean())
    assert (moved[:, 4] == draws[:, 4]).all()
    assert not ((moved <= support[:, 0]) | (moved >= support[:, 1])).any()
    assert log_jacobian[0] == pytest.approx(np.log((moved[-1] - moved[0]) / 1e-7).sum(), abs=1e-4)


def test_few_high_k_get_a_refit_each_and_many_share_the_folds():
    def planned(high, refits, own=False):
        estimates = with_elpd(np.zeros(8), np.isin(np.arange(8), high) * 0.9)
        return [fold.tolist() for fold in folds(estimates, 0.7, refits, own)]

    assert planned([], 3) == planned([2], 0) == planned([2, 5], 1) == []
    assert planned([2, 5], 3) == [[2], [5]]
    assert planned([], 8, own=True) == [[unit] for unit in range(8)]
    for dealt, units in [(planned([0, 2, 5, 6], 3), [0, 2, 5, 6]), (planned([], 3, own=True), list(range(8)))]:
        assert sorted(np.concatenate(dealt)) == units
        assert len(dealt) == 3 and np.ptp(list(map(len, dealt))) == 1


@pytest.mark.parametrize("subjects", [np.tile(np.arange(20), 5), np.repeat(np.arange(20), 5)])
def test_no_fold_takes_a_whole_subject_however_the_file_is_sorted(subjects):
    dealt = folds(with_elpd(np.zeros(100)), 0.7, 10, True)
    assert max(np.bincount(subjects[fold]).max() for fold in dealt) < 5


def test_units_sum_their_terms_and_skip_the_rest():
    units = Units.gather("g", np.array([0, 1, 3, 4]), np.array([0, 1, 0, 2]))
    log_lik = 10.0 ** np.arange(5)[None]
    assert units.summed(log_lik).tolist() == [[1001, 10, 10000]]
    assert units.only(np.array([0, 2])).summed(log_lik).tolist() == [[1001, 10000]]
