"""Finds the curvature of a likelihood at its maximum, and the standard errors that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result

AtPoints = Callable[[Floats], Floats]
"""It is a function of each row of a point × parameter array."""

_STEP = 0.01
"""This many standard errors is long enough to rise above rounding, and short enough for four digits."""
_MOST_ROUNDS = 8


class NoMaximum(Exception):
    """The likelihood does not fall away, like a parabola, on every side of the point."""

    def __init__(self, direction: Floats) -> None:
        self.direction = direction


@dataclass(frozen=True)
class Maximum:
    point: Floats
    axes: Floats
    """They are direction × parameter: independent moves, each one standard error long."""


class MleEstimate(Result):
    variable: str
    estimate: float
    se: float
    mean: float
    sd: float
    lower: float
    upper: float
    """`mean`, `sd`, `lower` and `upper` describe the posterior."""

    @property
    def shift(self) -> float:
        """Returns the distance from this estimate to the posterior mean, in standard errors."""
        return (self.mean - self.estimate) / self.se


class MleResult(Result):
    log_lik: float
    parameters: int
    estimates: list[MleEstimate]
    unexamined: int = 0


def free_directions(draws: Floats) -> Floats:
    """Returns independent moves, of one posterior sd each, that keep to linear constraints such as a simplex's."""
    deviations = (draws - draws.mean(axis=0)) * (np.ptp(draws, axis=0) > 0)
    scale = deviations.std(axis=0)
    _, lengths, directions = np.linalg.svd(deviations / np.where(scale > 0, scale, 1), full_matrices=False)
    free = lengths > 1e-7 * lengths[0]
    return directions[free] * lengths[free, None] * scale / np.sqrt(len(draws))


def polish(log_lik: AtPoints, point: Floats, axes: Floats) -> Maximum:
    """Runs Newton's method from near the maximum, rescaling the axes each round until they are standard errors.

    Differences are taken on the parameters' own scale. On Stan's unconstrained scale a maximum on a bound would
    pass for a true one, since the gradient vanishes there.
    """
    for _ in range(_MOST_ROUNDS):
        gradient, hessian = _derivatives(log_lik, point, axes)
        curvatures, rotation = np.linalg.eigh(-hessian)
        flattest = rotation[:, 0] @ axes
        if not curvatures[0] > 1e-12:
            raise NoMaximum(flattest)
        whitening = (rotation / np.sqrt(curvatures)).T
        axes, step = whitening @ axes, whitening @ gradient
        if np.abs(step).max() > 1:
            raise NoMaximum(step @ axes)
        point = point + step @ axes
        if np.allclose(curvatures, 1, atol=0.5) and np.abs(step).max() < 1e-4:
            _confirm_parabola(log_lik, point, axes)
            return Maximum(point, axes)
    raise NoMaximum(flattest)


def delta_method(quantities: AtPoints, maximum: Maximum) -> tuple[Floats, Floats]:
    centre, ahead, behind = _either_side(quantities, maximum.point, _STEP * maximum.axes)
    return centre, np.linalg.norm((ahead - behind) / (2 * _STEP), axis=0)


def _either_side(function: AtPoints, point: Floats, moves: Floats) -> tuple[Floats, Floats, Floats]:
    values = function(np.vstack([point, point + moves, point - moves]))
    return values[0], values[1 : len(moves) + 1], values[len(moves) + 1 :]


def _derivatives(log_lik: AtPoints, point: Floats, axes: Floats) -> tuple[Floats, Floats]:
    size = len(axes)
    first, second = np.triu_indices(size, 1)
    centre, ahead, behind = _either_side(log_lik, point, _STEP * np.vstack([axes, axes[first] + axes[second]]))
    bends = (ahead - centre + behind - centre) / _STEP**2
    if not np.isfinite(bends).all():
        raise NoMaximum(axes[np.argmin(np.isfinite(bends[:size]))])
    hessian = np.diag(bends[:size])
    hessian[first, second] = hessian[second, first] = (bends[size:] - bends[first] - bends[second]) / 2
    return (ahead - behind)[:size] / (2 * _STEP), hessian


def _confirm_parabola(log_lik: AtPoints, point: Floats, axes: Floats) -> None:
    # A kink, a ridge or a plateau can look curved at one step length, but not alike at two.
    step = 3 * _STEP
    centre, ahead, behind = _either_side(log_lik, point, step * axes)
    misfit = np.nan_to_num(np.abs((centre - np.array([ahead, behind])) / (step**2 / 2) - 1).max(axis=0), nan=np.inf)
    if misfit.max() > 0.2:
        raise NoMaximum(axes[misfit.argmax()])
