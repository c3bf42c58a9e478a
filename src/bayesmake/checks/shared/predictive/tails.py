"""Measures how unusual an observed statistic is among simulated ones."""

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.shapes import Histogram, wide_histogram
from bayesmake.checks.shared.predictive.types import Spread

FALSE_ALARM_RATE = 0.01
"""A right model's outcome is flagged with this chance, which is shared out among the outcome's tests."""
_TAIL_SHARE = 0.1


class Statistic(Result):
    name: str
    observed: float
    lower: float
    median: float
    upper: float
    """`lower` and `upper` enclose the central 95% of the simulated values."""
    above: float
    """This share of the simulated values lies above the observed one, with ties counted half."""
    p_value: float
    flagged: bool = False
    histogram: Histogram


def upper_tail(observed: float, simulated: Floats, step: float = 0) -> float:
    """Returns the probability of a value at least this large.

    A few hundred draws cannot tell 1 in 500 from 1 in a million, and that difference keeps false alarms rare when
    many statistics are looked at. So past the largest draw, an exponential tail is fitted to the top tenth. `step`
    is the least by which a discrete statistic can change.
    """
    if reached := np.count_nonzero(simulated >= observed - 1e-9 * abs(observed)):
        return float(reached / len(simulated))
    top = np.sort(simulated)[-int(_TAIL_SHARE * len(simulated)) - 2 :]
    scale = max(float(np.mean(top[1:] - top[0])), step)
    return float(_TAIL_SHARE * np.exp(-(observed - top[0]) / scale)) if scale else 0.0


def statistic(name: str, observed: float, simulated: Floats, step: float = 0, side: int = 0) -> Statistic:
    """Compares a value with simulated ones. With `side` 1 only a large one is surprising, and with −1 a small one."""
    tails = {sign: upper_tail(sign * observed, sign * simulated, step) for sign in (1, -1)}
    tied = np.isclose(simulated, observed, rtol=1e-9, atol=0)
    return Statistic(
        name=name,
        observed=observed,
        **Spread.of(simulated).model_dump(),
        above=np.mean(np.where(tied, 0.5, simulated > observed)),
        p_value=tails[side] if side else min(2 * min(tails.values()), 1),
        histogram=wide_histogram(simulated, step),
    )


def departure(observed: Floats, simulated: Floats) -> float:
    """Returns the p-value of a whole profile (counts by bin, means by group) among draw × point simulated ones."""
    # The observed profile is standardised with the others, so that a right model makes them all exchangeable.
    profiles = np.vstack([observed, simulated])
    varying = profiles[:, np.ptp(profiles, axis=0) > 1e-9 * np.abs(profiles).max(axis=0)]
    distance = (((varying - varying.mean(axis=0)) / varying.std(axis=0)) ** 2).sum(axis=1)
    return upper_tail(distance[0], distance[1:])
