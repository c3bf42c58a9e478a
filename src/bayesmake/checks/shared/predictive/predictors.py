"""Sorts the file's columns behind an outcome into predictors that can be set, and what else its model reads."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.checks.shared.predictive.columns import Columns, PredictorColumn
from bayesmake.checks.shared.predictive.grouping import Grouping
from bayesmake.checks.shared.predictive.groups import as_numbers, in_level_order, is_categorical, level_name
from bayesmake.checks.shared.predictive.made_columns import (
    MOST_ROWS_LOOKED_AT,
    Recipe,
    along_a_curve,
    are_dummies_of_one_factor,
    recipes,
)
from bayesmake.checks.shared.predictive.types import MOST_LEVELS
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers, Value
from bayesmake.formula.description import Regression
from bayesmake.program.description import Outcome, Program


def regression_of(bound: Bound) -> Regression | None:
    return Regression.model_validate(stored) if (stored := bound.account.extras.get("regression")) else None


def weights_of(bound: Bound) -> Floats | None:
    """Returns a formula's weights, unless each term counts once."""
    weights = bound.values.get("weights") if regression_of(bound) else None
    return None if weights is None or (weights == 1).all() else weights


class PredictorTable:
    """Holds the file's own columns that an outcome's distribution reads, and knows the part that each plays."""

    def __init__(
        self, bound: Bound, program: Program, outcome: Outcome, index: Integers, trials: Floats | None
    ) -> None:
        """Has a row for each of these elements of the outcome's variable."""
        self.bound, self.columns, self.grouping = bound, Columns(bound), Grouping(bound, program)
        self.regression, self._program, self._index, self._trials = regression_of(bound), program, index, trials
        self._outcome, weights = outcome, weights_of(bound)
        self.weights = np.ones(len(index)) if weights is None else weights[index]
        self._variable = variable = outcome.variable or ""
        self._read = [*outcome.predictors, *(program.read_by_group_priors if self.grouping.sizes else ())]
        found = self.columns.predictors(outcome.model_copy(update={"predictors": self._read}), shared_too=True)
        self.by_name = {each.name: each for each in found}
        self.per_group = self._given_for_each_group()
        """These predictors are vectors of their own beside the rows, with a value for each group."""
        self.table = pd.DataFrame(
            {each.name: self.columns.at(each, variable, index) for each in found} | self.per_group
        )
        along_rows = set(bound.sizes[variable][: -1 if outcome.support == "multivariate" else None])
        self._of_groups = [name for name in self._read if not along_rows <= set(bound.sizes[name])]
        self.group_level = {each.name for each in found if each.root in self._roots(self._of_groups)} | {
            *self.per_group
        }
        """The program takes these once for each group."""
        levels = {root: each.levels for each in bound.account.codings for root in self._roots([each.variable])}
        for name, own in self.regression.factors.items() if self.regression and bound.dataset else ():
            levels |= dict.fromkeys(bound.dataset.roots([name]) if bound.dataset else (), own)
        self._orders = {
            name: own for name, own in levels.items() if name in self.table and len(own) == self.table[name].nunique()
        }
        self.pooled_indices = [name for name, size in program.indices.items() if size in self.grouping.sizes.values()]
        crossed = self._roots(name for name in self.pooled_indices if self.regression or len(self._roots([name])) > 1)
        self.in_two_parts = crossed & self._roots(set(self._read) - set(self.pooled_indices))
        """These are predictors that also help to name groups, as a treatment does in a split plot."""
        self.group_columns = self.grouping.columns.keys() - self.in_two_parts
        as_names = self._roots(set(program.indices) - set(self.pooled_indices))
        self.coded = self.columns.coded(program) - (self.in_two_parts - as_names) | set(self._orders)

    @cached_property
    def is_whole(self) -> bool:
        """Tells whether the table has all that differs between the rows. Nested rows also differ by their place."""
        others, own = self._roots(self._read) - {each.root for each in self.by_name.values()}, self.columns.own
        length, beside = len(self.bound.values[self._variable]), (own.values.get(root) for root in others)
        is_per_row = (isinstance(each, Value) and len(each.data) == length for each in beside)
        has_more = any(is_per_row) or any(map(own.is_column, others)) or self._outcome.own_expected
        return not (self.bound.account.nesting or has_more)

    def is_categorical(self, name: str) -> bool:
        return is_categorical(self.table[name], self.coded)

    def levels(self, name: str) -> pd.Series:
        """Returns a column's distinct values in order, which for a factor starts with the model's reference level."""
        distinct = self.table[name].dropna().drop_duplicates()
        distinct = distinct.loc[in_level_order(distinct).sort_values().index]
        labels, order = [level_name(each) for each in distinct], self._orders.get(name, [])
        return distinct.iloc[[labels.index(each) for each in order]] if sorted(order) == sorted(labels) else distinct

    @cached_property
    def leaders(self) -> list[str]:
        """Returns the predictors that get an effect and a curve unasked."""
        return [name for name in self._free if name not in self.made]

    @cached_property
    def made(self) -> dict[str, Recipe]:
        numbers = [name for name in self._numbers if self.table[name].dtype.kind in "iuf" and name not in self.coded]
        return recipes(self._numbers, numbers)

    def moving_with(self, name: str) -> list[str]:
        return [other for other, recipe in self.made.items() if name in recipe.sources]

    def other_dummies(self, name: str) -> dict[str, float]:
        """Returns the values that keep a row in one level of a factor while this dummy of it is set."""
        dummies = [each for each in self.leaders if each in self._numbers and self.table[each].dtype.kind in "iuf"]
        others = (each for each in dummies if name in dummies and each != name)
        return {each: 0.0 for each in others if are_dummies_of_one_factor(self._numbers[name], self._numbers[each])}

    def numbers(self, name: str, values: pd.Series) -> Floats:
        """Converts values of a column to numbers, and those of a factor with two levels to 0 and 1."""
        return (values != self.table[name].iloc[0]).to_numpy(float) if self.is_categorical(name) else as_numbers(values)

    @cached_property
    def _free(self) -> list[str]:
        own = self._roots([self._variable])
        excluded = {*self.exposures, *self._group_names(), *self.bases, *(own if len(own) == 1 else ())}
        most = {name: MOST_LEVELS if self.is_categorical(name) else np.inf for name in self.table}
        return [name for name in self.table if name not in excluded and 1 < self.table[name].nunique() <= most[name]]

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        names = (name for name in self._free if not self.is_categorical(name) or self.table[name].nunique() == 2)
        return {name: self.numbers(name, self.table[name]) for name in names if name in self.by_name}

    def _roots(self, variables: Iterable[str]) -> set[str]:
        return {root for name in variables for root in self.bound.roots.get(name, [])}

    @cached_property
    def exposures(self) -> set[str]:
        """Returns the columns behind the trials and a formula's offsets."""
        values, trials = self.bound.values, self._trials
        alike = (
            name for name in self._read if trials is not None and values[name].shape == values[self._variable].shape
        )
        offsets = self._roots(["offsets"]) - self._roots(["X"]) if self.regression else set()
        return offsets | self._roots(name for name in alike if (values[name].flat[self._index] == trials).all())

    def _group_names(self) -> set[str]:
        """Returns the columns that name groups which have a common prior, or predictors of their own."""
        sizes = {self.bound.sizes[name][0] for name in self._of_groups if self.group_level & self._roots([name])}
        described = self._roots(name for name, size in self._program.indices.items() if size in sizes)
        return {*self.group_columns, *described - self.group_level}

    def _given_for_each_group(self) -> dict[str, pd.Series]:
        bound, own, found = self.bound, self.columns.own, {}
        indices = self._program.indices
        groups = {size: name for name, size in indices.items() if bound.sizes[name] == bound.sizes[self._variable]}
        for name in (name for name in self._read if len(bound.sizes[name]) == 1 and bound.sizes[name][0] in groups):
            members = bound.values[groups[bound.sizes[name][0]]].flat[self._index] - 1
            for root in (root for root in bound.roots.get(name, []) if root not in self.by_name):
                value = own.values.get(root)
                if isinstance(value, Value) and value.kind == "number" and value.data.shape == bound.values[name].shape:
                    found[root] = pd.Series(value.data[members], name=root)
        return found

    @cached_property
    def bases(self) -> set[str]:
        """Returns the columns of a matrix whose rows lie on one curve, as a spline's do, and any that run along it."""
        matrices: dict[str, list[PredictorColumn]] = {}
        for each in (each for each in self.by_name.values() if each.part is not None):
            matrices.setdefault(each.root, []).append(each)
        rows = self.table.iloc[evenly_spaced(len(self.table), MOST_ROWS_LOOKED_AT)]
        numeric = [name for name in rows if not self.is_categorical(name) and rows[name].nunique() > 1]
        found: set[str] = set()
        for columns in matrices.values():
            if len(names := [each.name for each in columns if each.name in numeric]) > 2:
                distinct = rows.drop_duplicates(names)
                values = np.column_stack([as_numbers(distinct[name]) for name in numeric])
                along = dict(zip(numeric, along_a_curve(values, [numeric.index(name) for name in names]), strict=True))
                found.update(name for name in numeric if along[name])
        return found
