"""Expressions on new rows: what came from the training rows as a whole is kept, or the expression is refused."""

import random

import numpy as np
import pandas as pd
import pytest
from binding_cases import binder, read, refusal
from formula_models import binder as formula_binder
from formula_models import numbered

from bayesmake.data.dataset import Dataset
from bayesmake.data.expression import Memory, TiedToOtherRows
from bayesmake.data.table import tidy_frame
from bayesmake.data.value import BadValue

CHANCE = np.random.default_rng(1)
ROWS = numbered(
    {
        "y": CHANCE.normal(size=12),
        "year": CHANCE.permutation(12) + 2000,
        "x": CHANCE.uniform(1, 9, 12).round(2),
        "k": CHANCE.permutation([1, 2, 3] * 4),
        "g": CHANCE.permutation([*"aaaaaabbbBcc"]),
    }
)

NUMBERS = [
    *("{n} + {n}", "{n} * {s}", "{s} - {n}", "{n} / {s}", "abs({n})", "round({n}, 1)", "pmax({n}, {s})", "scale({n})"),
    *("ifelse({c}, {n}, {s})", "as.integer({f})", "count({f})[{f}]", "c(5, 7, 9)[k]", "unique({n})[k]", "({c})"),
    *("rowSums(cbind({n}, {s}, {n}))", "colMeans(rbind({n}, {n}))", "cbind({n}, {n})[, 2]", "t({n})[1, ]", "c({n})"),
    *("rep({s}, length({n}))", "{n} + numeric(nrow(cbind(x, k)))", "matrix(c({n}, {n}), ncol = 2)[, 2]"),
    *("colSums(t(cbind({n}, {n})) - colMeans(cbind({n}, {n})))", "rowSums(scale(cbind({n}, {n})))"),
]
SUMMARIES = [
    *("{n}[1]", "{n}[length(x)]", "length({n})", "nrow(cbind({n}, 1))", "dim(cbind(x, {n}))[1]", "mean({t})", "2"),
    *("min({n})", "sum({c})", "sd({n})", "quantile({n}, 0.3)", "length(unique({f}))", "nlevels({f})", "{t}[3]"),
    *("x[year == 2003]", "{n}[which(year == 2003)]", "which({c})[1]", "count({f})[1]", "max(count({f}))"),
    *("mean({n}[g == 'a'])", "{n}[g == 'b'][2]", "colSums(cbind({n}, x))[1]", "cbind({n}, x)[2, 1]", "log({s} + 1)"),
]
CONDITIONS = [
    *("{n} > {s}", "g == 'b'", "{f} == {f}[1]", "k %in% k[1:2]", "{n} %in% {n}", "!({c})", "({c}) & ({c})"),
    "ordered(g) >= 'b'",
]
FACTORS = [
    *("factor(g)", "factor(k)", "factor({c})", "relevel(g, 'c')", "factor(g, levels = unique(g))", "as.factor(year)"),
    *("factor(k, labels = c('u', 'v', 'w'))", "factor(paste(g, k))", "droplevels({f})", "factor(tolower(g))"),
]
TIED = [
    *("cumsum({n})", "seq_along({n})", "1:length(x)", "{n}[k]", "{n}[12:1]", "c(0, {n}[-1])", "{n} * 1:12"),
    *("rep(1:2, 6)", "rep(1:3, length(x) / 3)", "seq(0, 1, length.out = length(x))", "{n}[1:length(x)]", "{t} + {n}"),
    *("rowSums(cbind({n}, 1:12))", "c(t(matrix({n}, 3)))", "rep(1:4, count(g))", "c({n}[g == 'a'], {n}[g != 'a']) - x"),
]


def generated(chance, kind, depth=3):
    if depth <= 0 and kind != "t":
        return chance.choice({"n": ["x", "year", "k"], "s": ["x[2]"], "c": ["x > 4"], "f": ["factor(g)"]}[kind])
    forms = {"n": NUMBERS, "s": SUMMARIES, "c": CONDITIONS, "f": FACTORS, "t": TIED}[kind]
    first, *rest = chance.choice(forms).split("{")
    return first + "".join(f"({generated(chance, part[0], depth - chance.randint(1, 2))}){part[2:]}" for part in rest)


def as_dataset(frame):
    return Dataset("rows", tidy_frame(frame).frame.set_axis(range(1, len(frame) + 1)))


def test_training_rows_get_their_own_values_back_in_any_company():
    chance, training, tried = random.Random(1), as_dataset(ROWS), 0
    picks = [[row] for row in range(12)] + [chance.sample(range(12), size) for size in (2, 3, 5, 8, 11, 12, 12)]
    subsets = [(rows, as_dataset(ROWS.iloc[rows])) for rows in picks]
    for _ in range(400):
        expression, memory = generated(chance, chance.choice("nnncf")), Memory()
        try:
            trained = training.evaluate(expression, memory)
        except BadValue:
            continue
        tried += 1
        for rows, subset in [*chance.sample(subsets, 4), subsets[-1]]:
            found = subset.evaluate(expression, memory.freeze())
            np.testing.assert_allclose(found.data, trained.data[rows], rtol=1e-12, err_msg=expression)
            assert list(found.levels) == list(trained.levels), expression
    assert tried > 300


def test_what_depends_on_other_rows_is_refused():
    chance, training = random.Random(2), as_dataset(ROWS)
    for _ in range(150):
        expression, memory = generated(chance, "t", 1), Memory()
        training.evaluate(expression, memory)
        with pytest.raises(TiedToOtherRows):
            training.evaluate(expression, memory.freeze())
            pytest.fail(expression)


