"""Sorts the file's columns behind an outcome into predictors that can be set, and what else its model reads."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats
from bayesmake.checks.shared.predictive.columns import Columns, PredictorColumn
from bayesmake.checks.shared.predictive.groups import as_numbers, in_level_order, is_number_line, level_name
from bayesmake.checks.shared.predictive.types import MOST_LEVELS
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers, Value
from bayesmake.formula.description import Regression
from bayesmake.program.description import Outcome, Program

FEW_VALUES = 6
_MOST_ROWS_LOOKED_AT = 500
_FEWEST_ROWS_OF_A_BASIS = 20
_CLOSE = 0.04
"""On a curve, a row's squared distance to its neighbour is under this share of what it would be by chance."""


def regression_of(bound: Bound) -> Regression | None:
    return Regression.model_validate(stored) if (stored := bound.account.extras.get("regression")) else None


class Grouping:
    """Finds the parameters that vary by group under a common prior, and the columns that name the groups."""

    def __init__(self, bound: Bound, program: Program) -> None:
        indices = {each.name: each.upper for each in program.data if each.base == "int" and each.lower == "1"}
        nesting, outcomes = bound.account.nesting, [each.variable or "" for each in program.outcomes]
        nests = {bound.sizes[name][0] for name in outcomes if nesting and bound.sizes.get(name)}
        self.sizes = {
            each.name: size
            for each in program.parameters
            for size in each.sizes[::-1]
            if each.name in program.group_level and size in {*indices.values(), *nests}
        }
        """This has the size that counts each such parameter's groups."""
        self.axes = {
            each.name: each.sizes.index(self.sizes[each.name]) for each in program.parameters if each.name in self.sizes
        }
        self.columns = {
            root: size
            for name, size in indices.items()
            if size in self.sizes.values()
            for root in bound.roots.get(name, [])
        }
        self.columns |= {nesting.column: min(pooled)} if nesting and (pooled := nests & {*self.sizes.values()}) else {}


