"""Cuts terms into groups along a column or dimension, for means that can be drawn as a curve."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmake.base.draws import Floats
from bayesmake.checks.shared.predictive.types import MOST_LEVELS, Axis, Measure
from bayesmake.data.value import alphabetical

_MOST_POINTS = 200
_FEW_VALUES = 12
_FEWEST_IN_A_GROUP = 5


@dataclass(frozen=True)
class Groups:
    axis: Axis
    codes: NDArray[np.intp]
    """These give each term's group. Terms that lack a value are in a last group, which is not on the axis."""
    binned: bool = False

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, len(self.axis.at) + 1)[:-1].astype(float)

    def means(self, rows: Floats, measure: Measure, trials: Floats | None) -> Floats:
        """Returns row × group means. Binomial counts are pooled over their trials."""
        sizes = self.sums(np.ones(len(self.codes)) if trials is None else trials)
        return np.array([self.sums(measure.of_values(row)) for row in rows]) / np.maximum(sizes, 1)

    def in_order_of(self, rows: Floats, measure: Measure, trials: Floats | None) -> "Groups":
        """Puts levels that are too many to name in order of their means, from least to greatest."""
        if len(self.axis.labels or []) <= MOST_LEVELS:
            return self
        order = np.argsort(self.means(rows, measure, trials).mean(axis=0), kind="stable")
        axis = self.axis.model_copy(update={"labels": np.take(self.axis.labels or [], order).tolist()})
        return Groups(axis, np.append(np.argsort(order), len(order))[self.codes])


def is_number_line(column: pd.Series) -> bool:
    return column.dtype.kind in "iufM"


def is_categorical(column: pd.Series, coded: Collection[str]) -> bool:
    return column.name in coded or not is_number_line(column)


def as_numbers(column: pd.Series) -> Floats:
    """Converts a column to floats, and dates to days since 1970."""
    if column.dtype.kind == "M":
        column = (column.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return column.to_numpy(dtype=float, na_value=np.nan)


def takes_only_its_own_values(column: pd.Series) -> bool:
    """Between dates or whole numbers, only a value that occurs is sure to be legal."""
    return column.dtype.kind == "M" or not (as_numbers(column) % 1).any()


def level_name(level: object) -> str:
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def in_level_order(column: pd.Series) -> pd.Series:
    """Makes text sort as it does in the model's coding, and not by code point."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    return column.astype(pd.CategoricalDtype(alphabetical(column.dropna().unique())))


def grouped(name: str, column: pd.Series) -> Groups:
    """Groups terms by level or value or, if the values are too many for the terms, in bins of equal size."""
    if not is_number_line(column):
        codes, levels = pd.factorize(in_level_order(column), sort=True)
        axis = Axis(name=name, at=np.arange(len(levels)), labels=[level_name(level) for level in levels])
        return Groups(axis, np.where(codes < 0, len(levels), codes))
    numbers = as_numbers(column)
    known = np.isfinite(numbers)
    at, members = np.unique(numbers[known], return_inverse=True)
    binned = len(at) > _FEW_VALUES and (len(at) > _MOST_POINTS or len(members) < _FEWEST_IN_A_GROUP * len(at))
    if binned:
        bins = int(np.clip(np.sqrt(len(members)) / 1.5, 3, 30))
        cuts = np.quantile(numbers[known], np.arange(1, bins) / bins)
        members = np.unique(cuts.searchsorted(numbers[known]), return_inverse=True)[1]
        at = np.bincount(members, numbers[known]) / np.bincount(members)
    codes = np.full(len(numbers), len(at))
    codes[known] = members
    return Groups(Axis(name=name, at=at, is_date=column.dtype.kind == "M"), codes, binned)
