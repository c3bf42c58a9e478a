"""The turn that angles are written in, and their summaries."""

import numpy as np
import pytest
from scipy import stats

from bayesmake.checks.predict.arithmetic import summarise
from bayesmake.config.report import Interval
from bayesmake.engine.circle import Circle

TURN = 2 * np.pi


@pytest.mark.parametrize(
    ("angles", "bounds", "start"),
    [
        ([-3.142, 3.142], (), -np.pi),
        ([0.1, 6.2], (), 0),
        ([0.1, 0.9], (), -np.pi),
        ([0.1, 0.9], (0, TURN), 0),
        ([2.5, 3.1], (), 0),
        ([-1, 4], (), 1.5 - np.pi),
    ],
)
def test_the_turn_is_that_of_the_bounds_or_else_of_the_data(angles, bounds, start):
    assert Circle.of(np.array(angles), TURN, *bounds).start == pytest.approx(start)


def test_a_prediction_at_the_end_of_the_turn_is_not_torn_apart():
    drawn = np.random.default_rng(1).vonmises(3.1, 20, (4000, 1))
    means = np.tile([[3.1], [3.1 - TURN]], (2000, 1))
    found = summarise(drawn, means, [], Interval(), Circle(-np.pi, TURN)).iloc[0]
    assert [found["mean"], found.expected_lower, found.expected_upper] == pytest.approx([3.1] * 3)
    assert [found.lower, found.upper] == pytest.approx(stats.vonmises.interval(0.95, 20, loc=3.1), abs=0.03)
