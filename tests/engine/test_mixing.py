from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from bayesmake.checks.shared.summary import interval, summary
from bayesmake.config.report import Interval
from bayesmake.engine.mixing import mixing

FIXTURES = Path(__file__).parent / "fixtures"


def test_the_summary_agrees_with_r():
    draws = pd.read_csv(FIXTURES / "mixing_draws.csv").to_numpy().reshape(4, 251, -1)
    answers = pd.read_csv(FIXTURES / "mixing_answers.csv", index_col=0)
    table = summary(draws, mixing(draws), Interval())
    for column in answers:
        np.testing.assert_allclose(table[column], answers[column], rtol=1e-9, err_msg=column)


@pytest.mark.parametrize("shape", [(4, 1000), (2, 10), (3, 11), (8, 37)])
def test_many_scalars_at_once_agree_with_arviz_one_by_one(shape):
    values = np.random.default_rng(1).normal(size=(*shape, 70))
    values[:, :, ::2] = values[:, :, ::2].cumsum(axis=1)
    found = mixing(values)
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(values, method="bulk", **axes), rtol=1e-9)
    if shape[1] % 2 == 0:  # ArviZ folds about another median than R does when a draw is dropped.
        np.testing.assert_allclose(found.r_hat, array_stats.rhat(values, **axes), rtol=1e-9)


def test_constants_and_undefined_draws_have_no_diagnostics():
    noise = np.random.default_rng(1).normal(size=(4, 100))
    with_nan, with_infinity = (np.where(noise > 2, odd, noise) for odd in (np.nan, np.inf))
    rounded_one = 1 + np.sign(noise) * 2e-16
    values = np.dstack([0 * noise, rounded_one, with_nan, with_infinity, 1e9 + 1e-3 * noise, 1e-30 * noise])
    found = mixing(values)
    assert np.isnan(found.r_hat).tolist() == [True, True, True, True, False, False]
    assert found.finite.tolist() == [True, True, False, False, True, True]
    table = summary(values, found, Interval())
    assert table["sd"][:2].tolist() == [0, 0]
    assert table.iloc[2].isna().all()
    assert table["sd"][4] == pytest.approx(1e-3, rel=0.1)


def test_intervals_of_an_exponential():
    draws = stats.expon.ppf(np.linspace(0, 1, 20_001)[:-1])
    assert interval(draws, Interval(mass=0.9)) == pytest.approx((0, np.log(10)), abs=2e-3)
    assert interval(draws, Interval(mass=0.9, kind="eti")) == pytest.approx(stats.expon.interval(0.9), abs=2e-3)


def test_an_interval_keeps_the_shape_of_a_draw():
    values = np.random.default_rng(1).normal(size=(4, 50, 3, 2))
    expected = np.quantile(values, [0.025, 0.975], axis=(0, 1))
    np.testing.assert_allclose(interval(np.concatenate(values), Interval(kind="eti")), expected)
