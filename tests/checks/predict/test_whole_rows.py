"""New rows get what they would have got among the fitted ones, or a refusal."""

import numpy as np
import pandas as pd
import pytest
from predictive_study import assert_subsets_are_predicted_in_sample, ran, subsets
from scipy import stats

pytestmark = pytest.mark.slow


def table():
    """Every outcome of `whole_rows.stan` is 10 + 0.5 t."""
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"year": np.arange(2000, 2024), "x": rng.normal(1, 1, 24), "w": rng.normal(size=24)})
    rows["g"] = np.tile(list("dbca"), 6)
    rows["dose"] = rows.g.map({"a": 0.0, "b": 4, "c": 8, "d": 20})
    means = 10 + 0.5 * pd.DataFrame(times(rows, rows))
    means["placed"], means["ranked"] = 10 + 0.5 * (rows.index + 1), 10 + 0.5 * (rows.x.rank() - 1)
    means["lagged"] = 10 + 0.5 * rows.x.shift(fill_value=0)
    rows = rows.join(means + rng.normal(0, 0.02, means.shape))
    rows["series"] = 0.0
    for n in range(1, 24):
        rows.loc[n, "series"] = 0.5 * (rows.series[n - 1] + n)
    rows["heading"] = rng.vonmises(-1 + 0.5 * rows.x, 20)
    rows["hour"] = rng.vonmises(0, 20, 24) * 12 / np.pi % 24
    return rows


def times(rows, fitted):
    z = (rows.x - fitted.x.mean()) / fitted.x.std()
    return {
        **dict.fromkeys(["first", "least", "local"], rows.year - 2000),
        "last": rows.year - 2023,
        "by_hand": z,
        "own": z / 23,
        "within": rows.x - rows.g.map(fitted.groupby("g").x.mean()),
        "rotated": rows.w,
        "grouped": rows.dose,
    }


ROWS = table()
NEW = pd.DataFrame({"year": [2030, 1990, 2040], "x": [5.0, -3, 9], "w": [4.0, 0, 1], "g": [*"bab"], "dose": [30, 0, 2]})
NEW["series"], NEW["hour"] = [6, 0, 0], [23.9, 0.1, 12]
FILES = {"rows": ROWS, "new": NEW, "one": NEW[:1], "undosed": NEW.drop(columns="dose"), **subsets(ROWS)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    model = {
        "stan": "whole_rows.stan",
        "datasets": "rows",
        "data": {"X": ["x", "w"]},
        "checks": "posterior",
        "predict": [name for name in FILES if name != "rows"],
        "sampler": {"draws": 300, "warmup": 300},
    }
    datasets, files = {name: {"file": f"{name}.csv"} for name in FILES}, {f"{n}.csv": t for n, t in FILES.items()}
    return ran(tmp_path_factory.mktemp("new_rows"), datasets, {"m": model}, files, steps=("ppc", "curves", "predict"))


@pytest.mark.parametrize("outcome", times(NEW, ROWS))
def test_what_is_computed_from_all_rows_keeps_its_training_value(study, outcome):
    truth = (10 + 0.5 * times(NEW, ROWS)[outcome]).to_numpy()
    assert study.predictions("m", "new", outcome)["mean"].to_numpy() == pytest.approx(truth, abs=0.15)
    assert study.predictions("m", "one", outcome)["mean"].to_numpy() == pytest.approx(truth[:1], abs=0.15)


def test_shuffled_subsets_get_their_in_sample_values(study):
    assert_subsets_are_predicted_in_sample(study, "m", ROWS, list(times(NEW, ROWS)))


def test_a_position_or_a_rank_is_refused_and_the_rest_is_predicted(study):
    refusals = study.result("m", "predict").refusals
    assert [text.split("`")[1] for text in refusals] == ["placed", "ranked"] and "position" in refusals[0]
    assert study.predictions("m", "new", "placed").empty and study.predictions("m", "new", "ranked").empty
    assert not {"placed", "ranked", "lagged"} & {each.name for each in study.result("m", "curves").outcomes}


def test_a_series_reads_its_own_earlier_rows_and_the_first_fitted_year(study):
    assert study.predictions("m", "undosed", "lagged")["mean"].tolist() == pytest.approx([12.5, 8.5], abs=0.05)
    assert study.predictions("m", "undosed", "series")["mean"].tolist() == pytest.approx([-2, 20], abs=0.1)


def test_a_predictor_that_is_bound_for_each_group_has_its_slope(study):
    (outcome,) = (each for each in study.result("m", "curves").outcomes if each.name == "grouped")
    (curve,) = (curve for curve in outcome.curves if curve.axis.name == "dose")
    assert curve.expected[""].centre == pytest.approx([10, 12, 14, 20], abs=0.1)
    assert curve.changes[""].mean == pytest.approx(10, abs=0.1)
    assert study.predictions("m", "undosed", "grouped")["mean"].tolist() == pytest.approx([12, 10, 12], abs=0.1)


def test_angles_are_replicated_in_the_turn_of_the_data(study):
    checks = {check.name: check for check in study.result("m", "ppc").outcomes}
    assert not checks["heading"].flagged and not checks["hour"].flagged and checks["heading"].r_squared is None
    least, greatest = checks["hour"].statistics[2:4]
    assert 0 <= least.lower < 1 and 23 < greatest.upper <= 24


def test_a_predicted_angle_lies_within_its_interval(study):
    found = study.predictions("m", "new", "heading")
    assert found["mean"].tolist() == pytest.approx([1.5, -2.5, 3.5 - 2 * np.pi], abs=0.1)
    reach = stats.vonmises.ppf(0.975, 20)
    assert (found.upper - found["mean"]).tolist() == pytest.approx([reach] * 3, abs=0.1)
    assert (found["mean"] - found.lower).tolist() == pytest.approx([reach] * 3, abs=0.1)
    (errors,) = (each.errors for each in study.result("m", "predict").datasets[0].outcomes if each.outcome == "hour")
    assert errors.coverage == pytest.approx(2 / 3) and errors.mae == pytest.approx(4, abs=0.15)
