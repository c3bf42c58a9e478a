"""A trend through the years 2000 to 2023 that is 10 + 0.5 (year − 2000), predicted for 2030."""

import numpy as np
import pandas as pd
import pytest
from predictive_study import assert_subsets_are_predicted_in_sample, ran, subsets
from scipy import stats

ROWS = pd.DataFrame({"year": np.arange(2000, 2024), "g": np.tile(list("bca"), 8), "dose": np.tile([1, 3, 0], 8)})
ROWS["y"] = 10 + 0.5 * (ROWS.year - 2000) + 0.7 * ROWS.dose
ROWS["heading"] = stats.vonmises.ppf(np.random.default_rng(1).permutation(np.arange(0.5, 24) / 24), 20, loc=-1)
NEW = pd.DataFrame({"year": [2030, 2030, 1990], "g": ["a", "a", "c"], "dose": [0, 10, 0]})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tables = {"rows": ROWS, "new": NEW, "one": NEW[:1], **subsets(ROWS)}
    model = {"stan": "trend.stan", "datasets": "rows", "checks": "posterior", "predict": list(tables)[1:]}
    datasets, files = {name: {"file": f"{name}.csv"} for name in tables}, {f"{n}.csv": t for n, t in tables.items()}
    datasets["listed"] = {"values": {"year": [2030, 2030, 1990, 2000], "g": ["a", "b", "c", "a"], "dose": [0, 10, 0]}}
    model["predict"].append("listed")
    return ran(tmp_path_factory.mktemp("trend"), datasets, {"m": model}, files, steps=("ppc", "curves", "predict"))


def test_2030_is_25_and_each_row_has_its_own_dose(study):
    assert study.predictions("m", "one", "y")["mean"].tolist() == pytest.approx([25], abs=0.02)
    assert study.predictions("m", "new", "y")["mean"].tolist() == pytest.approx([25, 32, 5], abs=0.03)


def test_a_list_may_give_each_group_another_dose(study):
    assert study.predictions("m", "listed", "y")["mean"].tolist() == pytest.approx([25, 32, 5, 10], abs=0.03)


def test_shuffled_subsets_get_their_in_sample_values(study):
    assert_subsets_are_predicted_in_sample(study, "m", ROWS, ["y"])


def test_the_curve_of_a_predictor_that_is_bound_for_each_group_has_its_slope(study):
    curves = {curve.axis.name: curve for curve in study.result("m", "curves").outcomes[0].curves}
    assert np.diff(curves["dose"].expected[""].centre) == pytest.approx([0.7, 1.4], abs=0.01)
    assert curves["dose"].changes[""].mean == pytest.approx(2.1, abs=0.01)
    assert curves["year"].changes[""].mean == pytest.approx(11.5, abs=0.02)


def test_angles_are_replicated_and_predicted_in_the_turn_of_the_data(study):
    check = study.result("m", "ppc").outcomes[1]
    assert not check.flagged and check.statistics[0].lower < -1 < check.statistics[0].upper
    found = study.predictions("m", "one", "heading").iloc[0]
    assert found["mean"] == pytest.approx(-1, abs=0.01)
    assert [found.lower, found.upper] == pytest.approx(stats.vonmises.interval(0.95, 20, loc=-1), abs=0.05)