@pytest.mark.parametrize(
    "square",
    [
        "matrix(1, length(x), length(x))",
        "matrix(1, length(x), 2 * nrow(cbind(x)))",
        "matrix(1, length(x), ncol(t(x)))",
        "matrix(rep(1, length(x)^2), length(x))",
        "array(1, c(length(x), length(x) + 1))",
        "array(1, rep(length(x), 2))",
    ],
)
def test_a_count_may_not_size_two_axes(square):
    expression, memory = f"x / rowSums({square})", Memory()
    as_dataset(ROWS).evaluate(expression, memory)
    with pytest.raises(TiedToOtherRows, match="more than one axis"):
        as_dataset(ROWS[:3]).evaluate(expression, memory.freeze())


@pytest.mark.parametrize(("width", "expected"), [("12", 12), ("ncol(cbind(x, k))", 2), ("length(c(1, 5, 7))", 3)])
def test_a_width_that_is_no_count_of_rows_ties_nothing(width, expected):
    expression, memory = f"rowSums(matrix(1, length(x), {width}))", Memory()
    as_dataset(ROWS).evaluate(expression, memory)
    assert as_dataset(ROWS[:4]).evaluate(expression, memory.freeze()).data.tolist() == [expected] * 4


YEARS = {"y": [10.1, 10.4, 11.1, 11.4], "year": [2000, 2001, 2002, 2003]}
KEPT = {
    "year - year[1]": 30,
    "year / length(year)": 507.5,
    "year - nrow(cbind(year))": 2026,
    "year - year[y > 11.2]": 27,
}


@pytest.mark.parametrize("expression", KEPT)
def test_a_later_year_is_measured_from_the_training_rows(expression, tmp_path):
    pd.DataFrame(YEARS).to_csv(file := tmp_path / "d.csv", index=False)
    later, block = numbered({"year": [2030], "y": [0]}), "int N; vector[N] t; vector[N] y"
    assert formula_binder(f"y ~ I({expression})", YEARS).new(later).values["X"].tolist() == [[1, KEPT[expression]]]
    for model in (
        binder(block, file, {"t": expression, "N": "length(y)"}, outcomes=["y"]),
        binder(block, file, {"N": "nrow(cbind(y))"}, outcomes=["y"], columns={"t": expression}),
    ):
        values = model.new(later).values
        assert (values["N"], values["t"].tolist()) == (1, [KEPT[expression]])


@pytest.mark.parametrize("missing", ["refuse", "drop"])
def test_one_row_has_no_gap_for_want_of_a_spread_of_its_own(missing):
    model = formula_binder("y ~ I(x / sd(x)) + log(year - min(year) + 1) + scale(k) + relevel(g, 'c')", ROWS, missing)
    np.testing.assert_allclose(model.new(ROWS[4:5]).values["X"], model.training().values["X"][4:5])


def test_text_may_come_as_a_factor_in_the_new_rows():
    model = formula_binder("y ~ I(count(g)[g]) + I(ifelse(k > 1, g, 'a') == 'c')", ROWS)
    new = numbered({"k": [2], "g": pd.Categorical(["c"], ["c", "a"])})
    assert model.new(new).values["X"].tolist() == [[1, 2, 1]]


def test_a_list_keeps_its_size_as_a_number_and_renews_it_as_a_shape():
    block, data = "int N; vector[N] y; vector[N] t; vector[N] one", {"t": "(year - year[1]) / N", "one": "rep(1, N)"}
    model = binder(block, data=data, outcomes=["y"], values={"N": 4, **YEARS})
    values = model.new(read(values={"N": 2, "year": [2030, 2010], "y": [0, 0]})).values
    assert (values["t"].tolist(), values["one"].tolist()) == ([7.5, 2.5], [1, 1])


def test_chosen_rows_and_their_counts_follow_the_new_rows(tmp_path):
    ROWS.to_csv(file := tmp_path / "d.csv", index=False)
    data = {"y": "y[k == 1]", "x": "x[which(k == 1)] - x[1]", "N": "sum(k == 1)"}
    model = binder("int N; vector[N] y; vector[N] x", file, data, outcomes=["y"])
    values = model.new(numbered({"y": [1, 2, 3], "x": [4, 5, 6], "k": [2, 1, 1]})).values
    assert (values["N"], values["y"].tolist()) == (2, [2, 3])
    np.testing.assert_allclose(values["x"], np.array([5, 6]) - ROWS.x[1])


def test_a_count_under_another_name_keeps_its_training_value_as_a_number(tmp_path):
    ROWS.to_csv(file := tmp_path / "d.csv", index=False)
    model = binder(
        "int N; vector[N] y; vector[N] t", file, {"t": "n[g] + 10 * n[1]"}, outcomes=["y"], columns={"n": "count(g)"}
    )
    assert model.new(numbered({"g": ["c"]})).values["t"].tolist() == [62]


def test_a_running_total_fits_and_is_refused_by_name_on_new_rows():
    model = formula_binder("y ~ cumsum(year)", YEARS)
    assert model.training().values["X"][:, 1].tolist() == [2000, 4001, 6003, 8006]
    assert "`cumsum()` makes a row's value depend on the other rows" in refusal(model.new, numbered(YEARS))


def test_a_new_group_may_be_written_as_a_factor():
    model = formula_binder("y ~ (1 | factor(k))", ROWS)
    assert model.new(numbered({"k": [7, 2]})).values["effect"].tolist() == [[4, 2]]
    assert "no level `7`" in refusal(formula_binder("y ~ factor(k)", ROWS).new, numbered({"k": [7]}))