class PredictorTable:
    def __init__(
        self, bound: Bound, program: Program, outcome: Outcome, index: Integers, trials: Floats | None
    ) -> None:
        """Has a row for each of these elements of the outcome's variable."""
        self.bound, self.columns, self.grouping = bound, Columns(bound), Grouping(bound, program)
        variable, self.regression = outcome.variable or "", regression_of(bound)
        read = [*outcome.predictors, *(program.read_by_group_priors if self.grouping.sizes else ())]
        found = self.columns.predictors(outcome.model_copy(update={"predictors": read}))
        self.by_name = {each.name: each for each in found}
        series = {each.name: self.columns.at(each, variable, index) for each in found}
        self.per_group = self._given_for_each_group(program, read, variable, index)
        """These predictors are vectors of their own beside the rows, with a value for each group."""
        self.table = pd.DataFrame(series | self.per_group)
        along_rows = set(bound.sizes[variable][: -1 if outcome.support == "multivariate" else None])
        fewer = [name for name in read if not along_rows <= set(bound.sizes[name])]
        of_groups = {root for name in fewer for root in bound.roots.get(name, [])}
        self.group_level = {each.name for each in found if each.root in of_groups} | set(self.per_group)
        """The program takes these once for each group."""
        described = {bound.sizes[name][0] for name in fewer if self.group_level.intersection(bound.roots.get(name, []))}
        indices = (each.name for each in program.data if each.upper in described)
        self._groups = {*self.grouping.columns, *(root for name in indices for root in bound.roots.get(name, []))}
        roots = {root for name in read for root in bound.roots.get(name, [])} - {each.root for each in found}
        beside = (self.columns.own.values.get(root) for root in roots - set(bound.roots.get(variable, [])))
        length = len(bound.values[variable])
        self.is_whole = not any(isinstance(each, Value) and len(each.data) == length for each in beside)
        """This tells whether the table has all that differs between the rows."""
        alike = (
            name for name in read if trials is not None and bound.values[name].shape == bound.values[variable].shape
        )
        kept = [name for name in alike if (bound.values[name].flat[index] == trials).all()]
        kept += ["offsets"] * bool(self.regression)
        self._exposures = {root for name in kept for root in bound.roots.get(name, [])}
        levels = {root: each.levels for each in bound.account.codings for root in bound.roots.get(each.variable, [])}
        levels |= self.regression.factors if self.regression else {}
        self._orders = {
            name: own for name, own in levels.items() if name in self.table and len(own) == self.table[name].nunique()
        }
        self.coded = self.columns.coded(program) | set(self._orders)

    def is_categorical(self, name: str) -> bool:
        return is_categorical(self.table[name], self.coded)

    def levels(self, name: str) -> pd.Series:
        """Returns a column's distinct values in order, which for a factor starts with the model's reference level."""
        distinct = self.table[name].dropna().drop_duplicates()
        distinct = distinct.loc[in_level_order(distinct).sort_values().index]
        labels, order = [level_name(each) for each in distinct], self._orders.get(name, [])
        return distinct.iloc[[labels.index(each) for each in order]] if sorted(order) == sorted(labels) else distinct

    @cached_property
    def leaders(self) -> dict[str, list[str]]:
        """Maps each predictor that can be set by itself to the columns that must move with it."""
        excluded = {*self._exposures, *self._groups - self.group_level, *self._bases()}
        names = [name for name in self.table if name not in excluded and self.table[name].nunique() > 1]
        names = [name for name in names if not self.is_categorical(name) or self.table[name].nunique() <= MOST_LEVELS]
        return companions(self.table[names], self.coded)

    def _given_for_each_group(
        self, program: Program, read: list[str], variable: str, index: Integers
    ) -> dict[str, pd.Series]:
        bound, own, found = self.bound, self.columns.own, {}
        groups = {
            each.upper: each.name
            for each in program.data
            if each.base == "int" and bound.sizes.get(each.name) == bound.sizes[variable]
        }
        for name in (name for name in read if len(bound.sizes[name]) == 1 and bound.sizes[name][0] in groups):
            members = bound.values[groups[bound.sizes[name][0]]].flat[index] - 1
            for root in (root for root in bound.roots.get(name, []) if root not in self.by_name):
                value = own.values.get(root)
                if isinstance(value, Value) and value.kind == "number" and value.data.shape == bound.values[name].shape:
                    found[root] = pd.Series(value.data[members], name=root)
        return found

    def _bases(self) -> set[str]:
        """Returns the columns of a matrix whose rows lie on one curve, as a spline's do, and any that run along it."""
        matrices: dict[str, list[PredictorColumn]] = {}
        for each in (each for each in self.by_name.values() if each.part is not None):
            matrices.setdefault(each.root, []).append(each)
        rows = self.table.iloc[:: max(len(self.table) // _MOST_ROWS_LOOKED_AT, 1)]
        numeric = [name for name in rows if not self.is_categorical(name) and rows[name].nunique() > 1]
        found: set[str] = set()
        for columns in matrices.values():
            if len(names := [each.name for each in columns if each.name in numeric]) > 2:
                distinct = rows.drop_duplicates(names)
                values = np.column_stack([as_numbers(distinct[name]) for name in numeric])
                along = dict(zip(numeric, along_a_curve(values, [numeric.index(name) for name in names]), strict=True))
                found.update(name for name in numeric if along[name])
        return found


def along_a_curve(values: Floats, basis: list[int]) -> np.ndarray:
    """Tells which columns follow the curve that the rows of the basis columns lie on. None do if there is no curve."""
    if len(values) < _FEWEST_ROWS_OF_A_BASIS or not values.std(axis=0)[basis].all():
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


def is_categorical(column: pd.Series, coded: Collection[str]) -> bool:
    return column.name in coded or not is_number_line(column)


def companions(table: pd.DataFrame, coded: Collection[str]) -> dict[str, list[str]]:
    """Maps each leading predictor to the later ones that are functions of it, such as its square or its log."""
    sample = table.iloc[:: max(len(table) // _MOST_ROWS_LOOKED_AT, 1)]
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
