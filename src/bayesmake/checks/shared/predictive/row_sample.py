"""Chooses rows that can stand for all the fitted ones in an average, and estimates the error of doing so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.checks.shared.predictive.groups import as_numbers
from bayesmake.checks.shared.predictive.predictors import PredictorTable
from bayesmake.data.value import Integers

type Transform = Callable[[Floats], Floats]

_LINKS: list[tuple[Transform, Transform]] = [(np.positive, np.positive), (np.log, np.exp), (logit, expit)]
_FEWEST_ROWS, _ROWS_PER_PREDICTOR = (30, 100), 10
"""A sample has at least this many rows for each predictor, within these limits."""
_FEWEST_COLUMNS = 10
"""A row costs about this many cells, however few its predictors."""
_MOST_ROWS_REGRESSED = 5000


@dataclass(frozen=True, eq=False)
class RowSample:
    terms: Integers
    counts: Integers
    """Each stands for this many rows."""
    weights: Floats
    """Each has this share in an average."""
    is_exact: bool
    """If true, those rows are just like it."""

    @property
    def size(self) -> int:
        return int(self.counts.sum()) if self.is_exact else len(self.terms)

    def errors(self, values: Floats) -> Floats:
        """Returns the independent parts of the error in the mean of row × category values.

        The rows are in order, so how far each lies from the line through its neighbours shows how its stratum varies.
        """
        bends = np.pad(np.diff(values, 2, axis=0), [(1, 1), (0, 0)], "edge")
        return bends * (self.weights * np.sqrt((1 - 1 / self.counts) / 6))[:, None]


class RowSampler:
    def __init__(self, predictors: PredictorTable, fitted: Floats, cost: int = 1) -> None:
        """`fitted` has each row's value over a few draws, and a row takes `cost` times the usual work."""
        self._cost = cost
        self._predictors, self._fitted = predictors, np.nan_to_num(fitted, posinf=0, neginf=0)

    def rows_within(self, cells: int, scenarios: int) -> int:
        """Returns how many rows each scenario may have, if all together are to hold about this many values."""
        width = self._predictors.table.shape[1]
        fewest = int(np.clip(_ROWS_PER_PREDICTOR * width, *_FEWEST_ROWS))
        return max(cells // (scenarios * self._cost * max(width, _FEWEST_COLUMNS)), fewest)

    def sample(self, among: Integers, changed: Sequence[str], most: int) -> RowSample:
        """Takes each kind of row once or, if the kinds are too many, one row from each stratum of the fitted values."""
        kinds = self._kinds(among, changed) if self._may_merge else np.arange(len(among))
        _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
        shares = self._predictors.weights[among] / self._predictors.weights[among].sum()
        if len(firsts) <= most:
            return RowSample(among[firsts], counts, np.bincount(kinds, shares), is_exact=True)
        # Once they are set, the changed columns no longer tell the rows apart, so their part is left out of the order.
        linked, parts, inverse = self._regression
        keys = inverse(linked - sum(parts[name] for name in changed))[among]
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        # Strata go half by rank and half by value, so that the few rows of a long tail are not lumped together.
        places = np.arange(len(keys)) / len(keys) + (keys - keys[0]) / (np.ptp(keys) or 1)
        _, starts, counts = np.unique((places * most / (places[-1] + 1e-9)).astype(int), True, return_counts=True)
        weights = np.add.reduceat(shares[order], starts)
        means = np.add.reduceat(keys * shares[order], starts) / np.where(weights > 0, weights, 1)
        strata = zip(np.split(keys, starts[1:]), means, strict=True)
        middles = starts + np.array([np.abs(each - mean).argmin() for each, mean in strata])
        return RowSample(among[order[middles]], counts, weights, is_exact=False)

    def _kinds(self, among: Integers, ignored: Sequence[str]) -> Integers:
        kinds = np.zeros(len(among), int)
        for codes in (codes for name, codes in self._codes.items() if name not in ignored):
            kinds = pd.factorize(kinds * (codes.max() + 1) + codes[among])[0]
        return kinds

    @cached_property
    def _may_merge(self) -> bool:
        """If rows that look alike have other fitted values, the model reads more of them than the table has."""
        _, firsts, kinds = np.unique(self._kinds(np.arange(len(self._fitted)), ()), True, True)
        return self._predictors.is_whole and np.allclose(self._fitted, self._fitted[firsts][kinds], 1e-8, 0)

    @cached_property
    def _codes(self) -> dict[str, Integers]:
        return {name: pd.factorize(column)[0] + 1 for name, column in self._predictors.table.items()}

    @cached_property
    def _regression(self) -> tuple[Floats, dict[str, Floats], Transform]:
        """Finds the scale on which the fitted values are nearest to a sum, and what each column adds on it.

        A poor guess only makes a sample less precise.
        """
        with np.errstate(all="ignore"):
            scales = [(link(self._fitted), inverse) for link, inverse in _LINKS]
        fits = [
            (*self._sum_of_columns(linked), linked, inverse) for linked, inverse in scales if np.isfinite(linked).all()
        ]
        _, parts, linked, inverse = min(fits, key=lambda fit: fit[0])
        return linked, parts, inverse

    def _sum_of_columns(self, values: Floats) -> tuple[float, dict[str, Floats]]:
        """Returns the share of the variance that is left, and each column's part."""
        rows, columns = evenly_spaced(len(values), _MOST_ROWS_REGRESSED), {}
        for name, column in self._predictors.table.items():
            if self._predictors.is_categorical(name):
                codes = self._codes[name]
                numbers = np.bincount(codes, values)[codes] / np.bincount(codes)[codes]
            else:
                numbers = np.nan_to_num(as_numbers(column), posinf=0, neginf=0)
            columns[name] = (numbers - numbers[rows].mean()) / (numbers.std() or 1)
        design = np.column_stack([each[rows] for each in columns.values()])
        slopes = np.linalg.lstsq(design, values[rows])[0]
        left = (values[rows] - design @ slopes).var() / (values[rows].var() or 1)
        return left, {name: slope * each for (name, each), slope in zip(columns.items(), slopes, strict=True)}
