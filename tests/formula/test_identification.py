import re

import numpy as np
import pytest
from formula_models import bind, table

from bayesmake.base.errors import UserError

ROWS = table("families")[:200]


def refusal(formula, rows, **model):
    with pytest.raises(UserError) as raised:
        bind(formula, rows, **model)
    return str(raised.value)


@pytest.mark.parametrize(
    ("family", "left", "wrong"),
    [
        ("bernoulli", "bernoulli", 2),
        ("binomial", "binomial | trials(n)", -1),
        ("poisson", "poisson", 1.5),
        ("poisson", "poisson", 3_000_000_000),
        ("negative_binomial", "negative_binomial", -3),
        ("gamma", "gamma", 0),
        ("beta", "beta", 1),
    ],
)
def test_an_outcome_outside_the_support_names_column_and_row(family, left, wrong):
    rows = ROWS.assign(**{family: ROWS[family].astype(float).mask(ROWS.index == 4, wrong)})
    said = refusal(f"{left} ~ age", rows, family=family)
    assert f"outcome `{family}`" in said
    assert f"{wrong} in row 5" in said


def test_other_outcomes_that_cannot_be_modelled():
    assert "exceeds its trials, `n`" in refusal("age | trials(n) ~ 1", ROWS, family="binomial")
    assert "family: bernoulli" in refusal("sex ~ age", ROWS)
    assert "`one` is 1 in every row" in refusal("one ~ age", ROWS.assign(one=1))
    assert "follows exactly from `dose`," in refusal("I(2.2 * dose) ~ age + dose", ROWS)
    assert "log link cannot give" in refusal("student ~ age", ROWS, link="log")
    assert "`logit`, `probit`" in refusal("beta ~ age", ROWS, family="beta", link="identity")


def test_the_problems_of_all_columns_are_told_at_once():
    said = refusal("dose ~ log(age - age) + exp(sex)", ROWS, family="poisson")
    assert len(said.splitlines()) == 3


@pytest.mark.parametrize(
    ("right", "said"),
    [
        ("age + dose + I(2 * age - dose)", "`I(2 * age - dose)` is a linear combination of `age` and `dose`"),
        ("age + one", "`one` is the same in every row"),
        ("sex + male", "`male` is a linear combination of `sex[M]`"),
        ("sex * older", "`sex[M]:older[TRUE]` is 0 in every row"),
        ("age + place", "`place`: it is `here` in every row"),
        ("age + factor(id)", "199 of them for `factor(id)`"),
        ("(1 + one | sex)", "grouping term for `sex` is rank-deficient: `one`"),
        ("(1 | place)", "group `place` has only"),
    ],
)
def test_a_rank_deficient_design_names_the_column(right, said):
    older = (ROWS.age > 50) & (ROWS.sex == "F")
    rows = ROWS.assign(one=7, male=(ROWS.sex == "M") * 1, older=older, place="here", id=range(200))
    assert said in refusal(f"gaussian ~ {right}", rows)


def test_units_and_near_collinearity_are_not_rank_deficiency():
    rows = ROWS.assign(year=ROWS.age + 1950, tiny=ROWS.dose * 1e-12)
    assert bind("gaussian ~ year + I(year^2) + tiny", rows).values["K"] == 4


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_complete_separation_names_only_the_column_that_separates(link):
    rows = ROWS.assign(y=ROWS.age > 47)
    (warning,) = bind("y ~ dose + age + sex", rows, family="bernoulli", link=link).account.warnings
    assert warning.startswith("Complete separation")
    assert set(re.findall("`(.*?)`", warning)) == {"age", "priors:"}


def test_separation_by_a_combination_names_both():
    rows = ROWS.assign(y=ROWS.age - 4 * ROWS.n > 0.5)
    (warning,) = bind("y ~ n + dose + age", rows, family="bernoulli").account.warnings
    assert "by `n` and `age` in every row" in warning


@pytest.mark.parametrize(
    ("family", "left"),
    [("bernoulli", "y"), ("binomial", "y | trials(n)"), ("poisson", "y"), ("negative_binomial", "y")],
)
def test_a_level_with_only_zeros_is_quasi_complete_separation(family, left):
    site = np.where(ROWS.index < 12, "west", np.where(ROWS.index % 2, "east", "north"))
    rows = ROWS.assign(site=site, y=ROWS[family].mask(site == "west", 0))
    (warning,) = bind(f"{left} ~ age + site", rows, family=family).account.warnings
    assert "by `site` in 12 of 200 rows" in warning
    assert "size of `site[west]`," in warning


def test_one_overlapping_row_ends_the_separation():
    rows = ROWS.assign(y=(ROWS.age > 47) ^ (ROWS.index == ROWS.age[ROWS.age > 51].idxmin()))
    assert bind("y ~ age", rows, family="bernoulli").account.warnings == []


@pytest.mark.parametrize("seed", range(40))
def test_separation_agrees_with_a_linear_program(seed):
    from scipy.optimize import linprog

    random = np.random.default_rng(seed)
    x = random.normal(size=(14, 3)).round(seed % 3)
    y = (x.sum(axis=1) + random.logistic(size=14) > 0) * 1
    signed = np.column_stack([np.ones(14), x]) * (2 * y - 1)[:, None]
    is_separated = -linprog(-signed.sum(axis=0), -signed, np.zeros(14), bounds=(-1, 1)).fun > 1e-7
    rows = {"y": y, "a": x[:, 0], "b": x[:, 1], "c": x[:, 2]}
    assert bool(bind("y ~ .", rows, family="bernoulli").account.warnings) == is_separated
