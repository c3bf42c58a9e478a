"""Slips that Stan accepts, and right programs that look like them."""

import json
from contextlib import chdir

import pytest
from studies import PROGRAMS, REPOSITORY, run_study, write_study

from bayesmake.cli import main
from bayesmake.program.inspection import inspect_text

LIKELIHOOD = "y ~ normal(m, s);"


def program(model, parameters="", transformed="", data=""):
    return (
        f"data {{ int N; vector[N] y; {data} }}\nparameters {{ real m; real<lower=0> s; {parameters} }}\n"
        f"transformed parameters {{ {transformed} }}\nmodel {{\n{model}\n}}"
    )


SLIPS = {
    "repeated_likelihood": [
        (program("for (n in 1:N) y ~ normal(m, s);"), 5, "once for every `n`"),
        (program("for (n in 1:N) for (k in 1:3) target += normal_lpdf(y[n] | k * m, s);"), 5, "every `k`"),
        (program("for (n in 1:N) target += log_mix(0.5, normal_lpdf(y | m, s), normal_lpdf(y | 0, s));"), 5, "`y`"),
    ],
    "repeated_prior": [(program("for (n in 1:N) { m ~ normal(0, 1); y[n] ~ normal(m, s); }"), 5, "prior of `m`")],
    "no_likelihood": [(program("m ~ normal(0, s);"), 1, "`y ~ …;`")],
    "unset": [
        (program("real t; for (n in 1:N) t += m; y ~ normal(t, s);"), 5, "`t` is read before"),
        (program("vector[N] mu; for (n in 1:N) { y[n] ~ normal(mu[n], s); mu[n] = m; }"), 5, "`mu` is read"),
        (program(LIKELIHOOD, transformed="real a; real b = a; a = m;"), 3, "`a` is read"),
        (program(LIKELIHOOD, transformed="real a;"), 3, "never set"),
    ],
    "integer_division": [
        (program("y ~ normal(m, s ^ (1 / 2));"), 5, "`1 / (1.0 * 2)`"),
        (program("real w = 1 - 3 / N; y ~ normal(w * m, s);"), 5, "`3 / N`"),
    ],
    "missing_bound": [
        (program("m ~ normal(0, t);" + LIKELIHOOD, "real t;"), 2, "`<lower=0>`"),
        (program("k ~ binomial(9, p);" + LIKELIHOOD, "real<lower=0> p;", data="int k;"), 2, "`<lower=0, upper=1>`"),
        (program("s ~ uniform(0, 10);" + LIKELIHOOD), 2, "`<lower=0, upper=10>`"),
        (program("m ~ gamma(2, 1);" + LIKELIHOOD), 2, "`gamma` prior"),
    ],
    "two_priors": [(program("m ~ normal(0, 1);\nm ~ cauchy(0, 1);" + LIKELIHOOD), 6, "on line 5")],
    "no_jacobian": [
        (program("log(s) ~ normal(0, 1);" + LIKELIHOOD), 5, "`log(s)`"),
        (program("tau ~ gamma(1, 1);" + LIKELIHOOD, transformed="real tau = 1 / (s * s);"), 5, "`tau`"),
    ],
    "unused_parameter": [(program("b ~ normal(0, 1);" + LIKELIHOOD, "real b;"), 2, "`b`")],
    "unused_data": [(program(LIKELIHOOD, data="vector[N] x;"), 1, "`x`")],
}
RIGHT = [
    program("int at = 1; for (j in 1:2) { segment(y, at, 2) ~ normal(m, s); at += 2; }"),
    program("for (n in 1:N) for (k in 1:2) if (g[n] == k) y[n] ~ normal(k * m, s);", data="array[N] int g;"),
    program("for (j in 1:2) for (n in (2 * j - 1):(2 * j)) y[n] ~ normal(j * m, s);"),
    program("real last; for (n in 1:N) { if (n > 1) y[n] ~ normal(m * last, s); last = y[n]; }"),
    program("vector[N] mu; for (n in 1:rows(mu)) mu[n] = n > 1 ? mu[n - 1] : m; y ~ normal(mu, s);"),
    program("log(s) ~ normal(0, 1); target += -log(s);" + LIKELIHOOD),
    program("2 * m + 1 ~ normal(0, 1); y[N / 2] ~ normal(m * (N * (N - 1) / 2), s);"),
    program("b[1] ~ normal(0, 1); for (k in 2:3) b[k] ~ normal(b[k - 1], 1);" + LIKELIHOOD, "vector[3] b;"),
    program("for (n in 1:N) if (y[n] > 0) for (t in 1:3) 1 ~ bernoulli_logit(m * t);" + LIKELIHOOD),
    program("vector[0] none; y ~ normal(m + sum(none), s);", "real<lower=m> above;"),
    program("int end = 0; for (j in 1:2) { int from = end + 1; end += 2; for (n in from:end) y[n] ~ normal(m, s); }"),
    program("for (j in 1:2) for (i in j:j) for (n in i:i) y[n] ~ normal(m, s);"),
    program("for (n in 1:N) for (k in 1:times[n]) y[n] ~ normal(m, s);", data="array[N] int times;"),
    program("for (k in 1:use) y ~ normal(m, s);", data="int<lower=0, upper=1> use;"),
    program("truth ~ normal(y, 1); truth ~ normal(m, s);", "vector[N] truth;"),
    program("y ~ normal(p[1] + m, p[2] + s); y[1] ~ normal(p[1], p[2]);", "vector[2] p;", "vector[0] none;"),
    "functions { vector filled(vector v, real m) { return rep_vector(m, rows(v)); } }"
    + program("vector[N] mu; mu = filled(mu, m); y ~ normal(mu, s);"),
    program("ahead ~ normal(m, s);" + LIKELIHOOD, "real ahead;"),
    program("m ~ normal(0, s);") + "generated quantities { array[N] real made = normal_rng(m * y, s); }",
    *(file.read_text() for file in [*(REPOSITORY / "stan").glob("*.stan"), PROGRAMS / "trial.stan"]),
]


@pytest.mark.parametrize(("kind", "text", "line", "words"), [(kind, *each) for kind in SLIPS for each in SLIPS[kind]])
def test_a_slip_is_found_with_its_line_and_remedy(kind, text, line, words):
    slip = inspect_text(text).notes.slips[0]
    assert (slip.kind, slip.place.line) == (kind, line) and words in str(slip)


@pytest.mark.parametrize("text", RIGHT, ids=range(len(RIGHT)))
def test_a_right_program_gets_no_finding(text):
    assert inspect_text(text).notes.slips == []


def test_a_slip_reaches_check_the_verdict_and_the_cause_of_a_failure(tmp_path, capsys):
    programs = {"twice.stan": SLIPS["repeated_likelihood"][0][0], "unset.stan": SLIPS["unset"][0][0]}
    models = {name.removesuffix(".stan"): {"stan": name} for name in programs}
    config = {"checks": [], "datasets": {"d": {"values": {"y": [1.2, 0.4, -1, 3, 2]}}}, "models": models}
    with chdir(write_study(tmp_path, config, programs)):
        assert main(["check"]) == 0
    assert "(twice.stan, line 5). Index it by `n`" in capsys.readouterr().out
    run_study(tmp_path, may_fail=True)
    diagnostics = json.loads((tmp_path / "results/fits/twice/d/diagnostics.json").read_text())
    assert (diagnostics["verdict"], diagnostics["findings"][0]["kind"]) == ("warn", "repeated_likelihood")
    page = (tmp_path / "results/report.html").read_text()
    assert "is read before it is set" in page and "is counted once for every" in page
    assert "Declare the bounds" not in page
