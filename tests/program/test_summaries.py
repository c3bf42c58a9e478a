"""Which parts of a program keep their training values, as far as its text shows."""

import pytest
from derivation_cases import program_text

from bayesmake.program.printing import show
from bayesmake.program.reductions import pools_rows, summaries_in, with_named_summaries
from bayesmake.program.source import Source
from bayesmake.program.upgrade import tree_in_any_syntax


def named(model, prepared=""):
    tree, _ = tree_in_any_syntax(Source.of_text(program_text(model, prepared=prepared), "model.stan"))
    return with_named_summaries(tree)


def kept(tree):
    values = [summary.value for summary in summaries_in(*tree.transformed_data)]
    return [show(value.args[1] if value.op == "choice" else value) for value in values]


@pytest.mark.parametrize(
    ("model", "prepared", "expected"),
    [
        ("y ~ normal(a * (x - x[N]) / dot_self(x), s);", "", ["x[N]", "dot_self(x)"]),
        ("for (i in 1:N) y[i] ~ normal(a * (k[i] - min(k)), s / sqrt(size(k)));", "", ["min(k)", "size(k)"]),
        ("y ~ normal(a * t, s);", "vector[N] t; int low = k[1]; for (i in 1:N) t[i] = k[i] - low;", ["low"]),
        ("y ~ normal(a * x / top, s);", "real top = 0; for (v in x) if (v > top) top = v;", ["top"]),
        ("y ~ normal(X * (S * [a, b]'), s);", "matrix[2, 2] S = inverse(X' * X);", ["inverse(X' * X)"]),
        ("y[2:N] ~ normal(rep_vector(a, N - 1), sd(y));", "", ["sd(y)"]),
        ("y ~ normal(a * (to_vector(k) - rep_vector(k[1], N)), s);", "", ["k[1]"]),
        # These are a row's own values, the start of a series, sizes, or observations.
        ("for (i in 1:N) y[i] ~ normal(a * sum(X[i]), s);", "", []),
        ("y[1] ~ normal(x[1], s); for (i in 2:N) y[i] ~ normal(i == 2 ? x[1] : y[1], s);", "", []),
        ("real last = x[1]; for (i in 1:N) { y[i] ~ normal(x[i] - last, s); last = x[i]; }", "", []),
        ("y ~ normal(a * long[1:N], s);", "vector[one] long = to_vector(X);", []),
        ("y[1:m] ~ normal(a, s);", "int m = sum(hit);", []),
        ("sum(hit) ~ binomial(N, inv_logit(a)); target += -N * log(s) - dot_self(y) / s;", "", []),
    ],
)
def test_what_is_kept(model, prepared, expected):
    assert kept(named(model, prepared)) == expected


@pytest.mark.parametrize(
    ("model", "is_pooled"),
    [
        ("for (i in 2:N) y[i] ~ normal(a * y[i - 1] + b * i, s);", True),
        ("for (i in 1:N) y[i] ~ normal(a * rank(x, i), s);", True),
        ("y ~ normal(a * cumulative_sum(x), s);", True),
        ("for (j in 1:2) y ~ normal(a * mean(X[:, j]), s);", True),
        ("for (i in 2:N) y[i] ~ normal(a * y[i - 1] + b * (x[i] - min(x)), s);", False),
    ],
)
def test_what_cannot_be_kept_is_known(model, is_pooled):
    assert pools_rows(named(model)) == is_pooled


def test_a_summary_is_moved_only_with_the_condition_that_makes_it_valid():
    (summary,) = summaries_in(*named("if (N > 1) y ~ normal(a * x / x[2], s);").transformed_data)
    assert show(summary.value) == "N > 1 && num_elements(x) ? x[2] : not_a_number()"
    assert kept(named("for (i in 1:N) if (k[i] > 9) y[i] ~ normal(x[i] - x[20], s);")) == []
