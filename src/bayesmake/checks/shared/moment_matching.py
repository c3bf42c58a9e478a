"""Moves one posterior's draws onto another's, so that bridge sampling can join two that do not overlap."""

import numpy as np
from scipy.special import expit

from bayesmake.base.draws import Floats


def matched(draws: Floats, target: Floats, bounds: Floats, widening: float = 1) -> tuple[Floats, Floats]:
    """Gives the draws the target's means and sds on an unbounded scale, and returns them with each log Jacobian.

    Swapping the two draw × parameter arrays gives the inverse map, unless `widening` multiplies the sds. `bounds` is
    parameter × (lower, upper). They may be infinite, and NaN marks a parameter with other constraints, which stays put.
    """
    moved, log_jacobian = draws.copy(), np.zeros(len(draws))
    for column, (lower, upper) in enumerate(bounds):
        with np.errstate(all="ignore"):
            own, wanted = (unbounded(values[:, column], lower, upper) for values in (draws, target))
            stretch = widening * wanted.std() / own.std()
        if np.isnan([lower, upper]).any() or not 0 < stretch < np.inf:
            continue
        after = wanted.mean() + stretch * (own - own.mean())
        moved[:, column] = bounded(after, lower, upper)
        log_jacobian += np.log(stretch) + log_slope(after, lower, upper) - log_slope(own, lower, upper)
    return moved, log_jacobian


def unbounded(values: Floats, lower: float, upper: float) -> Floats:
    if np.isfinite(lower) and np.isfinite(upper):
        return np.log(values - lower) - np.log(upper - values)
    if np.isfinite(lower):
        return np.log(values - lower)
    return -np.log(upper - values) if np.isfinite(upper) else values


def bounded(values: Floats, lower: float, upper: float) -> Floats:
    if np.isfinite(lower) and np.isfinite(upper):
        return lower + (upper - lower) * expit(values)
    if np.isfinite(lower):
        return lower + np.exp(values)
    return upper - np.exp(-values) if np.isfinite(upper) else values


def log_slope(values: Floats, lower: float, upper: float) -> Floats:
    """Returns the log of the slope of `bounded`, up to a constant."""
    has_lower, has_upper = int(np.isfinite(lower)), int(np.isfinite(upper))
    return values - 2 * np.logaddexp(0, values) if has_lower and has_upper else values * (has_lower - has_upper)
