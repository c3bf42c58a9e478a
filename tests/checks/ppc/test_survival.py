"""Right-censored times: the estimator against SciPy, the check's error rates, and a Weibull model end to end."""

import numpy as np
import pandas as pd
import pytest
from predictive_study import ran
from scipy import special, stats

from bayesmake.checks.ppc.arithmetic import check_outcome
from bayesmake.checks.shared.censoring import follow_up, kaplan_meier
from bayesmake.checks.shared.predictive.types import Observations

WEIBULL = """
data { int N; vector[N] x; vector<lower=0>[N] time; array[N] int<lower=0, upper=1> status; }
parameters { real a; real b; real<lower=0> shape; }
model {
  [a, b] ~ normal(0, 2);
  shape ~ gamma(2, 1);
  for (n in 1:N) {
    real scale = exp(a + b * x[n]);
    if (status[n] == 1) time[n] ~ weibull(shape, scale); else target += weibull_lccdf(time[n] | shape, scale);
  }
}
"""


def test_the_estimate_is_scipys_with_ties_too():
    random = np.random.default_rng(0)
    times, is_censored = random.integers(1, 15, 80).astype(float), random.random(80) < 0.3
    expected = stats.ecdf(stats.CensoredData.right_censored(times, is_censored)).sf
    at = np.arange(0, 16, 0.5)
    np.testing.assert_allclose(kaplan_meier(times, is_censored, at), expected.evaluate(at), atol=1e-12)


def test_a_study_that_ends_on_one_day_censors_every_row_then():
    times = np.array([3.0, 10, 1, 10, 7])
    assert (follow_up(times, times == 10, 50, 0) == 10).all()


def censored_at(times, ends):
    recorded = np.minimum(times, ends)
    return Observations(
        "t", "continuous", recorded, spans=np.column_stack([recorded, np.where(times < ends, times, np.inf)])
    )


def is_flagged(seed, shape):
    random = np.random.default_rng(seed)
    scale = np.exp(random.normal(0, 0.5, 200))
    times, ends = scale * random.weibull(shape, 200), random.uniform(0.3, 3, 200)
    observed = censored_at(times, ends)
    return check_outcome(observed, scale * random.weibull(1.5, (300, 200)), seed=seed).flagged


def test_a_right_model_is_seldom_flagged_and_a_wrong_one_always():
    assert sum(is_flagged(seed, 1.5) for seed in range(60)) <= 3
    assert all(is_flagged(seed, 0.8) for seed in range(10))


def test_arms_that_are_followed_for_unequal_times_raise_no_alarm():
    scale, ends, alarms = np.repeat([1.0, 3], [130, 70]), np.repeat([1.0, 10], [130, 70]), 0
    for seed in range(30):
        times, *replicates = scale * np.random.default_rng(seed).weibull(1.5, (301, 200))
        observed = censored_at(times, ends)
        alarms += check_outcome(observed, np.array(replicates), np.tile(scale, (300, 1)), seed=seed).flagged
    assert alarms <= 1


def test_replicates_that_are_censored_already_raise_no_alarm():
    times, *replicates = np.random.default_rng(0).exponential(size=(301, 200)).clip(max=1)
    assert not check_outcome(censored_at(times, 1), np.array(replicates)).flagged


@pytest.mark.long
def test_a_censored_weibull_gets_its_checks_effects_and_predictions(tmp_path):
    random = np.random.default_rng(3)
    x, ends = random.normal(size=300), random.uniform(1, 7, 300)
    whole = np.exp(1 + x / 2) * random.weibull(1.5, 300)
    bathtub = np.where(random.random(300) < 0.4, whole / 100, whole + 2)
    files = {
        name: pd.DataFrame({"x": x, "time": np.minimum(t, ends), "status": 1 * (t <= ends)})
        for name, t in {"right.csv": whole, "wrong.csv": bathtub}.items()
    }
    datasets = {name: {"file": f"{name}.csv"} for name in ("right", "wrong", "new")}
    models = {name: {"stan": "weibull.stan", "datasets": name, "predict": "new"} for name in ("right", "wrong")}
    study = ran(tmp_path, datasets, models, files | {"new.csv": "x\n1\n", "weibull.stan": WEIBULL}, steps=("report",))
    right, wrong = (study.result(name, "ppc").outcomes[0] for name in models)
    assert right.survival.censored == (whole > ends).sum() and not right.flagged and wrong.survival.flagged
    draws = study.draws("right")
    mean = np.exp(draws["a"] + draws["b"]) * special.gamma(1 + 1 / draws["shape"])
    assert study.predictions("right", "new", "time")["mean"].item() == pytest.approx(mean.mean(), rel=1e-6)
    assert study.effects("right").p_positive["x"] == 1 and study.status("right", "prior")[0] == "done"
