"""Columns that play two parts in a formula. Each effect is set against arithmetic on the fit's own draws."""

import numpy as np
import pandas as pd
import pytest
from predictive_study import ran
from scipy import special

from bayesmake import load_study

RANDOM, N = np.random.default_rng(4), 120
ROWS = pd.DataFrame({"block": np.arange(N) // 12, "trt": np.tile(np.repeat(["drug", "placebo"], 6), 10)})
ROWS["before"], ROWS["year"] = RANDOM.normal(50, 10, N).round(1), RANDOM.integers(2001, 2016, N)
ROWS["after"] = (ROWS.before * np.where(ROWS.trt == "drug", 0.7, 1) + RANDOM.normal(0, 3, N)).round(1)
ROWS["s"], ROWS["f"] = np.sort(RANDOM.integers(5, 50, N)), RANDOM.integers(0, 3, N)
ROWS["n"], ROWS["low"], ROWS["high"] = ROWS.s + ROWS.f, 1 * (ROWS.year < 2006), 1 * (ROWS.year > 2010)
COLUMNS = {"change": "after - before", "arm": 'relevel(factor(trt), ref = "placebo")', "decade": "floor(year / 10)"}
MODELS = {
    "baseline": {"formula": "change ~ trt * before"},
    "relevelled": {"formula": "log(after) ~ arm + before", "effects": {"e": {"of": "trt", "by": "high"}}},
    "pairs": {"formula": "cbind(s, f) ~ trt + low + high", "family": "binomial"},
    "risk": {"formula": "s | trials(n) ~ trt", "family": "binomial", "effects": {"e": {"of": "trt", "at": {"n": 1}}}},
    "split": {"formula": "after ~ trt + (1 | block / trt)"},
    "decades": {"formula": "after ~ before + (1 | decade)", "predict": "new"},
}
pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    datasets = {"d": {"file": "d.csv", "columns": COLUMNS}, "new": {"file": "new.csv"}}
    models = {name: model | {"datasets": "d"} for name, model in MODELS.items()}
    files = {"d.csv": ROWS, "new.csv": "before\n50\n"}
    return ran(tmp_path_factory.mktemp("formulas"), datasets, models, files, steps=("effects", "predict"))


def effect_and_beta(study, model, label):
    found = load_study(study.folder).fit(model).effect_draws.sel(effect=label)
    return found.values, np.moveaxis(study.draws(model)["beta"][:, found.draw - 1], 2, 0)


def test_a_baseline_that_is_part_of_the_outcome_is_still_a_predictor(study):
    found, beta = effect_and_beta(study, "baseline", "trt")
    np.testing.assert_allclose(found, beta[1] + beta[3] * ROWS.before.mean(), rtol=1e-8)
    assert "before" in study.effects("baseline").index


def test_a_factor_keeps_its_reference_and_a_log_has_no_ratio(study):
    found, beta = effect_and_beta(study, "relevelled", "e[1]")
    np.testing.assert_allclose(found, beta[1], rtol=1e-8)
    table = study.effects("relevelled")
    assert "ratio" not in set(table.scale) and table.sd["e[1 - 0]"] == 0 and np.isnan(table.p_positive["e[1 - 0]"])


def test_every_row_keeps_its_trials_and_stays_in_one_level(study):
    found, beta = effect_and_beta(study, "pairs", "low")
    rest = beta[0][..., None] + beta[1][..., None] * (ROWS.trt == "placebo").to_numpy()
    change = special.expit(rest + beta[2][..., None]) - special.expit(rest)
    np.testing.assert_allclose(found, change @ ROWS.n.to_numpy() / N, atol=1e-9)


def test_one_trial_gives_a_difference_in_risk(study):
    found, beta = effect_and_beta(study, "risk", "e")
    np.testing.assert_allclose(found, special.expit(beta[0] + beta[1]) - special.expit(beta[0]), atol=1e-12)


def test_in_a_split_plot_a_row_stays_in_its_plot(study):
    found, beta = effect_and_beta(study, "split", "trt")
    np.testing.assert_allclose(found, beta[1], rtol=1e-8)


def test_a_new_group_is_never_a_fitted_one(study):
    state, message = study.status("decades", "predict")
    assert state == "inapplicable" and "names a new group" in message
