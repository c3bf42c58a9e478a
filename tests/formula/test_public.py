"""Each family, addition and term on public data, against the R packages that people would otherwise use."""

import json

import numpy as np
import pandas as pd
import pytest
from formula_models import FROM_R, answers
from studies import run_study, write_study

CASES = answers("public")
IN_CI = ("cumulative", "lognormal_in_intervals", "zero_inflated_poisson", "smooth_by", "gaps")


def fitted(folder, case, steps, rows=slice(None), **settings):
    file = pd.read_csv(FROM_R / "public" / f"{CASES[case]['data']}.csv")[rows]
    datasets = {"d": {"file": "d.csv"}, "again": {"file": "d.csv", "missing": "drop"}}
    model = {**CASES[case]["model"], "datasets": ["d"], "predict": ["again"] if "predict" in steps else []}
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
    for name in ("loo.json", "sensitivity.csv", "recovery.csv", "predictions/again.csv"):
        assert (fit / name).stat().st_size, name
    sections = {each["id"]: each for each in json.loads((fit / "sections.json").read_bytes())}
    assert not any(sections[name]["problem"] for name in ("prior", "ppc"))
    assert case == "random_effects" or len(pd.read_csv(fit / "effects.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_simulation_based_calibration_under_the_default_priors(tmp_path, case):
    file = pd.read_csv(FROM_R / "public" / f"{CASES[case]['data']}.csv")
    rows = slice(None, None, 7 if "Freq" in file else max(len(file) // 45, 1))
    fit = fitted(tmp_path, case, ("calibration",), rows, checks=["calibration"], sampler={"warmup": 300, "draws": 300})
    assert verdict(fit, "calibration") == "pass"
