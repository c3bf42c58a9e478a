"""Each family, addition and term on public data, against the R packages that people would otherwise use."""

import json

import numpy as np
import pandas as pd
import pytest
from formula_models import FROM_R, answers
from scipy import stats
from studies import run_study, write_study

from bayesmake.engine.netcdf import read_netcdf

CASES = answers("public")
IN_CI = ("cumulative", "lognormal_in_intervals", "zero_inflated_poisson", "smooth_by", "gaps")


def fitted(folder, case, steps, rows=slice(None), more=(), **settings):
    file = pd.read_csv(FROM_R / "public" / f"{CASES[case]['data']}.csv")[rows]
    datasets = {"d": {"file": "d.csv", "missing": "drop"}, "again": {"file": "d.csv"}}
    model = {
        **CASES[case]["model"],
        **dict(more),
        "datasets": ["d"],
        "predict": ["again"] if "predict" in steps else [],
    }
    run_study(write_study(folder, {"datasets": datasets, "models": {"m": model}, **settings}, {"d.csv": file}), steps)
    return folder / "results" / "fits" / "m" / "d"


def verdict(fit, name):
    return json.loads((fit / f"{name}.json").read_bytes())["verdict"]


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=pytest.mark.long if case in IN_CI else pytest.mark.slow) for case in CASES]
)
def test_it_agrees_with_r_and_gets_every_check(tmp_path, case):
    checks = ["prior", "posterior", "loo", "sensitivity", "recovery"]
    fit = fitted(tmp_path, case, ("present", "predict"), checks=checks)
    estimate, se = (pd.Series(CASES[case][part]) for part in ("estimate", "se"))
    summary = pd.read_csv(fit / "summary.csv", index_col="variable").loc[estimate.index]
    assert verdict(fit, "diagnostics") == "pass"
    assert ((summary["mean"] - estimate) / se).abs().max() < 0.75
    assert (summary.sd / se).between(0.8, 1.5).all()
    if curve := CASES[case]["fitted"]:
        predicted = pd.read_csv(fit / "predictions" / "again.csv")
        assert np.abs((predicted["mean"] - curve["mean"]) / curve["se"]).max() < 0.6
    assert json.loads((fit / "loo.json").read_bytes())
    for name in ("sensitivity.csv", "recovery.csv", "predictions/again.csv"):
        assert len(pd.read_csv(fit / name)), name
    sections = {each["id"]: each for each in json.loads((fit / "sections.json").read_bytes())}
    assert not any(sections[name]["problem"] for name in ("prior", "ppc"))
    assert case == "random_effects" or len(pd.read_csv(fit / "effects.csv"))


