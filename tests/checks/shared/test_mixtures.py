"""Mixtures, zero inflation and hurdles through the whole workflow, on data from the model and from a wrong one."""

import json

import numpy as np
import pandas as pd
import pytest
from derivation_cases import POINTS, draws_at, model_of, program_text
from predictive_study import ran

from bayesmake import load_study

pytestmark = pytest.mark.long
OUTCOMES = ("count", "cost", "mass")


def simulated(is_right, size=400):
    random = np.random.default_rng(16)
    x, is_zero = random.normal(size=size), random.random((3, size)) < 0.4
    noise = random.normal(size=(2, size)) if is_right else random.standard_t(2, (2, size)).clip(-12, 12)
    rate = np.exp(1.2 + 0.4 * x) * (1 if is_right else random.gamma(1, size=size))
    cost, mass = ~is_zero[1] * np.exp(1 + 0.3 * x + 0.7 * noise[0]), np.where(is_zero[2], -2, 2) + 0.8 * noise[1]
    return pd.DataFrame({"x": x, "count": ~is_zero[0] * random.poisson(rate), "cost": cost, "mass": mass})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    files = {"right.csv": simulated(True), "wrong.csv": simulated(False), "new.csv": "x\n2\n"}
    datasets = {name.removesuffix(".csv"): {"file": name} for name in files}
    asked = {
        "predict": "new",
        "effects": {"e": {"of": "x", "from": 0, "to": 1}},
        "checks": ["prior", "posterior", "loo", "recovery"],
    }
    models = {
        "right": {"stan": "mixtures.stan", "datasets": "right"} | asked,
        "wrong": {"stan": "mixtures.stan", "datasets": "wrong"},
    }
    return ran(tmp_path_factory.mktemp("mixtures"), datasets, models, files, steps=("report",))


def test_only_data_from_a_wrong_model_raise_an_alarm(study):
    for model, expected in (("right", False), ("wrong", True)):
        assert {each.name: bool(each.flagged) for each in study.result(model, "ppc").outcomes} == dict.fromkeys(
            OUTCOMES, expected
        )
    assert {study.status("right", step)[0] for step in ("prior", "curves", "loo", "recovery")} == {"done"}


def test_effects_and_predictions_have_their_closed_forms(study):
    found, draws = load_study(study.folder).fit("right").effect_draws, study.draws("right")
    found = found.sel(effect=["e[count]", "e[cost]"])

    def means(x):
        spread = np.stack([0 * draws["s"][..., 0], draws["s"][..., 0] ** 2 / 2], axis=-1)
        return (1 - draws["p"][..., :2]) * np.exp(draws["a"] + draws["b"] * x + spread)

    np.testing.assert_allclose(found, (means(1) - means(0))[:, found.draw - 1], rtol=1e-6)
    predicted = [study.predictions("right", "new", name)["mean"].item() for name in OUTCOMES[:2]]
    assert predicted == pytest.approx(means(2).mean(axis=(0, 1)), rel=1e-5)


def test_a_term_that_is_not_normalised_is_never_drawn_from(tmp_path):
    text = program_text("for (i in 1:N) target += log_sum_exp(poisson_lpmf(k[i] | s), poisson_lpmf(k[i] | 2));")
    check = model_of(text, tmp_path).self_check(draws_at(POINTS))
    assert not check.outcomes[0].has_replicate and not check.outcomes[0].has_expected
    assert "does not add up to 1" in check.findings[0]


def test_a_solvers_tolerance_does_not_fail_the_self_check(tmp_path):
    text = program_text(
        """array[N] vector[1] path = ode_rk45_tol(growth, [s]', 0, linspaced_array(N, 1, 8), 1e-3, 1e-3, 1000, a);
        for (i in 1:N) y[i] ~ normal(path[i, 1], 0.3);""",
        functions="vector growth(real t, vector v, real r) { return -square(r) * v + sin(3 * t); }",
    )
    model = model_of(text, tmp_path)
    assert model.self_check(draws_at(POINTS)).findings == []
    model.program.has_solver = False
    assert "does not add up" in model.self_check(draws_at(POINTS)).findings[0]


@pytest.mark.slow
def test_all_three_are_calibrated(tmp_path):
    model = {"stan": "mixtures.stan", "checks": "calibration", "calibration": {"simulations": 60}}
    study = ran(tmp_path, {"d": {"file": "d.csv"}}, {"m": model}, {"d.csv": simulated(True, 40)}, steps=("present",))
    sections = json.loads((study.fit("m") / "sections.json").read_text())
    (calibration,) = (each for each in sections if each["id"] == "calibration")
    assert calibration["problem"] is None and calibration["attention"] == []
