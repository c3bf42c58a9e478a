"""Computes an outcome's fitted curve along each predictor, averaged over the fitted rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.groups import as_numbers, level_name, takes_only_its_own_values
from bayesmake.checks.shared.predictive.made_columns import FEW_VALUES
from bayesmake.checks.shared.predictive.predictors import PredictorTable
from bayesmake.checks.shared.predictive.scatter import Scatter
from bayesmake.checks.shared.predictive.types import Axis, Numbers, Observations, Support, measures

MASSES = (0.5, 0.8, 0.89, 0.95)
_TAILS = [(1 + side * mass) / 2 for side in (-1, 1) for mass in MASSES]
MOST_CURVES = 12
_POINTS = 20
_POINTS_FOR_GROUPS = 10
"""Each value of a predictor that the program takes once for each group needs runs of its own."""


class Ribbons(Result):
    """Holds a centre line, and a central interval for each of `MASSES`."""

    centre: Numbers
    lower: list[Numbers]
    upper: list[Numbers]


class Change(Result):
    """Compares two points of a curve: the ends of a number's range, or the lowest and highest of the levels."""

    start: int
    end: int
    mean: float
    lower: float
    upper: float
    """`lower` and `upper` enclose the central 95% of the difference."""


class Curve(Result):
    axis: Axis
    is_discrete: bool
    companions: list[str]
    """These columns of the file are functions of this one, and move with it."""
    observed: Scatter
    expected: dict[str, Ribbons]
    """The keys are the outcome's categories, if it has several. It is empty if the program gives no expected values."""
    changes: dict[str, Change]
    new: Ribbons | None


class TwoWay(Result):
    """Holds the curves along one predictor at several values of another."""

    axis: Axis
    is_discrete: bool
    by: str
    expected: dict[str, Ribbons]


class OutcomeCurves(Result):
    name: str
    support: Support
    curves: list[Curve]
    two_way: list[TwoWay] = []
    rows: int = 0
    rows_averaged: int = 0
    counts_successes: bool = False
    is_censored: bool = False
    held: dict[str, str | float] = {}
    trials: float | None = None
    """Version 0.1.0 stored the curves of one row, with these values and this many trials, and not averages."""
    left_out: list[str]
    """These predictors have too many levels, or come after the first `MOST_CURVES`."""


class FittedCurves(Result):
    outcomes: list[OutcomeCurves]
    notes: list[str] = []


@dataclass(frozen=True)
class Sweep:
    """Holds the rows of a grid in which one predictor moves."""

    axis: Axis
    is_discrete: bool
    values: pd.Series
    moving: list[str]
    """These columns were made from it, and move with it."""

    def placed(self, column: pd.Series) -> pd.Series:
        """Returns the observed predictor in a form that falls on this axis."""
        if self.axis.labels is None:
            return column
        codes = pd.Index(self.values.tolist()).get_indexer(column.tolist())
        return pd.Series(pd.Categorical.from_codes(codes, self.axis.labels))


def sweep(predictors: PredictorTable, name: str) -> Sweep:
    column, distinct = predictors.table[name].dropna(), predictors.levels(name)
    if predictors.is_categorical(name):
        labels = [level_name(level) for level in distinct]
        return Sweep(
            Axis(name=name, at=np.arange(len(labels)), labels=labels), True, distinct, predictors.moving_with(name)
        )
    points = _POINTS_FOR_GROUPS if name in predictors.group_level else _POINTS
    numbers = as_numbers(distinct)
    even = np.linspace(numbers[0], numbers[-1], points)
    is_discrete = len(numbers) <= min(FEW_VALUES, len(column) / 2)
    if is_discrete or takes_only_its_own_values(column):
        nearest = np.round(np.interp(even, numbers, np.arange(len(numbers)))).astype(int)
        values = distinct if len(numbers) <= points else distinct.iloc[np.unique(nearest)]
    else:
        # A skewed predictor bends its curve most where its values crowd, so some points go by rank.
        ranked = np.quantile(numbers, np.linspace(0, 1, points))
        values = pd.Series(np.clip(0.7 * even + 0.3 * ranked, numbers[0], numbers[-1]))
    return Sweep(
        Axis(name=name, at=as_numbers(values), is_date=column.dtype.kind == "M"),
        is_discrete,
        values,
        predictors.moving_with(name),
    )


def curve(
    observed: Observations,
    seen: Scatter,
    along: Sweep,
    replicates: Floats | None,
    weights: Floats,
    expected: Floats | None,
) -> Curve:
    """`expected` is draw × point, or that × category. `replicates` is case × point, and each case has its weight."""
    if (circle := observed.circle) and replicates is not None:
        # A curve of angles leaves the turn that the data are written in, and does not jump back.
        path = np.unwrap(circle.mean(replicates if expected is None else expected), period=circle.turn)
        middle = np.median(path, keepdims=True)
        path += circle.wrapped(middle) - middle
        replicates, expected = circle.near(replicates, path), None if expected is None else circle.near(expected, path)
    means = {} if expected is None else {each.category: each.of_expected(expected) for each in measures(observed)}
    new = None
    if replicates is not None:
        ends = np.quantile(replicates, [0.5, *_TAILS], axis=0, weights=weights, method="inverted_cdf")
        new = _around(means[""].mean(axis=0) if means else ends[0], ends[1:])
        if means and not along.is_discrete:
            new = _smoothed(new)
    return Curve(
        axis=along.axis,
        is_discrete=along.is_discrete,
        companions=along.moving,
        observed=seen,
        expected={category: ribbons(values) for category, values in means.items()},
        changes={category: _change(values, len(along.axis.labels or []) > 2) for category, values in means.items()},
        new=new,
    )


def ribbons(draws: Floats) -> Ribbons:
    return _around(draws.mean(axis=0), np.quantile(draws, _TAILS, axis=0))


def _around(centre: Floats, ends: Floats) -> Ribbons:
    return Ribbons(centre=centre, lower=list(ends[: len(MASSES)]), upper=list(ends[len(MASSES) :]))


def _smoothed(bands: Ribbons) -> Ribbons:
    """Smooths the bands' edges, which are frayed by the Monte Carlo error of each point's own replicates."""
    centre = np.array(bands.centre)

    def steady(edge: list[float]) -> Floats:
        offset = np.pad(edge - centre, 2, mode="reflect", reflect_type="odd")
        smooth = centre + np.convolve(offset, np.array([1, 2, 3, 2, 1]) / 9, mode="valid")
        # A move larger than the noise would hide a real bend, and one past the extremes could cross a bound.
        noise = np.subtract(bands.upper[-1], bands.lower[-1]) / 20
        return np.clip(np.clip(smooth, edge - noise, edge + noise), min(edge), max(edge))

    return Ribbons(centre=centre, lower=list(map(steady, bands.lower)), upper=list(map(steady, bands.upper)))


def _change(draws: Floats, between_extremes: bool) -> Change:
    means = draws.mean(axis=0)
    start, end = sorted((means.argmin(), means.argmax())) if between_extremes else (0, len(means) - 1)
    difference = draws[:, end] - draws[:, start]
    lower, upper = np.quantile(difference, [0.025, 0.975])
    return Change(start=start, end=end, mean=difference.mean(), lower=lower, upper=upper)
