"""Summed-out states, missing data, residuals and joint densities through the workflow, on right and wrong data."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from predictive_study import ran
from scipy import stats
from studies import PROGRAMS

from bayesmake.steps import compile as compile_step
from bayesmake.toolchain.compiler import CompileError

pytestmark = pytest.mark.long


def as_json(**data):
    return json.dumps({name: np.asarray(value).tolist() for name, value in data.items()})


def assorted(is_right, size=250):
    random = np.random.default_rng(4)
    noise = random.normal(size=(2, size)) if is_right else random.exponential(size=(2, size))
    chances = np.full((size, 1), 0.5) if is_right else random.choice([0.15, 0.95], (size, 1))
    visits = (random.random((size, 1)) < 0.7) & (random.random((size, 4)) < chances)
    return as_json(N=size, gaps=5, visits=1 * visits, x_obs=2 + noise[0, :-5], y=1 + noise[0] / 2 + 0.8 * noise[1])


def run_on_both(folder, program, make, files=None):
    models = {name: {"stan": program, "datasets": name, "checks": "posterior"} for name in ("right", "wrong")}
    models["right"] |= {"checks": ["prior", "posterior", "loo"], "sampler": {"draws": 500}}
    data = {"right.json": make(True), "wrong.json": make(False)}
    return ran(
        folder, {name: {"file": f"{name}.json"} for name in models}, models, data | (files or {}), steps=("report",)
    )


def flagged(study, model):
    return {each.name for each in study.result(model, "ppc").outcomes if each.flagged}


def pointwise_elpd(study, outcome):
    table = pd.read_csv(study.fit("right") / "loo_pointwise.csv")
    return table[table.outcome == outcome].elpd.to_numpy()


def plain_importance_sampling(log_liks):
    return -np.log(np.exp(-log_liks).mean(axis=0))


def test_states_gaps_and_residuals_raise_an_alarm_only_on_wrong_data(tmp_path):
    study = run_on_both(tmp_path, "assorted.stan", assorted)
    assert not flagged(study, "right") and {"visits, row total", "x_obs", "y"} <= flagged(study, "wrong")
    draws, seen = study.draws("right"), np.sum(json.loads(assorted(True))["visits"], axis=1)
    there, p = (draws[name].reshape(-1, 1) for name in ("occupied", "detected"))
    expected = plain_importance_sampling(np.log(there * p**seen * (1 - p) ** (4 - seen) + (1 - there) * (seen == 0)))
    np.testing.assert_allclose(pointwise_elpd(study, "visits"), expected, atol=0.005)
    (mean,) = (each for each in study.result("right", "prior").parameters if each.name == "m")
    assert [mean.prior.lower, mean.prior.upper] == pytest.approx([1.04, 4.96], abs=0.35)


JOINT = """
functions { real peak_lpdf(vector v, real w) { return -sum(abs(v)) / w - rows(v) * log(2 * w); } }
data { int N; array[N] real x; vector[N] smooth; vector[N] spiky; vector[N] steps; }
parameters { vector<lower=0>[3] s; }
model {
  matrix[2, N] fits;
  s ~ gamma(4, 4);
  smooth ~ multi_normal(rep_vector(0, N), add_diag(gp_exp_quad_cov(x, 1.0, 1.0), square(s[1])));
  spiky ~ peak(s[2]);
  for (t in 1:N) for (k in 1:2) fits[k, t] = normal_lpdf(steps[t] | 3 * k, s[3]);
  target += hmm_marginal(fits, [[0.9, 0.1], [0.1, 0.9]], [0.5, 0.5]');
}
"""
PLACES = np.linspace(0, 20, 60)
NEAR = np.exp(-((PLACES[:, None] - PLACES) ** 2) / 2)


def joint(is_right):
    random = np.random.default_rng(2)
    smooth = random.multivariate_normal(np.zeros(60) if is_right else np.full(60, 4), NEAR + np.eye(60) / 4)
    spiky = random.laplace(size=60) if is_right else random.choice([-2, 2], 60) + random.normal(0, 0.2, 60)
    steps = 3 * (1 + np.cumsum(random.random(60) < 0.1) % 2) + random.normal(size=60)
    return as_json(N=60, x=PLACES, smooth=smooth, spiky=spiky, steps=steps)


def test_a_gaussian_process_and_an_own_density_raise_an_alarm_only_on_wrong_data(tmp_path):
    study = run_on_both(tmp_path, "joint.stan", joint, {"joint.stan": JOINT})
    assert not flagged(study, "right") and flagged(study, "wrong") == {"smooth", "spiky"}
    values, terms = np.array(json.loads(joint(True))["smooth"]), []
    for noise in study.draws("right")["s"][..., 0].ravel():
        precision = np.linalg.inv(NEAR + noise**2 * np.eye(60))
        terms.append(stats.norm.logpdf(precision @ values / precision.diagonal(), 0, precision.diagonal() ** -0.5))
    # Pareto smoothing moves only the most surprising observations.
    errors = np.abs(pointwise_elpd(study, "smooth") - plain_importance_sampling(np.array(terms)))
    assert np.median(errors) < 1e-3 and errors.sum() < 0.3
    assert len(pointwise_elpd(study, "steps")) == len(pointwise_elpd(study, "spiky")) == 60


def test_a_fit_runs_though_the_compiler_refuses_what_was_derived(tmp_path, monkeypatch):
    build = compile_step.executable

    def refusing(source, threaded):
        if "bm_each" in source:
            raise CompileError("The program did not compile")
        return build(source, threaded)

    monkeypatch.setattr(compile_step, "executable", refusing)
    text = "data { int N; vector[N] y; } parameters { real m; } model { m ~ std_normal(); y ~ normal(m, 1); }"
    study = ran(
        tmp_path, {"d": {"values": {"y": [1, 2, 3]}}}, {"m": {"stan": "m.stan"}}, {"m.stan": text}, steps=("report",)
    )
    assert study.draws("m")["m"].mean() == pytest.approx(1.5, abs=0.1)
    assert (
        study.status("m", "ppc")[0] == "inapplicable"
        and "did not compile" in (tmp_path / "results/report.html").read_text()
    )


@pytest.mark.slow
@pytest.mark.parametrize("left_out", [r"y - a.*", r"(?s)for \(n.*?\}"])
def test_states_gaps_and_residuals_are_calibrated(left_out, tmp_path):
    files = {"d.json": assorted(True, 30), "m.stan": re.sub(left_out, "", (PROGRAMS / "assorted.stan").read_text())}
    model = {"stan": "m.stan", "checks": "calibration", "calibration": {"simulations": 60}}
    study = ran(tmp_path, {"d": {"file": "d.json"}}, {"m": model}, files, steps=("present",))
    sections = json.loads((study.fit("m") / "sections.json").read_text())
    (calibration,) = (each for each in sections if each["id"] == "calibration")
    assert study.status("m", "calibration")[0] == "done"
    assert calibration["problem"] is None and calibration["attention"] == []
