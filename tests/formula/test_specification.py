"""What a formula may say beyond a plain regression, and what is refused. Nothing here compiles."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from formula_models import bind, binder, numbered

from bayesmake.base.errors import UserError
from bayesmake.checks.predict.arithmetic import summarise
from bayesmake.config.report import Interval
from bayesmake.config.study import ModelSettings
from bayesmake.page import data_section

RANDOM, N = np.random.default_rng(17), 40
ROWS = pd.DataFrame(
    {
        "y": RANDOM.gamma(2, size=N).round(3) + 0.01,
        "x": RANDOM.normal(size=N).round(3),
        "k": RANDOM.poisson(2, N),
        "g": np.resize(["a", "b"], N),
        "mood": np.resize(["low", "mid", "high"], N),
        "score": np.resize([10, 2, 1, 5], N),
        "status": np.resize([1, 2, 2], N),
        "died": np.resize([0, 1, 1], N),
        "gappy": np.where(np.arange(N) % 8 == 3, np.nan, RANDOM.normal(size=N)),
    }
)


@pytest.mark.parametrize(
    ("formula", "family", "said"),
    [
        ("y | cens(status) ~ x", "weibull", "write `cens(status == 1)`"),
        ("y | cens(status == 0) ~ x", "weibull", "write `cens(status == 1)`"),
        ("y | cens(1 - status) ~ x", "weibull", "write `cens(status == 1)`"),
        ("y | cens(1 - pmin(k, 2)) ~ x", "weibull", "cens(pmin(k, 2) != 2)"),
        ("y ~ x + cens(died)", "weibull", "belongs on the left"),
        ("k ~ x | g", "zero_inflated_poisson", "zi ~ z"),
        ("y | cens(k >= 0) ~ x", "weibull", "censors every row"),
        ("y ~ g + s(x) + s(x, by = g)", None, "its own straight line"),
        (["log(y) ~ mi(gappy)", "gappy | mi() ~ y"], None, "cannot predict its own predictor"),
        (["y ~ mi(gappy) + I(gappy^2)", "gappy | mi() ~ x"], None, "in no other way"),
        ("y | cens(died) ~ x", "weibull", "write `cens(died == 0)`"),
        ("y | cens(k) ~ x", "weibull", "takes 0 for a known value, 1 for right"),
        ("y | cens(g) ~ x", "weibull", 'cens(g == "a")'),
        ("y | cens(2 * died) ~ x", "weibull", "Give the column of upper ends"),
        ("y | cens(2 * died, y - 1) ~ x", "weibull", "missing or below the outcome in row 2"),
        ("Surv(y, died) ~ x", "weibull", "cens(status == 0)"),
        ("k | cens(died == 0) ~ x", "poisson", "`cens()` does not go with the poisson family"),
        ("y | cens(died == 0) + trunc(lb = 0) ~ x", "gamma", "`trunc()` cannot be combined with `cens()`"),
        ("y | trunc() ~ x", None, "needs a limit"),
        ("y | trunc(lower = 0) ~ x", None, "takes `lb` and `ub`"),
        ("y | trunc(lb = 1) ~ x", None, "below the `lb` of `trunc()` in row"),
        ("y | trunc(lb = 9, ub = 1) ~ x", None, "leave no room"),
        ("y | se(x) ~ 1", None, "must be above 0"),
        ("y | weights(x) ~ 1", None, "must be 0 or more"),
        ("y | weights(k) + weights(k) ~ 1", None, "given twice"),
        ("k | rate(y) ~ x", "poisson", "offset(log(exposure))"),
        ("k ~ x", "beta_binomial", "needs the trials"),
        ("k ~ x", "lognormal", "`hurdle_gamma` or `hurdle_lognormal`"),
        ("0 * k ~ x", "hurdle_poisson", "0 in every row"),
        ("mood ~ x", None, "`family: cumulative`"),
        ("mood ~ x", "cumulative", "ordered(mood, levels = c("),
        ("ordered(mood) ~ x", "cumulative", "only the alphabet"),
        ("y ~ mo(factor(mood))", None, "only the alphabet"),
        ("y ~ x", "cumulative", "whole numbers or ordered levels"),
        ("k ~ 0 + x", "cumulative", "thresholds"),
        ("mood ~ offset(x)", "categorical", "takes no `offset()`"),
        ("y ~ mo(died)", None, "needs three levels"),
        ("y ~ s(died)", None, "needs 3 distinct values"),
        ("y ~ s(x, k = 50)", None, "needs 50 distinct values"),
        ("y ~ s(x, k)", None, "a smooth is of one variable"),
        ("y ~ s(g, bs = 're')", None, "write `(1 | group)`"),
        ("y ~ s(x):g", None, "s(x, by = group)"),
        ("y ~ log(s(x))", None, "a term of its own"),
        ("y ~ (mo(k) | g)", None, "cannot be part of a grouping term"),
        ("y ~ mo(k):mo(score)", None, "cannot be in one interaction"),
        ("y ~ t2(x, k)", None, "do not offer `t2()`"),
        ("y ~ me(x, y)", None, "do not offer `me()`"),
        ("y ~ (1 | gr(g))", None, "do not offer `gr()`"),
        ("y ~ (1 | p | g)", None, "`|ID|`"),
        ("y ~ 0 + Intercept + x", None, "Keep the usual intercept"),
        ("bf(y ~ x, sigma ~ x)", None, "Several formulas go in a list"),
        ("y ~ mi(gappy)", None, "gappy | mi() ~ 1"),
        (["y ~ x", "gappy | mi() ~ x"], None, "no other formula has `mi(gappy)`"),
        (["y ~ gappy", "gappy | mi() ~ x"], None, "write `mi(gappy)`"),
        (["y ~ mi(g)", "g | mi() ~ x"], None, "needs numbers"),
        (["y ~ mi(gappy)", "gappy | mi() ~ y"], None, "also a predictor"),
        (["y ~ mi(x)", "x | mi() ~ mi(gappy)", "gappy | mi() ~ mi(x)"], None, "in a circle"),
        (["y ~ x", "shape ~ x"], None, "other parameters (`sigma`)"),
        (["y | se(y) ~ x", "sigma ~ x"], None, "se(s, sigma = TRUE)"),
        (["y ~ x", "sigma ~ x", "sigma ~ g"], None, "the same left side"),
        (["y ~ x", "sigma ~ x + I(2 * x)"], None, "The design of `sigma` is rank-deficient"),
    ],
)
def test_what_is_not_offered_is_refused_by_name(formula, family, said):
    with pytest.raises(UserError, match=re.escape(said)):
        bind(formula, ROWS, family=family)


@pytest.mark.parametrize(
    ("priors", "said"),
    [
        ({"zi ~ Intercept": "beta(1, 1)"}, "is a log-odds"),
        ({"b_zi_Intercept": "normal(0, 1)"}, "Did you mean `zi ~ Intercept`?"),
        ({"sd_g__Intercept": "normal(0, 1)"}, "Did you mean `sd(Intercept | g)`?"),
    ],
)
def test_a_prior_as_brms_has_it_gets_its_remedy(priors, said):
    with pytest.raises(UserError, match=re.escape(said)):
        bind(["k ~ (1 | g)", "zi ~ x"], ROWS, family="zero_inflated_poisson", priors=priors)


def test_families_may_be_spelt_as_in_brms():
    spelt = ["negbinomial", "hurdle_negbinomial()", "Gamma"]
    found = [ModelSettings(formula="y ~ x", family=each).family for each in spelt]
    assert found == ["negative_binomial", "hurdle_negative_binomial", "gamma"]
    for family, said in [("zero_inflated_beta", "do not offer brms's"), ("cumulative(probit)", "under `link:`")]:
        with pytest.raises(ValueError, match=said):
            ModelSettings(formula="y ~ x", family=family)


def test_commas_inside_a_call_do_not_split_a_list_of_formulas():
    model = ModelSettings(
        **yaml.safe_load("formula: [y | trunc(lb = 0, ub = 9) ~ s(x, by = g, k = 5), sigma ~ poly(x, 2)]")
    )
    assert model.formulas == ["y | trunc(lb = 0, ub = 9) ~ s(x, by = g, k = 5)", "sigma ~ poly(x, 2)"]


@pytest.mark.parametrize(
    ("outcome", "levels"),
    [
        ("score", ["1", "2", "5", "10"]),
        ("ordered(score)", ["1", "2", "5", "10"]),
        ("ordered(score, levels = c(10, 5, 3, 2, 1))", ["10", "5", "2", "1"]),
        ('factor(mood, levels = c("low", "mid", "high"))', ["low", "mid", "high"]),
        ('ordered(g, levels = c("a", "b"))', ["a", "b"]),
        ("from_r", ["a", "b"]),
    ],
)
def test_ordinal_levels_keep_the_order_that_was_meant(outcome, levels):
    rows = ROWS.assign(from_r=pd.Categorical(ROWS.g, ordered=True))
    bound = bind(f"{outcome} ~ x", rows, family="cumulative")
    column = next(name for name in ("score", "mood", "from_r", "g") if name in outcome)
    assert [levels[code - 1] for code in bound.values["y"]] == rows[column].astype(str).tolist()
    assert bound.labels.elements["cuts"][0] == f"Intercept[{levels[0]}|{levels[1]}]"


def test_every_spelling_of_censoring_is_one():
    sides = np.resize(["none", "Right", "left", "interval"], N)
    rows = ROWS.assign(
        side=sides, code=np.resize([0, 1, -1, 2], N), end=np.where(sides == "interval", ROWS.y + 1, np.nan)
    )
    words, codes = (bind(f"y | cens({each}, end) ~ x", rows, family="weibull").values for each in ("side", "code"))
    assert words["censoring"].tolist() == codes["censoring"].tolist() == rows.code.tolist()
    np.testing.assert_array_equal(words["interval_end"], rows.end.fillna(rows.y).where(sides == "interval", rows.y))


def test_an_interval_from_zero_or_to_infinity_is_one_sided():
    rows = ROWS.assign(start=np.resize([0, 1, 2], N), end=np.resize([1, 2, np.inf], N))
    values = bind("start | cens(2, end) ~ x", rows, family="lognormal").values
    assert (values["censoring"][:3].tolist(), values["y"][:3].tolist()) == ([-1, 2, 1], [1, 1, 2])


def test_weights_that_are_counts_become_cases_that_keep_their_rows():
    bound = bind("y | weights(k) ~ x + (1 | g)", ROWS)
    cases = ROWS.loc[ROWS.index.repeat(ROWS.k)]
    np.testing.assert_array_equal(bound.values["X"][:, 1], cases.x)
    assert bound.rows("y", np.arange(len(cases))).tolist() == (cases.index + 1).tolist()
    assert bound.values["Z"].shape == (1, bound.values["N"]) and (bound.values["weights"] == 1).all()
    assert bind("y | weights(k / 2) ~ x", ROWS).values["weights"].tolist() == (ROWS.k / 2).tolist()


@pytest.mark.parametrize("family", ["poisson", "cumulative", "gaussian"])
def test_counts_and_the_rows_that_they_stand_for_get_the_same_priors(family):
    rows = ROWS.assign(n=np.resize([50, 1, 0, 2, 1], N), rare=np.arange(N) % 10 == 1)
    short = bind("score | weights(n) ~ x + rare", rows, family=family).values
    long = bind("score ~ x + rare", rows.loc[rows.index.repeat(rows.n)], family=family).values
    for name in {"centring", "beta_prior", "cut_prior", "cut_shift", "sigma_prior"} & long.keys():
        np.testing.assert_allclose(short[name], long[name], atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("formula", "family", "said"),
    [
        ('ifelse(mood == "low", 10, score) ~ mood + x', "cumulative", "predicted perfectly by `mood`"),
        ('ifelse(mood == "low", 5, score) ~ mood + x', "cumulative", None),
        ('y | cens(mood == "mid" | k > 2) ~ mood + x', "weibull", "censoring is predicted perfectly by `mood`"),
        ('y | cens(mood != "mid" & k > 2) ~ mood + x', "weibull", None),
        ("y ~ s(x, by = g)", None, "Add `g` itself"),
        ("y | cens(k > 99) ~ x", "weibull", "censors no row"),
    ],
)
def test_a_coefficient_that_rests_on_its_prior_is_flagged(formula, family, said):
    warnings = bind(formula, ROWS, family=family).account.warnings
    assert said in warnings[0] if said else not warnings


def test_the_mean_of_ordered_levels_is_in_their_own_numbers():
    chances = np.tile([0.5, 0.25, 0.25], (4, 1, 1))
    for levels, mean in [(["0", "25", "100"], 31.25), (["low", "mid", "high"], 1.75)]:
        table = summarise(np.array([[1.0], [1], [2], [3]]), chances, levels, Interval())
        assert table["mean"][0] == mean


def test_a_smooth_goes_on_as_a_straight_line_and_ignores_units():
    model, far = binder("y ~ s(x)", ROWS), numbered({"x": [5, 6, 7, ROWS.x[0]]})
    basis, new = model.training().values["basis"], model.new(far).values["basis"]
    np.testing.assert_allclose(new[0] - new[1], new[1] - new[2], atol=1e-9)
    np.testing.assert_allclose(new[3], basis[0])
    other = bind("y ~ s(1e6 * x + 1e9)", ROWS).values["basis"]
    np.testing.assert_allclose(other @ other.T, basis @ basis.T, atol=1e-4)


def test_a_fitted_row_keeps_its_gap_and_a_new_one_needs_a_value():
    model = binder(["y ~ mi(gappy) * g", "gappy | mi() ~ x"], ROWS)
    fitted = model.training()
    assert fitted.labels.elements["imputed"][:2] == ["missing(gappy)[row 4]", "missing(gappy)[row 12]"]
    again = model.new(fitted.dataset.take(np.array([11, 0, 3]))).values
    assert again["mi_at"].tolist() == [[3, 1, 2]] * 2 and again["mi_times"].tolist() == [[1, 1, 1], [1, 0, 1]]
    assert model.new(numbered({"gappy": [2.0], "g": ["b"]})).values["X"][0, :4].tolist() == [1, 2, 1, 2]
    with pytest.raises(UserError, match="`gappy` has missing values"):
        model.new(numbered({"gappy": [2.0, np.nan], "g": "b"}))


def test_an_outcome_with_mi_may_have_gaps_and_their_share_needs_attention():
    account = bind("gappy | mi() ~ x", ROWS).account
    assert account.rows_used == 35
    for used, expected in [(37, True), (38, False)]:
        attention = data_section.section(account.model_copy(update={"rows_used": used}), None).attention
        assert any("dropped for missing values" in each for each in attention) == expected
