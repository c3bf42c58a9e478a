"""Computes an outcome's fitted curve along each predictor, with the other predictors held at typical values."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.groups import as_numbers, in_level_order, is_number_line, level_name
from bayesmake.checks.shared.predictive.scatter import Scatter
from bayesmake.checks.shared.predictive.types import Axis, Numbers, Observations, Support, measures

MASSES = (0.5, 0.8, 0.89, 0.95)
MOST_CURVES = 12
_POINTS = 30
_FEW_VALUES = 6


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


class OutcomeCurves(Result):
    name: str
    support: Support
    curves: list[Curve]
    held: dict[str, str | float]
    """Each predictor is held at this typical value."""
    trials: float | None
    """Each new observation of a binomial outcome has this many trials."""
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
    values: pd.DataFrame
    """The columns are the predictor and its companions."""

    def placed(self, column: pd.Series) -> pd.Series:
        """Returns the observed predictor in a form that falls on this axis."""
        if self.axis.labels is None:
            return column
        codes = pd.Index(self.values[self.axis.name].tolist()).get_indexer(column.tolist())
        return pd.Series(pd.Categorical.from_codes(codes, self.axis.labels))


def is_categorical(column: pd.Series, coded: Collection[str]) -> bool:
    return column.name in coded or not is_number_line(column)


def typical_position(column: pd.Series, coded: Collection[str], outcome: Floats) -> int:
    """Returns a row that holds a typical value, since the program is sure to accept a value that occurs."""
    if not is_categorical(column, coded):
        return median_position(column)
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > _FEW_VALUES:
        # The largest of many groups may be an extreme one, so take the one whose mean outcome is in the middle.
        return median_position(pd.Series(outcome).groupby(codes).transform("mean").mask(codes < 0))
    return int(np.argmax(codes == np.bincount(codes[codes >= 0], minlength=1).argmax()))


def median_position(column: pd.Series) -> int:
    return int(np.argsort(as_numbers(column), kind="stable")[max(int(column.count()) - 1, 0) // 2])


def companions(table: pd.DataFrame, coded: Collection[str]) -> dict[str, list[str]]:
    """Maps each leading predictor to the later ones that are functions of it, such as its square or its log."""
    sample = table.iloc[:: max(len(table) // 500, 1)]
    numbers = {
        name: as_numbers(column)
        for name, column in sample.items()
        if not is_categorical(column, coded) and column.nunique() > 2 * _FEW_VALUES
    }
    leaders: dict[str, list[str]] = {}
    for name in table.columns:
        able = (first for first in leaders if first in numbers and name in numbers)
        if source := next((first for first in able if _is_function_of(numbers[name], numbers[first])), None):
            leaders[source].append(name)
        else:
            leaders[name] = []
    return leaders


def _is_function_of(column: Floats, source: Floats) -> bool:
    """Tells whether the column turns at most twice as the source rises, which a dozen unrelated values seldom do."""
    order = np.argsort(source, kind="stable")
    steps, is_tie = np.diff(column[order]), np.diff(source[order]) == 0
    directions = np.sign(steps[steps != 0])
    return bool(not steps[is_tie].any() and np.count_nonzero(np.diff(directions)) <= 2)


def sweep(table: pd.DataFrame, name: str, together: list[str], coded: Collection[str]) -> Sweep:
    column = table[name].dropna()
    distinct = table.loc[in_level_order(column.drop_duplicates()).sort_values().index, [name, *together]]
    if is_categorical(column, coded):
        labels = [level_name(level) for level in distinct[name]]
        return Sweep(Axis(name=name, at=np.arange(len(labels)), labels=labels), True, distinct)
    numbers = as_numbers(distinct[name])
    even = np.linspace(numbers[0], numbers[-1], _POINTS)
    is_discrete = len(numbers) <= min(_FEW_VALUES, len(column) / 2)
    if is_discrete or together or column.dtype.kind == "M" or np.all(numbers % 1 == 0):
        # Only values that occur are sure to be legal, and to come with their companions.
        nearest = np.round(np.interp(even, numbers, np.arange(len(numbers)))).astype(int)
        values = distinct if len(numbers) <= _POINTS else distinct.iloc[np.unique(nearest)]
    else:
        # A skewed predictor bends its curve most where its values crowd, so some points go by rank.
        ranked = np.quantile(numbers, np.linspace(0, 1, _POINTS))
        values = pd.DataFrame({name: np.clip(0.7 * even + 0.3 * ranked, numbers[0], numbers[-1])})
    return Sweep(Axis(name=name, at=as_numbers(values[name]), is_date=column.dtype.kind == "M"), is_discrete, values)


def curve(
    observed: Observations, seen: Scatter, along: Sweep, replicates: Floats, expected: Floats | None, trials: Floats
) -> Curve:
    """Summarises draw × point arrays as a curve. Counts become shares of `trials`, which is 1 unless binomial."""
    if circle := observed.circle:
        # A curve of angles leaves the turn that the data are written in, and does not jump back.
        path = np.unwrap(circle.mean(replicates if expected is None else expected), period=circle.turn)
        middle = np.median(path, keepdims=True)
        path += circle.wrapped(middle) - middle
        replicates, expected = circle.near(replicates, path), None if expected is None else circle.near(expected, path)
    means = {} if expected is None else {each.category: each.of_expected(expected) for each in measures(observed)}
    means = {category: values / trials for category, values in means.items()}
    new = None
    if observed.is_numeric:
        new = _ribbons(replicates / trials, is_discrete=observed.support == "count")
        new.centre = np.mean(means[""], axis=0).tolist() if means else np.median(replicates / trials, axis=0).tolist()
        if observed.support == "continuous" and means and not along.is_discrete:
            new = _smoothed(new)
    return Curve(
        axis=along.axis,
        is_discrete=along.is_discrete,
        companions=list(along.values.columns[1:]),
        observed=seen,
        expected={category: _ribbons(values) for category, values in means.items()},
        changes={category: _change(values, len(along.axis.labels or []) > 2) for category, values in means.items()},
        new=new,
    )


def _ribbons(draws: Floats, is_discrete: bool = False) -> Ribbons:
    tails = (1 - np.array(MASSES)) / 2
    ends = np.quantile(draws, [*tails, *(1 - tails)], axis=0, method="nearest" if is_discrete else "linear")
    return Ribbons(centre=draws.mean(axis=0), lower=list(ends[: len(MASSES)]), upper=list(ends[len(MASSES) :]))


def _smoothed(ribbons: Ribbons) -> Ribbons:
    """Smooths the bands' edges, which are frayed by the Monte Carlo error of each point's own replicates."""
    centre = np.array(ribbons.centre)

    def steady(edge: list[float]) -> Floats:
        offset = np.pad(edge - centre, 2, mode="reflect", reflect_type="odd")
        smooth = centre + np.convolve(offset, np.array([1, 2, 3, 2, 1]) / 9, mode="valid")
        # A move larger than the noise would hide a real bend, and one past the extremes could cross a bound.
        noise = np.subtract(ribbons.upper[-1], ribbons.lower[-1]) / 20
        return np.clip(np.clip(smooth, edge - noise, edge + noise), min(edge), max(edge))

    return Ribbons(centre=centre, lower=list(map(steady, ribbons.lower)), upper=list(map(steady, ribbons.upper)))


def _change(draws: Floats, between_extremes: bool) -> Change:
    means = draws.mean(axis=0)
    start, end = (means.argmin(), means.argmax()) if between_extremes else (0, len(means) - 1)
    difference = draws[:, end] - draws[:, start]
    lower, upper = np.quantile(difference, [0.025, 0.975])
    return Change(start=start, end=end, mean=difference.mean(), lower=lower, upper=upper)