def calibrated(folder, case):
    file = pd.read_csv(FROM_R / "public" / f"{CASES[case]['data']}.csv")
    rows = slice(None, None, 7 if "Freq" in file else max(len(file) // 45, 1))
    # About one in twenty fits of these does not converge in so short a run, so they get the stricter test.
    simulations = 300 if case in ("probit_with_counts", "lognormal_in_intervals") else 100
    settings = {"checks": ["calibration"], "sampler": {} if case == "random_effects" else {"warmup": 300, "draws": 300}}
    fit = fitted(folder, case, ("calibration",), rows, {"calibration": {"simulations": simulations}}, **settings)
    return json.loads((fit / "calibration.json").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in CASES if case != "zeros_by_site"])
def test_simulation_based_calibration_under_the_default_priors(tmp_path, case):
    assert calibrated(tmp_path, case)["verdict"] == "pass"


@pytest.mark.slow
def test_ranks_are_uniform_with_varying_effects_in_two_formulas(tmp_path):
    # With two rows a site, a third of these short fits do not converge, so the verdict itself is `warn`.
    found = calibrated(tmp_path, "zeros_by_site")
    assert found["fitted"] == 100 and all(each["calibrated"] for each in found["quantities"])


@pytest.mark.long
def test_the_elpd_and_the_curves_of_a_model_with_gaps_are_those_of_its_draws(tmp_path):
    fit = fitted(tmp_path, "gaps", ("loo", "curves", "present"), checks=["posterior", "loo"])
    air, draws = pd.read_csv(tmp_path / "d.csv"), read_netcdf(fit / "draws.nc")
    a, ozone, wind, level, slope = draws["beta"].reshape(-1, 5).T[..., None]
    sigma, spread, is_gap = draws["sigma"].reshape(-1, 1), draws["gap_sds"].reshape(-1, 1), air.Ozone.isna().to_numpy()
    filled = np.where(is_gap, level + slope * air.Wind.to_numpy(), air.Ozone)
    # With each gap integrated out, importance sampling is sound.
    law = stats.norm(a + ozone * filled + wind * air.Wind.to_numpy(), np.hypot(sigma, is_gap * ozone * spread))
    elpd = -np.log(np.mean(1 / law.pdf(air.Temp), axis=0)).sum()
    found = json.loads((fit / "loo.json").read_bytes())["Temp"]
    assert found["with_gaps"] == 37 and found["elpd"] == pytest.approx(elpd, abs=0.5)
    curve = pd.read_csv(fit / "tables" / "curves-Temp.csv").set_index("Predictor").loc["Wind"]
    mean_ozone = (air.Ozone.sum() + draws["imputed"].sum(axis=2).reshape(-1, 1)) / len(air)
    assert curve["Expected before"] == pytest.approx(np.mean(a + ozone * mean_ozone + wind * air.Wind.min()), abs=0.2)


@pytest.mark.long
def test_weights_that_are_not_counts_weight_the_effects_and_leave_predictions(tmp_path):
    cars = pd.read_csv(FROM_R / "public" / "cars.csv").assign(w=np.resize([0.1, 2.5, 0.7], 50))
    effects = {"faster": {"of": "speed", "from": 10, "to": 20}}
    model = {"formula": "dist | weights(w) ~ speed * log(w)", "predict": ["new"], "datasets": ["d"], "effects": effects}
    config = {"datasets": {"d": {"file": "d.csv"}, "new": {"file": "d.csv"}}, "models": {"m": model}}
    run_study(write_study(tmp_path, config, {"d.csv": cars}), ("present", "predict"))
    fit = tmp_path / "results" / "fits" / "m" / "d"
    beta = pd.read_csv(fit / "summary.csv", index_col="variable")["mean"]
    slope = beta["speed"] + beta["speed:log(w)"] * np.average(np.log(cars.w), weights=cars.w)
    assert pd.read_csv(fit / "effects.csv")["mean"][0] == pytest.approx(10 * slope, rel=1e-4)
    assert len(pd.read_csv(fit / "predictions" / "new.csv")) == len(cars)
    assert not json.loads((fit / "loo.json").read_bytes())


@pytest.mark.long
def test_a_meta_analysis_predicts_the_true_effect_of_a_new_study(tmp_path):
    effects = {groups: {"of": "latitude", "groups": groups} for groups in ("typical", "new")}
    model = {"formula": "effect | se(error) ~ latitude + (1 | trial)", "predict": ["new"], "effects": effects}
    datasets = {"d": {"file": "d.csv"}, "new": {"values": {"latitude": [10, 50]}}}
    config = {"datasets": datasets, "models": {"m": model | {"datasets": ["d"]}}}
    run_study(
        write_study(tmp_path, config, {"d.csv": FROM_R / "public" / "bcg.csv"}), ("diagnose", "effects", "predict")
    )
    fit = tmp_path / "results" / "fits" / "m" / "d"
    draws = read_netcdf(fit / "draws.nc")
    means = draws["beta"].reshape(-1, 2) @ [[1, 1], [10, 50]]
    spread = np.sqrt(means.var(axis=0) + np.mean(draws["sds"] ** 2))
    assert verdict(fit, "diagnostics") == "pass"
    assert pd.read_csv(fit / "predictions" / "new.csv").sd.tolist() == pytest.approx(spread, rel=0.06)
    assert pd.read_csv(fit / "effects.csv")["mean"].tolist() == pytest.approx(
        [25 * draws["beta"][..., 1].mean()] * 2, abs=0.03
    )
