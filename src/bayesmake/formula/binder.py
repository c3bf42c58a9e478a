"""Binds a formula model: chooses the rows, and hands over the design as the data of its Stan program."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmake.base.errors import UserError
from bayesmake.base.wording import quoted, suggestion
from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.study import ModelSettings
from bayesmake.data.account import Account, Coding
from bayesmake.data.bound import Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.expression import Memory
from bayesmake.data.rows import Gaps, find_gaps, new_rows
from bayesmake.data.table import ROW_NAMES
from bayesmake.data.value import Value
from bayesmake.formula.regression import Specification, TrainedFormula
from bayesmake.formula.variables import Variables, columns_in, needed_part
from bayesmake.program.description import Program


class FormulaBinder:
    def __init__(
        self, program: Program, model: ModelSettings, dataset: Dataset | None, settings: DatasetSettings | None
    ) -> None:
        if dataset is None or settings is None:
            raise UserError("A formula needs data. Add a dataset, and name it under the model's `datasets:`.")
        if settings.nest_by:
            raise UserError(
                f"Dataset `{dataset.name}` has `nest_by`, and a formula takes the rows as they are. "
                f"Give it a dataset without that, and write `(1 | {settings.nest_by})` for the groups."
            )
        self._specification = Specification(model)
        self._dataset = _as_table(dataset, columns_in(*self._specification.outcome.expressions))
        self._settings = settings
        self._sizes = {declaration.name: declaration.sizes for declaration in program.data}

    def training(self) -> Bound:
        trained, account = self._trained
        name, levels = self._specification.outcome.name, self._specification.outcome.levels
        counts = np.bincount(trained.problem.observed.y.astype(int), minlength=2).tolist() if levels else []
        outcome = Coding(variable="y", source=name, levels=levels, codes=[0, 1], counts=counts)
        extras = {"regression": trained.description().model_dump()}
        update = {"codings": [outcome] if levels else [], "warnings": trained.warnings(), "extras": extras}
        return self._bound(trained.values(), trained.variables.dataset, account.model_copy(update=update))

    def new(self, rows: Dataset | pd.DataFrame) -> Bound:
        trained, outcome = self._trained[0], self._specification.outcome
        needed = [*trained.predictors.variables, *filter(None, [outcome.trials])]
        used = columns_in(*needed, *outcome.expressions)
        dataset = new_rows(rows, self._dataset, self._settings)
        constants = {
            name: value for name, value in self._dataset.values.items() if _length(value) == 1 and name not in dataset
        }
        dataset = _as_table(dataset, used)
        dataset = replace(dataset, values=constants | dataset.values)
        if lacking := _lacking(needed, dataset):
            own = [name for name in self._dataset.roots(lacking) if name not in dataset]
            raise UserError(f"{dataset.source}: the formula needs {quoted(own or lacking)}, which the new rows lack.")
        memory = trained.variables.memory.freeze()
        dataset, account = self._complete_rows(dataset, needed, memory)
        has_outcome = all(name in dataset for name in columns_in(*outcome.expressions))
        has_outcome = has_outcome and not _gaps(dataset, outcome.expressions, memory).rows.any()
        with _errors_in(dataset):
            variables = trained.variables.on(dataset)
            bound = self._bound(trained.new_values(variables, has_outcome), dataset, account)
        if trained.groups:
            bound.labels.elements["u"] = trained.groups.effect_names(variables)
        return replace(bound, absent=[] if has_outcome else ["y"])

    @cached_property
    def _trained(self) -> tuple[TrainedFormula, Account]:
        dataset, specification = self._dataset, self._specification
        # A data frame's row names are no column to R.
        columns = [name for name in dataset if dataset.is_column(name) and name != ROW_NAMES]
        predictors = specification.predictors(columns)
        named = [*specification.outcome.expressions, *specification.formula.mentioned]
        if problems := [
            f"{dataset.source}: the formula names `{name}`, which is not a column. {suggestion(name, dataset)}"
            for name in _lacking(named, dataset)
        ]:
            raise UserError(*problems)
        needed = [*specification.outcome.expressions, *predictors.variables]
        dataset, account = self._complete_rows(dataset, needed, Memory())
        with _errors_in(dataset):
            return TrainedFormula(specification, predictors, Variables(dataset, offered=self._dataset)), account

    def _complete_rows(self, dataset: Dataset, expressions: list[str], memory: Memory) -> tuple[Dataset, Account]:
        gaps = _gaps(dataset, expressions, memory)
        if gaps.problems and self._settings.missing == "refuse":
            raise UserError(*gaps.problems)
        if gaps.rows.all():
            reason = f"every row lacks a value of {quoted(gaps.counts)}" if gaps.counts else "it has no rows"
            raise UserError(f"{dataset.source}: {reason}.")
        account = Account(
            dataset=dataset.name,
            history=dataset.history,
            rows_offered=len(gaps.rows),
            rows_used=int((~gaps.rows).sum()),
            missing=gaps.counts,
        )
        return dataset.take(~gaps.rows) if gaps.rows.any() else dataset, account

    def _bound(self, values: dict[str, np.ndarray], dataset: Dataset, account: Account) -> Bound:
        trained, rows = self._trained[0], dataset.row_numbers
        sources = {name: [each for each in names if each in dataset] for name, names in trained.sources().items()}
        layouts = {name: rows[:, None] if name == "X" else rows for name, sizes in self._sizes.items() if "N" in sizes}
        roots = {name: self._dataset.roots(names) for name, names in sources.items()}
        return Bound(values, trained.labels(), dataset, account, self._sizes, layouts, sources, roots)


@contextmanager
def _errors_in(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(*(f"{dataset.source}: {problem}" for problem in error.problems)) from None


def _gaps(dataset: Dataset, expressions: list[str], memory: Memory) -> Gaps:
    return find_gaps(dataset, [memory.for_gaps(needed_part(expression), expression) for expression in expressions])


def _lacking(expressions: list[str], dataset: Dataset) -> list[str]:
    return [name for name in columns_in(*expressions) if name not in dataset and name not in ("pi", "T", "F")]


def _length(value: object) -> int:
    return len(value.data) if isinstance(value, Value) else 0


def _as_table(dataset: Dataset, names: list[str]) -> Dataset:
    """An R list or `values:` has no table, so make one of all that is as long as the first of these."""
    if dataset.table is not None:
        return dataset
    count = next((_length(dataset.values[name]) for name in names if name in dataset), 0)
    dataset = replace(dataset, table=pd.DataFrame(index=pd.RangeIndex(1, count + 1)))
    for name, value in dataset.values.items():
        if isinstance(value, Value) and _length(value) == count:
            dataset = dataset.with_value(name, replace(value, rows=dataset.row_numbers))
    return dataset
