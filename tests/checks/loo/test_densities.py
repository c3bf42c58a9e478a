"""Only normalised terms that count each observation once get an elpd, or a rank."""

import numpy as np
import pandas as pd
import pytest
from evaluation_cases import read_json, section_of, status_of
from scipy import stats
from studies import run_study, write_study

from bayesmake.checks.shared.double_use import is_round
from bayesmake.report.blocks import load_sections

N = 24
_random = np.random.default_rng(0)
_x, _time = _random.normal(size=N), 2 * _random.weibull(1.5, N)
DATA = pd.DataFrame(
    {
        "x": _x,
        "y": 2.5 + 0.5 * _x + _random.normal(0, 0.6, N),
        "u": _random.uniform(0, 25, N),
        "w": np.where(np.arange(N) == 7, 2.0, 1),
        "k": _random.poisson(3, N) * (_random.random(N) > 0.3),
        "trials": _random.integers(12, 20, N),
        "t": _time.clip(max=2.5),
        "seen": (_time < 2.5) * 1,
        "h": _time * (_random.random(N) > 0.3),
        "g": np.resize([1, 2, 3], N),
    }
)
DATA["again"], DATA["seen_again"] = DATA.y, DATA.seen
_DECLARED = {
    **{name: f"vector[N] {name};" for name in ("x", "u", "w", "again")},
    **{name: f"vector<lower=0>[N] {name};" for name in ("y", "t", "h")},
    **{name: f"array[N] int<lower=0> {name};" for name in ("k", "trials", "seen", "seen_again", "g")},
}


def program(cases, parameters="", prepared="", own="", data=""):
    """One program for several likelihoods, of which the data choose one."""
    model = "\n".join(f"if (which == {number}) {{ {text} }}" for number, text in enumerate(cases.values()))
    return f"""
    functions {{
      real kernel_lpdf(real y, real m, real s) {{ return -square((y - m) / s) / 2 - log(s); }}
      real full_lpdf(real y, real m, real s) {{ return -square((y - m) / s) / 2 - log(s) - log(2 * pi()) / 2; }}
    }}
    data {{ int N; int which; {" ".join(_DECLARED.values())} {data} }}
    transformed data {{ {prepared} }}
    parameters {{ real a; real b; real<lower=0> s; real<lower=0, upper=1> p; {parameters} }}
    model {{ vector[N] mu = a + b * x; a ~ normal(0, 100); b ~ normal(0, 100); s ~ lognormal(0, 100); {model} }}
    generated quantities {{ {own} }}"""


def studied(folder, programs, with_prior=(), passed=None):
    """`programs` pairs the cases of each program with its other blocks."""
    models, files = {}, {"d.csv": DATA}
    for number, (cases, blocks) in enumerate(programs):
        files[f"p{number}.stan"] = program(cases, **blocks)
        for which, name in enumerate(cases):
            models[name] = {"stan": f"p{number}.stan", "data": {"which": which, **(passed or {})}}
            models[name]["outcomes"] = {"t": {}} if name == "hazards" else {}
            models[name]["checks"] = ["loo", "prior"] if name in with_prior else ["loo"]
            if name == "bounded":
                models[name] |= {"checks": ["posterior"], "predict": ["d"]}
    config = {"sampler": {"chains": 2}, "datasets": {"d": {"file": "d.csv"}}}
    steps = ("loo", "prior", "compare", *["diagnose", "ppc", "predict"] * ("bounded" in models))
    run_study(write_study(folder, config | {"models": models}, files), steps)
    return folder


def exact_loo(y):
    """Under flat priors on the coefficients and on log(s), each prediction is Student t."""
    total = 0
    for row in range(N):
        design = np.column_stack([np.ones(N), DATA.x])
        new, kept = design[row], np.delete(design, row, axis=0)
        coefficients, (squares,), *_ = np.linalg.lstsq(kept, np.delete(y, row))
        scale = np.sqrt(squares / (N - 3) * (1 + new @ np.linalg.solve(kept.T @ kept, new)))
        total += stats.t.logpdf(y[row], N - 3, new @ coefficients, scale)
    return total


def groups(study, outcome):
    return pd.read_csv(study / "results" / "comparisons" / "d" / f"{outcome}.csv", index_col="model").group.dropna()


def refusal(study, model, step="loo"):
    status = status_of(study, model, step)
    assert status.state == "inapplicable"
    return status.message


