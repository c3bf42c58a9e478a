"""Sorts the file's columns behind an outcome into predictors that can be set, and what else its model reads."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmake.base.draws import Floats
from bayesmake.checks.shared.predictive.columns import Columns, PredictorColumn
from bayesmake.checks.shared.predictive.grouping import Grouping
from bayesmake.checks.shared.predictive.groups import as_numbers, in_level_order, is_categorical, level_name
from bayesmake.checks.shared.predictive.made_columns import along_a_curve, companions, products, some_rows
from bayesmake.checks.shared.predictive.types import MOST_LEVELS
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers, Value
from bayesmake.formula.description import Regression
from bayesmake.program.description import Outcome, Program


def regression_of(bound: Bound) -> Regression | None:
    return Regression.model_validate(stored) if (stored := bound.account.extras.get("regression")) else None


class PredictorTable:
    def __init__(
        self, bound: Bound, program: Program, outcome: Outcome, index: Integers, trials: Floats | None
    ) -> None:
        """Has a row for each of these elements of the outcome's variable."""
        self.bound, self.columns, self.grouping = bound, Columns(bound), Grouping(bound, program)
        self.regression, self._program, self._index, self._trials = regression_of(bound), program, index, trials
        self._variable = variable = outcome.variable or ""
        self._read = [*outcome.predictors, *(program.read_by_group_priors if self.grouping.sizes else ())]
        found = self.columns.predictors(outcome.model_copy(update={"predictors": self._read}))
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
        levels |= self.regression.factors if self.regression else {}
        self._orders = {
            name: own for name, own in levels.items() if name in self.table and len(own) == self.table[name].nunique()
        }
        self.coded = self.columns.coded(program) | set(self._orders)
        self.products = products(self.table[list(self.by_name)], self.coded)

    @cached_property
    def is_whole(self) -> bool:
        """Tells whether the table has all that differs between the rows. Nested rows also differ by their place."""
        others = self._roots(self._read) - {each.root for each in self.by_name.values()} - self._roots([self._variable])
        beside, length = map(self.columns.own.values.get, others), len(self.bound.values[self._variable])
        return not (
            self.bound.account.nesting or any(isinstance(each, Value) and len(each.data) == length for each in beside)
        )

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
        excluded = {*self._exposures(), *self._group_names(), *self.bases, *self.products}
        names = [name for name in self.table if name not in excluded and self.table[name].nunique() > 1]
        names = [name for name in names if not self.is_categorical(name) or self.table[name].nunique() <= MOST_LEVELS]
        return companions(self.table[names], self.coded)

    def moving_with(self, name: str) -> list[str]:
        moved = [name, *self.leaders.get(name, [])]
        for product, factors in self.products.items():
            moved += [product] * any(factor in moved for factor in factors)
        return moved[1:]

    def _roots(self, variables: Iterable[str]) -> set[str]:
        return {root for name in variables for root in self.bound.roots.get(name, [])}

    def _exposures(self) -> set[str]:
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
        return {*self.grouping.columns, *described - self.group_level}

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
        rows = some_rows(self.table)
        numeric = [name for name in rows if not self.is_categorical(name) and rows[name].nunique() > 1]
        found: set[str] = set()
        for columns in matrices.values():
            if len(names := [each.name for each in columns if each.name in numeric]) > 2:
                distinct = rows.drop_duplicates(names)
                values = np.column_stack([as_numbers(distinct[name]) for name in numeric])
                along = dict(zip(numeric, along_a_curve(values, [numeric.index(name) for name in names]), strict=True))
                found.update(name for name in numeric if along[name])
        return found
