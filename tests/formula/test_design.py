import json
import re

import numpy as np
import pandas as pd
import pytest
from formula_models import FROM_R, answers, bind, binder, binder_of, numbered, table
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesmake.base.errors import UserError
from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.study import ModelSettings
from bayesmake.data.convert import convert
from bayesmake.data.dataset import Dataset
from bayesmake.data.table import tidy_frame
from bayesmake.formula.design import design
from bayesmake.formula.program import stan_program
from bayesmake.formula.specification import Specification
from bayesmake.formula.terms import Formula
from bayesmake.formula.variables import Variables

MATRICES = answers("matrices")
DEFICIENT_IN_R_TOO = ["y ~ a:b", "y ~ 0 + x + x:a"]
ROWS = table("training")


@pytest.mark.parametrize("formula", [each for each in MATRICES if each not in DEFICIENT_IN_R_TOO])
def test_the_model_matrix_is_that_of_r(formula):
    expected, model = MATRICES[formula], binder(formula, ROWS)
    bound = model.training()
    np.testing.assert_allclose(bound.values["X"][:8], expected["first"], atol=1e-8)
    plain = [re.sub(r"[][()`]", "", name) for name in (*bound.labels.elements["beta"], *expected["names"])]
    assert plain[: len(plain) // 2] == plain[len(plain) // 2 :]
    if expected["new"]:
        np.testing.assert_allclose(model.new(numbered(table("new"))).values["X"], expected["new"], atol=1e-8)


def test_generated_formulas_give_the_columns_of_r():
    """R also takes a product with an empty side, such as `-x * z`, and then drops terms without a word."""
    rows = numbered(table("generated"))
    variables, agreed = Variables(Dataset("study", tidy_frame(rows).frame.set_axis(rows.index))), 0
    for line in (FROM_R / "generated.jsonl").read_text(encoding="utf-8").splitlines():
        expected = json.loads(line)
        formula = expected["formula"]
        try:
            found = design(Formula(formula).predictors(list(rows.columns.drop("y"))).terms, variables)
        except UserError as error:
            assert "needs a variable on each side" in str(error) and re.search("[-01]", formula), formula
            continue
        ours, theirs = ([re.sub(r"[][()` ]", "", name) for name in names] for names in (found.names, expected["names"]))
        assert ours == theirs, formula
        np.testing.assert_allclose(
            np.sqrt(np.arange(1, 25)) @ found.matrix, expected["sums"], 1e-6, 1e-9, err_msg=formula
        )
        agreed += 1
    assert agreed > 330


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ (x + z - 1)", "x z"),
        ("y ~ x + (0 + z)", "x z"),
        ("y ~ x %in% b", "Intercept x:b[F] x:b[m]"),
        ("y ~ (0 + b) * x", "b[F] b[m] x b[m]:x"),
        ("y ~ (1 + b):x", "Intercept b[F]:x b[m]:x"),
        ("y ~ a", "Intercept a[18-64] a[65+]"),
        ("y ~ (x + (1 | k) - 1) + I(z**2)", "x I(z^2)"),
    ],
)
def test_the_intercept_is_a_switch_and_signs_sort_first(formula, names):
    assert bind(formula, table("generated")).labels.elements["beta"] == names.split()


@pytest.mark.parametrize("formula", answers("gapped"))
def test_variables_are_worked_out_before_rows_are_dropped(formula):
    rows = table("generated")
    rows.loc[[0, 6], "y"] = np.nan
    np.testing.assert_allclose(bind(formula, rows, missing="drop").values["X"], answers("gapped")[formula], atol=1e-5)


def test_the_dot_leaves_out_row_names():
    rows = {"row.names": list(ROWS.index.astype(str)), "y": ROWS.y, "x": ROWS.x}
    assert bind("y ~ .", rows).labels.elements["beta"] == ["Intercept", "x"]


