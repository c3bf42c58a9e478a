"""Tests whether values look like independent uniform ones, by a simultaneous band around their ECDF.

The band is that of Säilynoja, Bürkner and Vehtari (2022). Its coverage is computed exactly, because a test that is
shared among hundreds of parameters needs tail probabilities too small to simulate.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, gammaln, xlogy

from bayesmake.base.draws import Floats

STEPS = 50
GRID = np.arange(1, STEPS) / STEPS
"""The ECDF is evaluated at these points."""

Counts = NDArray[np.intp]


def ecdf_counts(values: Floats) -> Counts:
    return np.searchsorted(np.sort(values), GRID, side="right")


@cache
def band(size: int, alpha: float) -> tuple[Counts, Counts]:
    """Returns the lowest and highest counts on the grid, which uniform values leave with a chance up to alpha."""
    safe, too_narrow = alpha / (2 * STEPS), alpha
    for _ in range(14):
        middle = float(np.sqrt(safe * too_narrow))
        if _chance_of_leaving(size, *_pointwise_band(size, middle)) <= alpha:
            safe = middle
        else:
            too_narrow = middle
    return _pointwise_band(size, safe)


def p_value(values: Floats) -> float:
    """Returns the chance that the ECDF of uniform values strays, anywhere, as far as this one does at its worst."""
    size, counts = len(values), ecdf_counts(values)
    worst = float(np.minimum(bdtr(counts, size, GRID), bdtrc(counts - 1, size, GRID)).min())
    # Far out, the exact chance is lost to rounding and the union bound serves.
    if worst < 1e-12:
        return 2 * len(GRID) * worst
    return _chance_of_leaving(size, *_pointwise_band(size, worst * (1 + 1e-9)))


def _pointwise_band(size: int, tail: float) -> tuple[Counts, Counts]:
    """Returns, at each point, the range of counts whose binomial tail probabilities are both above `tail`."""
    lower, beyond = np.zeros(len(GRID), dtype=np.intp), np.full(len(GRID), size)
    while (lower < beyond).any():
        middle = (lower + beyond) // 2
        too_rare = bdtr(middle, size, GRID) <= tail
        lower, beyond = np.where(too_rare, middle + 1, lower), np.where(too_rare, beyond, middle)
    return lower, size - lower[::-1]


def _chance_of_leaving(size: int, lower: Counts, upper: Counts) -> float:
    # Uniform values are a Poisson process given its total, so each step along the grid is a convolution.
    if (lower > upper).any():
        return 1.0
    inside, first = np.ones(1), 0
    for low, high in zip([*lower, size], [*upper, size], strict=True):
        jumps = np.arange(low - (first + len(inside) - 1), high - first + 1)
        inside, first = np.convolve(_poisson(jumps, size / STEPS), inside, mode="valid"), low
    return float(np.clip(1 - inside[0] / _poisson(np.array(size), size), 0, 1))


def _poisson(counts: Counts, mean: float) -> Floats:
    return np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