_PRIORS = "a ~ normal(0, 1); b ~ normal(0, 1); s ~ normal(0, 1); "
REPORTED = {
    "plain": "y ~ normal(mu, s);",
    "full": "for (n in 1:N) y[n] ~ full(mu[n], s);",
    "tempered": "target += 0.5 * normal_lpdf(y | mu, s);",
    "kernel": "for (n in 1:N) y[n] ~ kernel(mu[n], s);",
    "uniform": "a ~ normal(0, 1); b ~ normal(0, 1); s ~ normal(0, 1); top ~ normal(0, 100); u ~ uniform(0, top[1]);",
    "bounded": "y ~ normal(mu, s);",
    "coded_copy": _PRIORS + "seen ~ bernoulli_logit(a); seen_again ~ bernoulli_logit(a);",
    "plugged": _PRIORS + "y ~ normal(mean(y) + b * x, s);",
    "passed": _PRIORS + "y ~ normal(centre + b * x, s);",
    "absorbed": "y ~ normal(mean(y) + sd(y) * mu, s);",
    "ceiling": _PRIORS + "end ~ normal(0, 20); t ~ uniform(0, end[1]);",
}
_BLOCKS = {
    "parameters": "vector<lower=max(u)>[which == 4] top; vector<lower=longest>[which == 10] end;",
    "data": "real centre; real longest;",
    "own": "vector[N] log_lik_y; for (n in 1:N) log_lik_y[n] = kernel_lpdf(y[n] | a + b * x[n], s);"
    "\narray[N] real<lower=(which == 5 ? 1 : negative_infinity())> y_rep = normal_rng(a + b * x, s);",
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    passed = {"centre": "mean(y)", "longest": "max(t)"}
    return studied(tmp_path_factory.mktemp("densities"), [(REPORTED, _BLOCKS)], {"uniform", "ceiling"}, passed)


@pytest.mark.parametrize("model", ["plain", "full", "absorbed"])
def test_a_normalised_term_gets_the_exact_elpd_whatever_the_own_log_lik_leaves_out(study, model):
    assert read_json(study, model, "loo.json")["y"]["elpd"] == pytest.approx(exact_loo(DATA.y.to_numpy()), abs=0.35)


def test_a_term_that_is_not_normalised_has_no_elpd_and_no_rank(study):
    assert "weighted or tempered" in refusal(study, "tempered")
    assert f"adds up to {np.sqrt(2 * np.pi):.3f}, not 1" in refusal(study, "kernel")
    assert groups(study, "y").to_dict() == {"plain": 1, "full": 1, "absorbed": 1}
    lead = " ".join(load_sections(study / "results" / "comparisons" / "d")[0].lead)
    assert "`kernel` is not ranked: it has no elpd." in lead and "not normalised" in lead


def test_a_bound_from_the_outcome_leaves_no_elpd_and_no_prior(study):
    assert "lower bound of `top` is taken from the outcome" in refusal(study, "uniform")
    assert "lower bound of `top` is taken from `u`" in refusal(study, "uniform", "prior")


def test_a_bound_that_the_config_takes_from_the_outcome_is_not_excused_for_being_round(study):
    assert DATA.t.max() == 2.5
    assert "lower bound of `end` is taken from `t`" in refusal(study, "ceiling", "prior")


@pytest.mark.parametrize(
    ("value", "others", "expected"),
    [(9.7, 3.1, False), (9.7, 3.14, True), (0.25, 0.61, False), (17, 4, False), (20, 4, True), (7, 4, True)],
)
def test_a_number_is_round_only_beside_finer_data(value, others, expected):
    assert is_round(value, np.array([value, others], float)) == expected


def test_a_copy_is_refused_however_few_its_values(study):
    assert "very same values" in refusal(study, "coded_copy")


@pytest.mark.parametrize("model", ["plugged", "passed"])
def test_a_mean_that_stands_in_for_the_intercept_leaves_no_elpd(study, model):
    assert "used in its own prediction" in refusal(study, model)


def test_a_replicate_that_breaks_its_bound_is_named_and_replaced(study):
    (said,) = [
        each["message"]
        for each in read_json(study, "bounded", "diagnostics.json")["findings"]
        if "y_rep" in each["message"]
    ]
    assert "derived replicates are" in said and "greater than or equal to 1" in said
    assert f"p0.stan, line {len((study / 'p0.stan').read_text().splitlines())})" in said
    assert read_json(study, "bounded", "details/ppc.json")["failures"] == []
    assert section_of(study, "bounded", "ppc").attention == []
    predictions = pd.read_csv(study / "results" / "fits" / "bounded" / "d" / "predictions" / "d.csv")
    assert predictions.lower.min() < 1


_TAME = "a ~ normal(0, 5); b ~ normal(0, 1); s ~ lognormal(0, 1);"
_EACH = _TAME + " for (n in 1:N) "
HONEST = {
    "plain": "y ~ normal(mu, s);",
    "mixture": _EACH + "target += log_mix(p, normal_lpdf(y[n] | mu[n], s), cauchy_lpdf(y[n] | a, 2));",
    "laplace": _EACH + "target += -abs(y[n] - mu[n]) / s - log(2 * s);",
    "unit_weights": "for (n in 1:N) target += fmin(w[n], 1) * normal_lpdf(y[n] | mu[n], s);",
    "series": _EACH + "y[n] ~ full(n > 1 ? a + b * y[n - 1] : a, s);",
    "poisson": _TAME + "k ~ poisson_log(a);",
    "inflated": _EACH + "if (k[n] == 0) target += log_mix(p, 0, binomial_logit_lpmf(0 | trials[n], a));"
    "else target += log1m(p) + binomial_logit_lpmf(k[n] | trials[n], a);",
    "censored": _EACH + "if (seen[n]) t[n] ~ weibull(s, exp(a)); else target += weibull_lccdf(t[n] | s, exp(a));",
    "uncensored": _TAME + "t ~ exponential(exp(a));",
    "hurdle": _EACH + "if (h[n] == 0) target += log(p); else target += log1m(p) + gamma_lpdf(h[n] | s, exp(a));",
    "no_hurdle": _TAME + "h ~ normal(a, s);",
}
OTHERS = {
    "race": _EACH + "target += g[n] == 1 ? exponential_lpdf(y[n] | s) + exponential_lccdf(y[n] | 2 * p)"
    ": exponential_lpdf(y[n] | p) + exponential_lccdf(y[n] | s + p);",
    "hazards": _EACH + "target += seen[n] * a - exp(a) * t[n];",
    "logged": "for (n in 1:N) { real half = normal_lpdf(log(y[n]) | mu[n], s); target += log_mix(p, half, half); }",
    "tobit": _EACH + "if (t[n] < 2.5) t[n] ~ normal(a, s); else target += normal_lccdf(2.5 | a, s);",
}
SCALED = {
    "scaled": "a ~ normal(mean(y), 10 * sd(y)); y ~ normal(mu, s);",
    "narrow": "a ~ normal(mean(y), 0.1); y ~ normal(mu, s);",
}
UNSOUND = {
    "one_weight": ("for (n in 1:N) target += w[n] * normal_lpdf(y[n] | mu[n], s);", "row 8"),
    "twice": ("y ~ normal(mu, s); y[3] ~ normal(mu[3], s);", "counts that observation 2 times"),
    "copy": ("y ~ normal(mu, s); again ~ normal(mu, s);", "very same values"),
    "stacked": (_TAME + "stacked ~ normal(a, s);", "counts them twice"),
    "heavy": (
        _EACH + "target += log_sum_exp(normal_lpdf(y[n] | mu[n], s), log(p) + cauchy_lpdf(y[n] | a, 2));",
        "not 1",
    ),
    "itself": ("y ~ normal(mu + 0.3 * y, s);", "adds up to 1.429"),
    "untruncated": (
        _EACH + "if (k[n] == 0) target += log(p); else target += log1m(p) + poisson_log_lpmf(k[n] | a);",
        "not 1",
    ),
    "edge": (_TAME + "u ~ uniform(0, 20 + 10 * s);", "is estimated from it"),
    "least": (_EACH + "t[n] ~ normal(mu[n], s) T[least, ];", "is estimated from it"),
}


@pytest.fixture(scope="module")
def wider(tmp_path_factory):
    unsound = {name: text for name, (text, _) in UNSOUND.items()}
    prepared = {"prepared": "vector[2 * N] stacked = append_row(h, h); real least = min(t);"}
    programs = [(HONEST, {}), (OTHERS, {}), (SCALED, {}), (unsound, prepared)]
    return studied(tmp_path_factory.mktemp("wider"), programs, {"scaled", "narrow"})


@pytest.mark.slow
def test_honest_likelihoods_are_ranked_with_those_of_the_same_events(wider):
    expected = {"plain", "mixture", "laplace", "unit_weights", "series", "logged", "scaled"}
    assert groups(wider, "y").to_dict() == dict.fromkeys(expected, 1) | {"race": 2}
    assert groups(wider, "k").to_dict() == {"poisson": 1, "inflated": 1}
    assert groups(wider, "t").to_dict() == {"censored": 1, "hazards": 1, "tobit": 1, "uncensored": 2}
    assert groups(wider, "h").to_dict() == {"hurdle": 1, "no_hurdle": 2}


@pytest.mark.slow
def test_a_mixture_on_the_log_scale_gets_its_jacobian(wider):
    logs = np.log(DATA.y.to_numpy())
    assert read_json(wider, "logged", "loo.json")["y"]["elpd"] == pytest.approx(exact_loo(logs) - logs.sum(), abs=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("model", UNSOUND)
def test_other_unsound_likelihoods_are_refused_with_their_cause(wider, model):
    assert UNSOUND[model][1] in refusal(wider, model)


BY_HAND = {
    "truncated": _TAME + "y ~ normal(mu, s); target += -normal_lccdf(rep_vector(0.5, N) | mu, s);",
    "forgotten": _TAME + "y ~ normal(mu, s); target += -normal_lccdf(rep_vector(1, N) | mu, s); x - b ~ normal(0, 9);",
}
RESIDUALS = {
    "residual": "y - a - b * x ~ normal(0, s);",
    "doubled": "for (i in 1:2) y - a - b * x ~ normal(0, s);",
}
_OWN = """vector[N] log_lik; for (n in 1:N)
  log_lik[n] = normal_lpdf(y[n] | a + b * x[n], s) - (which == 0 ? normal_lccdf(0.5 | a + b * x[n], s) : 0);"""


@pytest.mark.slow
def test_an_own_log_lik_that_stands_in_must_be_the_models(tmp_path):
    study = studied(tmp_path, [(BY_HAND, {"own": _OWN}), (RESIDUALS, {"own": _OWN.replace("== 0", "< 0")})])
    assert groups(study, "y").to_dict() == {"truncated": 1, "residual": 1}
    assert read_json(study, "residual", "loo.json")["y"]["elpd"] == pytest.approx(
        exact_loo(DATA.y.to_numpy()), abs=0.35
    )
    assert "not the likelihood that the model block adds" in refusal(study, "doubled")
    assert "not the likelihood that the model block adds" in refusal(study, "forgotten")


@pytest.mark.slow
def test_a_prior_may_take_its_scale_from_the_outcome_but_not_its_information(wider):
    assert read_json(wider, "scaled", "loo.json")["y"]["elpd"] == pytest.approx(exact_loo(DATA.y.to_numpy()), abs=0.35)
    assert "scale from the observed `y`" in section_of(wider, "scaled", "prior").lead[0]
    assert "narrow enough to sway the fit" in refusal(wider, "narrow")
    assert "has still seen the data" in refusal(wider, "narrow", "prior")


LEARNER = """
data { int P; int T; array[P] int trials; array[P, T] int<lower=0, upper=1> seen; array[P, T] real x; int by_hand; }
parameters { real b; }
model {
  b ~ normal(0, 1);
  for (i in 1:P) {
    real value = 0;
    for (t in 1:trials[i]) {
      real q = inv_logit(b * value);
      if (by_hand) target += seen[i, t] * log(q) + (1 - seen[i, t]) * log1m(q);
      else seen[i, t] ~ bernoulli(q);
      value += 0.3 * (seen[i, t] * x[i, t] - value);
    }
  }
}"""


@pytest.mark.slow
def test_a_learner_that_is_written_by_hand_is_ranked_trial_by_trial(tmp_path):
    models = {
        name: {"stan": "learner.stan", "data": {"trials": "count(person)", "by_hand": by_hand}}
        for by_hand, name in enumerate(["stated", "by_hand"])
    }
    config = {"checks": ["loo"], "datasets": {"d": {"file": "d.csv", "nest_by": "person"}}, "models": models}
    files = {"learner.stan": LEARNER, "d.csv": DATA.assign(person=np.repeat(list("abc"), [3, 14, 7]))}
    run_study(write_study(tmp_path, config, files), ("compare",))
    assert groups(tmp_path, "seen").to_dict() == {"stated": 1, "by_hand": 1}
    stated, by_hand = (read_json(tmp_path, name, "loo.json")["seen"] for name in models)
    assert (by_hand["n"], by_hand["elpd"]) == (N, pytest.approx(stated["elpd"], abs=0.1))