def test_names_are_those_of_the_design():
    names = bind("y ~ x + b + log( dose ) + poly(k,2)", ROWS).labels.elements["beta"]
    assert names == ["Intercept", "x", "b[M]", "log(dose)", "poly(k, 2)[1]", "poly(k, 2)[2]"]


def test_a_column_named_like_a_parameter_keeps_apart_from_it():
    bound = bind("y ~ sigma", {"y": ROWS.y, "sigma": ROWS.x}, priors={"sigma": "exponential(2)"})
    assert bound.labels.elements["beta"] == ["Intercept", "`sigma`"]
    assert bound.values["sigma_prior"].tolist() == [5, 1, 2, 0]
    assert bound.values["beta_prior"][1, 0] == 1


def test_a_factor_keeps_its_own_order_and_drops_unused_levels():
    factor = pd.Categorical(ROWS.a, ["none", "mid", "low", "High"], ordered=True)
    assert bind("y ~ a", {"y": ROWS.y, "a": factor}).labels.elements["beta"] == ["Intercept", "a[low]", "a[High]"]


def test_one_new_row_takes_the_training_mean_levels_and_its_own_offset():
    model = binder("y ~ I(x - mean(x)) + a + offset(log(dose))", ROWS)
    new = model.new(numbered({"x": [5.0], "a": ["mid"], "dose": [2.0]}))
    np.testing.assert_allclose(new.values["X"], [[1, 5 - ROWS.x.mean(), 0, 1]])
    assert new.values["offsets"] == pytest.approx([np.log(2)])
    assert new.absent == ["y"]
    assert model.new(numbered(ROWS[:2])).absent == []


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ({"x": [1.0], "a": ["top"]}, "no level `top`"),
        ({"a": ["mid"]}, "needs `x`"),
        ({"x": ["tall"], "a": ["mid"]}, "`x`: it needs numbers"),
        ({"x": [np.nan, 1], "a": ["mid", "mid"]}, "`x` has missing values"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(rows, said):
    with pytest.raises(UserError, match=re.escape(said)):
        binder("y ~ x + a", ROWS).new(numbered(rows))


def test_only_the_columns_in_use_decide_which_rows_are_dropped():
    rows = ROWS.assign(x=ROWS.x.mask(ROWS.index == 2), dose=np.nan)
    with pytest.raises(UserError, match="`x` has missing values, in row 3"):
        bind("y ~ poly(x, 2)", rows)
    bound = bind("y ~ poly(x, 2) + dose - dose", rows, missing="drop")
    assert (bound.account.rows_used, bound.account.missing) == (23, {"x": 1})
    assert bound.dataset.row_numbers[:3].tolist() == [1, 2, 4]


def test_vectors_without_a_table_are_rows():
    dataset = DatasetSettings(values={"N": 4, "y": [1, 3, 2, 5], "x": [1, 2, 3, 4], "shift": 2})
    bound = binder_of(convert("d", dataset)["d"], dataset, "y ~ I(x - shift)")
    assert bound.training().values["X"][:, 1].tolist() == [-1, 0, 1, 2]
    assert bound.new(numbered({"x": [7]})).values["X"].tolist() == [[1, 5]]


def test_a_transformed_outcome_is_another_outcome():
    bound = bind("log(dose) ~ x", ROWS)
    assert bound.labels.outcomes == {"y": "log(dose)"}
    np.testing.assert_allclose(bound.values["y"], np.log(ROWS.dose))


def test_binomial_outcomes_in_each_spelling():
    rows = {"s": [1, 0, 4], "f": [2, 5, 1], "n": [3, 5, 5]}
    for left, trials_when_predicting in {"s | trials(n)": 9, "cbind(s, n - s)": 9, "cbind(s, f)": 1}.items():
        model = binder(f"{left} ~ 1", rows, family="binomial")
        assert [model.training().values[name].tolist() for name in ("y", "trials")] == [rows["s"], rows["n"]]
        assert model.new(numbered({"n": [9]})).values["trials"].tolist() == [trials_when_predicting]


def test_the_second_label_is_the_success_in_new_rows_too():
    model = binder("b ~ x", ROWS, family="binomial")
    assert model.training().values["y"].tolist() == (ROWS.b == "M").tolist()
    assert model.new(numbered({"b": ["M"], "x": [1]})).values["y"].tolist() == [1]


def test_the_program_depends_on_nothing_but_the_family_the_link_and_the_kinds_of_term():
    def program(formula, **others):
        return stan_program(Specification(ModelSettings(formula=formula, family="poisson", **others)))

    assert program("y ~ x") == program("k ~ 0 + a * b + offset(t)", priors={"a": "cauchy(0, 3)"}, link="log")
    assert program("y ~ (1 | a)") == program("y ~ x + (x || a) + (x | a:b)")
    assert program("y ~ s(x) + mo(k)") == program("y ~ a + s(x, by = a, k = 5) + s(z) + mo(k) * x + mo(j)")
    assert program(["y ~ mi(x)", "x | mi() ~ 1"]) == program(
        ["y ~ mi(x) * a + mi(z)", "x | mi() ~ mi(z)", "z | mi() ~ a"]
    )
    assert len({program("y ~ x"), program("y ~ (1 | a)"), program("y ~ x", link="sqrt")}) == 3


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("y", "one `~`"),
        ("~ x", "must be an outcome"),
        ("y ~ (x", "parentheses"),
        ("y ~ x dose", "operator is missing"),
        ("y ~ x +", "operator is missing"),
        ("y ~ 2 * x", "`2` is not a term"),
        ("y ~ x > 3", "`>` is not a formula operator"),
        ("y ~ x^0.5", "I(x^2)"),
        ("y ~ (" + " + ".join(f"I(x^{n})" for n in range(40)) + ")^9", "too many terms"),
        ("y ~ 0", "no coefficient"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ x | a", "parentheses of its own"),
        ("y ~ x * (1 | a)", "parentheses of its own"),
        ("y ~ (1 | a) + (x | a)", "`Intercept` vary by `a` twice"),
        ("y ~ x:offset(dose)", "on its own"),
        ("y ~ x - offset(dose)", "on its own"),
        ("y ~ x + TRUE", "`TRUE` in every row"),
        ("y ~ x - (1 | a)", "parentheses of its own"),
        ("y ~ 1 * x", "needs a variable on each side"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "more than 100 deep"),
        ("k | trials(k) ~ x", "family: binomial"),
        ("y ~ dosr", "Did you mean `dose`?"),
        ("y ~ . - dosr", "Did you mean `dose`?"),
        ("y ~ log(a)", "`log(a)`: it needs numbers"),
        ("y ~ log(k - 1)", "infinite in row"),
        ("y ~ poly(k, 3)", "distinct values"),
        ("y ~ np.log(x)", "write `log`"),
        ("y ~ C(k)", "write `factor`"),
        ("y ~ eval('1/0')", "no function `eval`"),
        ("y ~ {x + 1}", "braces"),
        ("y ~ I(__import__('os').getcwd())", "cannot read"),
    ],
)
def test_a_faulty_formula_gets_a_clear_message(formula, said):
    with pytest.raises(UserError, match=re.escape(said)):
        bind(formula, ROWS)


def test_numbers_with_a_slip_do_not_become_a_factor():
    with pytest.raises(UserError, match="`3o` in row 2"):
        bind("y ~ k", ROWS.assign(k=["1", "3o", *["2", "4"] * 11]))


PIECES = [*"xaby.k01~+-*:/^|(),`'%{}[] ", "||", "%in%", "I(", "poly(", "log(", "offset(", "cbind(", "2", "(1|a)"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(["y ~ ", "y ~ x + ", ""]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_text_gives_a_design_or_a_message(start, pieces):
    try:
        bound = bind(start + "".join(pieces), ROWS)
    except UserError as error:
        assert str(error).endswith((".", "?", "out"))
    else:
        assert np.isfinite(bound.values["beta_spread"]).all()
