import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesmake.checks.explore.arithmetic import MOST_PANELS, DataLook, describe, relations
from bayesmake.checks.explore.section import section
from bayesmake.checks.shared.predictive.groups import grouped
from bayesmake.checks.shared.predictive.types import Observations
from bayesmake.report.canvas import Canvas


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def test_of_many_predictors_the_most_correlated_are_kept(rng):
    predictors = {f"x{k}": pd.Series(rng.normal(size=2000)) for k in range(30)}
    y = np.exp(predictors["x29"].to_numpy() + rng.normal(size=2000))
    found = relations(Observations("y", "continuous", y), predictors)
    last = found.scatters[-1]
    assert (len(found.scatters), found.left_out, last.axis.name) == (MOST_PANELS, 30 - MOST_PANELS, "x29")
    assert last.correlation == pytest.approx(stats.spearmanr(predictors["x29"], y).statistic)
    assert len(last.y) <= 800 and max(last.y) == y.max()


def test_groups_go_by_value_or_by_bins_of_equal_size_and_skip_missing_values(rng):
    trials = grouped("trial", pd.Series(np.tile(np.arange(1, 101), 10)))
    assert trials.axis.at == list(range(1, 101)) and not trials.binned
    binned = grouped("age", pd.Series([*rng.exponential(size=900), np.nan]))
    assert binned.binned and set(binned.sums(np.ones(901))) == {45}


def test_text_is_in_the_order_of_its_coding():
    site = pd.Series(["south", "Zürich", None, "north"], name="site")
    assert grouped("site", site).axis.labels == ["north", "south", "Zürich"]


def test_levels_too_many_to_name_are_put_in_order_of_their_means(rng):
    pupil, y = pd.Series(np.arange(300) % 100).astype(str), rng.normal(size=300)
    (seen,) = relations(Observations("y", "continuous", y), {"pupil": pupil}).scatters
    means = pd.Series(y).groupby(pupil).mean().sort_values()
    assert seen.axis.labels == means.index.tolist() and seen.means[""] == pytest.approx(means.tolist())


def test_odd_columns_are_described_and_drawn(rng, tmp_path):
    columns = {
        "day": pd.Series(pd.date_range("2020-01-01", periods=200)),
        "$a_b^$": pd.Series([f"<level {k}>" for k in range(200)]),
        "constant": pd.Series(np.full(200, 2.5)),
        "flag": pd.Series(rng.random(200) < 0.3, dtype="boolean").mask(np.arange(200) < 3),
        "huge": pd.Series([np.inf, *rng.normal(1e12, 1, 199)]),
    }
    y = Observations("y", "continuous", rng.normal(size=200))
    variables = [describe(name, column) for name, column in columns.items()]
    look = DataLook.model_validate_json(
        DataLook(variables=variables, relations=[relations(y, columns)]).model_dump_json()
    )
    table, *figures = section(look, Canvas(tmp_path)).blocks
    assert table.rows[0][-3:] == ["2020-01-01", "2020-04-09", "2020-07-18"]
    assert table.rows[3][1:4] == ["197", "0", "2"] and len(figures) == 2
