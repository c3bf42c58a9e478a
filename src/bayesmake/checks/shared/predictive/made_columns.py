"""Finds the columns that were made from others before the file was saved: powers, products and spline bases."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.checks.shared.predictive.groups import as_numbers, is_categorical
from bayesmake.data.value import Integers

FEW_VALUES = 6
_MOST_ROWS_LOOKED_AT = 500
_FEWEST_ROWS = 20
_CLOSE = 0.04
"""On a curve, a row's squared distance to its neighbour is under this share of what it would be by chance."""


def some_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[evenly_spaced(len(table), _MOST_ROWS_LOOKED_AT)]


def products(table: pd.DataFrame, coded: Collection[str]) -> dict[str, tuple[str, str]]:
    """Maps each column that is the product of two earlier ones to those two."""
    names = [name for name, column in table.items() if column.dtype.kind in "iufb" and name not in coded]
    if len(names) < 2 or len(table) < _FEWEST_ROWS:
        return {}
    values, found = np.column_stack([as_numbers(some_rows(table)[name]) for name in names]), {}
    # One random sum of the rows finds the few pairs that are worth comparing in full.
    weights = np.random.default_rng(0).uniform(size=len(values))
    of_pairs, sizes = (values.T * weights) @ values, weights @ np.abs(values)
    for at, name in enumerate(names):
        for pair in np.argwhere(np.triu(np.abs(of_pairs[:at, :at] - weights @ values[:, at]) < 1e-6 * sizes[at])):
            own, first, second = (as_numbers(table[names[each]]) for each in (at, *pair))
            if np.allclose(own, first * second, 1e-6, 0) and (own != first).any() and (own != second).any():
                found[name] = (names[pair[0]], names[pair[1]])
                break
    return found


def along_a_curve(values: Floats, basis: list[int]) -> np.ndarray:
    """Tells which columns follow the curve that the rows of the basis columns lie on. None do if there is no curve."""
    if len(values) < _FEWEST_ROWS or not values.std(axis=0)[basis].all():
        return np.zeros(values.shape[1], bool)
    with np.errstate(all="ignore"):
        values = (values - values.mean(axis=0)) / values.std(axis=0)

    def to_nearest(points: Floats) -> tuple[Integers, float]:
        squares = (points**2).sum(axis=1)
        distances = squares[:, None] + squares - 2 * points @ points.T + np.diag(np.full(len(points), np.inf))
        return distances.argmin(axis=1), float(np.median(distances.min(axis=1)))

    nearest, usual = to_nearest(values[:, basis])
    _, by_chance = to_nearest(np.random.default_rng(0).permuted(values[:, basis], axis=0))
    is_smooth = np.median((values - values[nearest]) ** 2, axis=0) < _CLOSE / 2
    is_smooth &= np.array([len(np.unique(column)) > FEW_VALUES for column in values.T])
    is_smooth[basis] = True
    return is_smooth & (usual < _CLOSE * by_chance)


def companions(table: pd.DataFrame, coded: Collection[str]) -> dict[str, list[str]]:
    """Maps each leading predictor to the later ones that are functions of it, such as its square or its log."""
    sample = some_rows(table)
    numbers = {
        name: as_numbers(column)
        for name, column in sample.items()
        if not is_categorical(column, coded) and column.nunique() > 2 * FEW_VALUES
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
