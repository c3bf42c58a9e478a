"""Turns each parameter's draws into normal scores of its own prior, on which scale that prior is standard normal.

The priors are read off the program's log prior, by moving one parameter at a time, so any density will do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri_exp

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.checks.shared.moment_matching import bounded, log_slope, unbounded

LogDensity = Callable[[Floats], Floats]
"""It maps point × parameter to a value for each point, which is NaN where the program rejects it."""

_MOST_CELLS = 2_000_000
_MOST_ROUNDS = 16
_MOST_JOINT = 30
_FALL = 8
"""A tail is followed until its log mass has fallen by this much."""
_LARGEST_STEP = 0.7
"""Where the mass is, neighbouring values of the log density differ by at most this much."""


@dataclass(frozen=True)
class PriorAxis:
    """Describes a scalar parameter with a prior at the top of the hierarchy."""

    column: int
    variable: str
    lower: float = -np.inf
    upper: float = np.inf
    """Both bounds are NaN if they are unknown, or depend on other parameters."""
    alone: bool = True
    """This tells whether it can move while the others stay, as an element of a simplex or ordered vector cannot."""

    @property
    def is_unbounded(self) -> bool:
        return (self.lower, self.upper) == (-np.inf, np.inf)

    def holds(self, points: Floats) -> bool:
        values = points[..., self.column]
        return bool(((self.lower < values) & (values < self.upper)).all())


@dataclass(frozen=True)
class Scored:
    axis: PriorAxis
    scores: Floats
    tails: tuple[bool, bool]
    """These tell whether the density thins out below and above. A half-normal has no objection to values near 0."""
    independent: Floats
    """These are the scores given the parameters before it, which differ only under a joint prior."""


def density_with_column(
    density: LogDensity, points: Floats, rows: np.ndarray, columns: np.ndarray, values: Floats
) -> Floats:
    """Returns the density at these rows of `points`, each with one column set to a value."""
    found = []
    for part in np.array_split(np.arange(len(rows)), len(rows) * points.shape[1] // _MOST_CELLS + 1):
        changed = points[rows[part]]
        changed[np.arange(len(part)), columns[part]] = values[part]
        found.append(density(changed))
    return np.concatenate(found)


def prior_scores(
    points: Floats, axes: Sequence[PriorAxis], log_prior: LogDensity
) -> tuple[list[Scored], list[PriorAxis]]:
    """Returns the scores of parameters with a proper prior of their own, and those whose prior is flat without end."""
    groups, flat = _sharing_a_prior(points, axes, log_prior)
    tables = [_Table(group[0], points[:, [axis.column for axis in group]]) for group in groups]
    for _ in range(_MOST_ROUNDS):
        if not (unfinished := [table for table in tables if len(table.wanted)]):
            break
        sizes = [len(table.wanted) for table in unfinished]
        columns = np.repeat([table.axis.column for table in unfinished], sizes)
        values = np.concatenate([table.wanted_values for table in unfinished])
        found = density_with_column(log_prior, points, np.zeros_like(columns), columns, values)
        for table, part in zip(unfinished, np.split(found, np.cumsum(sizes)), strict=False):
            table.add(part)
    return [each for table, group in zip(tables, groups, strict=True) for each in table.scored(group)], flat


def joint_normal_scores(points: Floats, axes: Sequence[PriorAxis], log_prior: LogDensity) -> list[Scored]:
    """Returns marginal scores of parameters that cannot be moved alone, if their joint prior is exactly normal."""
    columns, (first, second) = [axis.column for axis in axes], np.triu_indices(len(axes))
    needed = 2 * (len(first) + len(axes)) + 20
    if not 0 < len(axes) <= _MOST_JOINT or len(points) < needed:
        return []
    rows = evenly_spaced(len(points), needed)
    varied = points[np.zeros_like(rows)]
    varied[:, columns] = points[rows][:, columns]
    found = log_prior(varied)
    if not np.isfinite(found).all():
        return []
    x = (points[:, columns] - points[:, columns].mean(axis=0)) / points[:, columns].std(axis=0)
    terms = np.column_stack([x[rows][:, first] * x[rows][:, second], x[rows], np.ones(needed)])
    fitted = np.linalg.lstsq(terms, found - found.mean())[0]
    precision = np.zeros((len(axes), len(axes)))
    precision[first, second] = -fitted[: len(first)]
    precision += precision.T
    misfit = np.std(found - terms @ fitted) + 1e-15 * np.abs(found).max()
    if np.linalg.eigvalsh(precision)[0] <= 1e4 * misfit:
        return []
    covariance = np.linalg.inv(precision)
    x -= covariance @ fitted[len(first) : -1]
    scores = x.T / np.sqrt(covariance.diagonal())[:, None]
    independent = np.linalg.solve(np.linalg.cholesky(covariance), x.T)
    return [Scored(axis, scores[at], (True, True), independent[at]) for at, axis in enumerate(axes)]


def _sharing_a_prior(
    points: Floats, axes: Sequence[PriorAxis], log_prior: LogDensity
) -> tuple[list[list[PriorAxis]], list[PriorAxis]]:
    """Groups the elements by prior, and lists the flat ones. A prior that changes with other parameters is dropped."""
    if not axes:
        return [], []
    kinds = [(axis.variable, axis.lower, axis.upper) for axis in axes]
    columns = np.array([axis.column for axis in axes])
    probes = {
        kind: np.quantile(points[:, columns[[other == kind for other in kinds]]], [0.5, 0.001, 0.999])
        for kind in set(kinds)
    }
    values = np.array([np.tile(probes[kind], 2) for kind in kinds])
    rows = np.tile(np.repeat([0, -1], 3), len(axes))
    found = density_with_column(log_prior, points, rows, np.repeat(columns, 6), values.ravel()).reshape(-1, 2, 3)
    groups: dict[object, list[PriorAxis]] = {}
    flat = []
    for axis, kind, at in zip(axes, kinds, found, strict=True):
        if not np.isfinite(at).all():
            continue
        (shape, elsewhere), rounding = at[:, 1:] - at[:, :1], 1e-10 + 1e-13 * np.abs(at).max()
        if np.abs(shape - elsewhere).max() > rounding:
            continue
        if np.abs(shape).max() <= rounding and np.isinf(axis.upper - axis.lower):
            flat.append(axis)
        else:
            groups.setdefault((kind, *(f"{each:.6g}" for each in shape)), []).append(axis)
    return list(groups.values()), flat


class _Table:
    """Tabulates a prior's log density on the unbounded scale, at nodes that spread until they hold its mass."""

    def __init__(self, axis: PriorAxis, draws: Floats) -> None:
        self.axis, self._range = axis, (axis.lower, axis.upper)
        self._is_bounded = not axis.is_unbounded
        inside = draws.clip(np.nextafter(axis.lower, np.inf), np.nextafter(axis.upper, -np.inf))
        self._draws = unbounded(inside, *self._range)
        self._ends = self._draws.min(), self._draws.max()
        self._centre, self._spread = self._draws.mean(), self._draws.std()
        # Further out, numbers round to their bound or overflow.
        self._limits = self._centre + np.array([-1, 1]) * (36 if self._is_bounded else 1e14 * self._spread)
        self._nodes, self._logs = np.empty(0), np.empty(0)
        steps = self._centre + self._spread * np.sinh(np.arange(-2.5, 3, 0.5))
        self.wanted = np.union1d(steps.clip(*self._limits), self._ends)

    @property
    def wanted_values(self) -> Floats:
        return bounded(self.wanted, *self._range).clip(*self._range)

    def add(self, log_prior: Floats) -> None:
        """Takes the log prior at the nodes that were wanted, and works out which are wanted next."""
        known = log_prior < np.inf
        for node in self.wanted[~known]:
            self._limits[int(node > self._centre)] = np.nan
        logs = (log_prior + log_slope(self.wanted, *self._range))[known].clip(-1e100)
        self._nodes, order = np.unique(np.append(self._nodes, self.wanted[known]), return_index=True)
        self._logs = np.append(self._logs, logs)[order]
        if len(self._nodes) < 4:
            self.wanted = np.empty(0)
            return
        self.wanted = np.setdiff1d(np.concatenate([self._further(0), self._further(1), self._between()]), self._nodes)

    def _fall(self, side: int) -> float:
        """Returns how far the log mass has fallen at the last node on this side, from its height beyond the draws."""
        masses = self._logs + np.log(np.hypot(self._nodes - self._centre, self._spread))
        beyond = self._nodes >= self._ends[1] if side else self._nodes <= self._ends[0]
        return float(masses[beyond].max(initial=-np.inf) - masses[-side])

    def _further(self, side: int) -> Floats:
        if self._fall(side) >= _FALL or np.isnan(self._limits[side]):
            return np.empty(0)
        distance = self._nodes[-side] - self._centre
        # The steps on a log scale are small, since a program may be slow at absurd values.
        steps = np.minimum(
            abs(distance) * np.expm1(np.arange(1, 7) / 2), np.arange(1, 7) if self._is_bounded else np.inf
        )
        nodes = self._nodes[-side] + np.sign(distance) * steps
        return (np.minimum if side else np.maximum)(nodes, self._limits[side])

    def _between(self) -> Floats:
        widths, steps = np.diff(self._nodes), np.pad(np.abs(np.diff(self._logs)), 1)
        masses = np.maximum(self._logs[1:], self._logs[:-1]) + np.log(widths)
        # A peak may hide between two nodes of the same height, and then shows in the steps on either side.
        steps = np.maximum(steps[1:-1], np.minimum(steps[2:], steps[:-2]))
        coarse = np.flatnonzero((steps > _LARGEST_STEP) & (masses > masses.max() - _FALL + 2))
        cuts = {at: (0.25, 0.5, 0.75) if steps[at] > 2 * _LARGEST_STEP else (0.5,) for at in coarse}
        return np.array([self._nodes[at] + cut * widths[at] for at in coarse for cut in cuts[at]])

    def scored(self, group: Sequence[PriorAxis]) -> list[Scored]:
        """Returns the group's scores, or none if the density does not fall away, as an improper one does not."""
        if len(self._nodes) < 4 or min(self._fall(0), self._fall(1)) < _FALL / 2:
            return []
        fine = np.interp(np.arange(16 * len(self._nodes) - 15) / 16, np.arange(len(self._nodes)), self._nodes)
        logs = PchipInterpolator(self._nodes, self._logs)(fine)
        logs[::16] = self._logs
        masses = np.logaddexp(logs[1:], logs[:-1]) + np.log(np.diff(fine).clip(1e-300))
        masses -= np.logaddexp.reduce(masses)
        below, above = np.logaddexp.accumulate(masses)[:-1], np.logaddexp.accumulate(masses[::-1])[-2::-1]
        scores = np.sign(below - above) * -ndtri_exp(np.minimum(below, above))
        fine, density = fine[1:-1], (logs - log_slope(fine, *self._range))[1:-1]
        low, middle, high = np.abs(scores[:, None] - [-3, 0, 3]).argmin(axis=0)
        tails = density[low] < density[low : middle + 1].max() - 1, density[high] < density[middle : high + 1].max() - 1
        drawn = np.interp(self._draws.T, fine, scores)
        return [Scored(axis, own, tails, own) for axis, own in zip(group, drawn, strict=True)]
