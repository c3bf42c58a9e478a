"""Finds the file's own columns behind an outcome's predictors, and copies the data with other values in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesmake.data.bound import Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.value import Integers, Value, from_series, to_series
from bayesmake.program.description import Outcome, Program

_MOST_COLUMNS = 1000


@dataclass(frozen=True)
class PredictorColumn:
    """Names a column of the table, a value beside it, or one column of a matrix."""

    name: str
    root: str
    part: int | None = None


class Columns:
    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        self.own = bound.dataset.as_read() if bound.dataset is not None else Dataset("")

    def predictors(self, outcome: Outcome, shared_too: bool = False) -> list[PredictorColumn]:
        """Returns the predictors that have a value for each element of the outcome's variable.

        With `shared_too`, they include columns that the outcome is also made from, such as a baseline.
        """
        if not (variable := outcome.variable):
            return []
        used = [*outcome.predictors, *outcome.conditions_on]
        roots = dict.fromkeys(root for name in used for root in self.bound.roots.get(name, []))
        own = [] if shared_too else self.bound.roots.get(variable, [])
        return [column for root in roots if root not in own for column in self._columns(root, outcome)]

    def coded(self, program: Program) -> set[str]:
        """Returns the columns that the model takes as names even if they are numbers: groups and factors."""
        bound, nesting = self.bound, self.bound.account.nesting
        observed = {outcome.variable for outcome in program.outcomes}
        variables = [name for name in (*program.indices, *bound.codings) if name not in observed]
        sources = [name for variable in variables for name in bound.sources.get(variable, [])]
        return {*sources, *([nesting.column] if nesting else [])}

    def at(self, column: PredictorColumn, variable: str, index: Integers) -> pd.Series:
        if self.own.table is not None and self.own.is_column(column.root):
            found = self.own.table[column.root].reindex(self.bound.rows(variable, index))
            return found.reset_index(drop=True)
        value, shape = self.own[column.root], self.bound.values[variable].shape
        data = value.data if column.part is None else value.data[..., column.part]
        if variable in self.bound.layouts and self.own.is_per_row(value):
            data = data[self.positions(variable, index)]
        else:
            data = data[np.unravel_index(index, shape)[: data.ndim]]
        return to_series(replace(value, data=data, names=(), rows=None)).rename(column.name)

    def positions(self, variable: str, index: Integers) -> Integers:
        """Returns where these elements come from: in the table, or else along the first axis of the values."""
        if variable in self.bound.layouts:
            return pd.Index(self.own.row_numbers).get_indexer(self.bound.rows(variable, index)).astype(np.int64)
        return np.unravel_index(index, self.bound.values[variable].shape)[0].astype(np.int64)

    def copy(self, variable: str, positions: Integers, changes: dict[PredictorColumn, pd.Series]) -> Dataset:
        """Copies these rows, numbered from 1, with some columns replaced. `columns:` is yet to be applied to them."""
        own, numbers = self.own, np.arange(1, len(positions) + 1)
        derived, has_table = own.history.roots, variable in self.bound.layouts and own.table is not None
        length, table, values = self.bound.values[variable].shape[0], None, {}
        if has_table and own.table is not None:
            table = own.table.iloc[positions].drop(columns=list(derived), errors="ignore").set_axis(numbers)
        for name, value in own.values.items():
            if not isinstance(value, Value) or name in derived:
                continue
            if own.is_per_row(value) if has_table else len(value.data) == length:
                values[name] = replace(value.take(positions), rows=numbers if has_table else None)
        for column, changed in changes.items():
            if table is not None and column.root in table:
                table[column.root] = changed.set_axis(numbers)
            else:
                data = values[column.root].data.copy()
                data.reshape(len(data), -1)[:, column.part or 0] = from_series(changed).data
                values[column.root] = replace(values[column.root], data=data)
        return Dataset(own.name, table, dict(values), own.history.model_copy(update={"roots": {}}))

    def _columns(self, root: str, outcome: Outcome) -> Iterator[PredictorColumn]:
        variable = outcome.variable or ""
        if self.own.is_column(root):
            yield from [PredictorColumn(root, root)] if variable in self.bound.layouts else []
            return
        value, shape = self.own.values.get(root), self.bound.values[variable].shape
        if not isinstance(value, Value) or value.data.size < 2:
            return
        if variable in self.bound.layouts:
            shape = self.own.row_numbers.shape if self.own.is_per_row(value) else ()
        elif outcome.support == "multivariate":
            shape = shape[:-1]
        if shape and value.data.shape == shape[: value.data.ndim]:
            yield PredictorColumn(root, root)
        elif shape and value.data.shape[:-1] == shape:
            names = value.names_along(len(shape))
            for part in range(min(value.data.shape[-1], _MOST_COLUMNS)):
                yield PredictorColumn(f"{root}[{names[part] if names else part + 1}]", root, part)
