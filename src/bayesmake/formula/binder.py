"""Binds a formula model: chooses the rows, and hands over the design as the data of its Stan program."""

from collections.abc import Iterator, Sequence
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
from bayesmake.formula.additions import MOST_CASES
from bayesmake.formula.calls import inside, special_of
from bayesmake.formula.describing import described
from bayesmake.formula.design import INTERCEPT
from bayesmake.formula.estimated_columns import FITTED_ROW
from bayesmake.formula.regression import TrainedFormula
from bayesmake.formula.specification import Specification
from bayesmake.formula.variables import Variables, columns_in, needed_part
from bayesmake.program.description import Program

_ON_THE_INTERCEPT = "Keep the usual intercept: a prior for it under `priors:` holds where all predictors are 0."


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
        self._dataset = as_table(dataset, columns_in(*self._specification.outcome.expressions))
        self._settings = settings
        self._sizes = {declaration.name: declaration.sizes for declaration in program.data}

    def training(self) -> Bound:
        trained, account = self._trained
        outcome, dataset = self._specification.outcome, trained.variables.dataset
        if trained.gaps:
            dataset = dataset.with_value(
                FITTED_ROW, Value(np.arange(trained.variables.count) * 1.0, rows=dataset.row_numbers)
            )
        bound = self._with_each_case(self._bound(trained.values(), dataset, account))
        y, codes = bound.values["y"], outcome.codes
        counts = [int((y == code).sum()) for code in codes]
        coding = Coding(variable="y", source=outcome.name, levels=outcome.levels, codes=codes, counts=counts)
        extras = {"regression": described(trained, self._columns, bound.values).model_dump()}
        update = {"codings": [coding] if codes else [], "warnings": trained.warnings(), "extras": extras}
        return replace(bound, account=account.model_copy(update=update))

    def new(self, rows: Dataset | pd.DataFrame) -> Bound:
        trained, outcome = self._trained[0], self._specification.outcome
        right_sides = [part.predictors for part in trained.parts.predicting]
        needed = [*(each for side in right_sides for each in side.variables), *outcome.for_new_rows]
        used = columns_in(*needed, *outcome.expressions)
        dataset = new_rows(rows, self._dataset, self._settings)
        constants = {
            name: value for name, value in self._dataset.values.items() if _length(value) == 1 and name not in dataset
        }
        dataset = as_table(dataset, used)
        dataset = replace(dataset, values=constants | dataset.values)
        if lacking := _lacking(needed, dataset):
            own = [name for name in self._dataset.roots(lacking) if name not in dataset]
            raise UserError(f"{dataset.source}: the formula needs {quoted(own or lacking)}, which the new rows lack.")
        memory = trained.variables.memory.freeze()
        needed = _without_gaps(needed) if FITTED_ROW in dataset else needed
        dataset, account = self._complete_rows(dataset, needed, memory)
        has_outcome = not _lacking([*outcome.expressions, *filter(None, [outcome.additions.interval_end])], dataset)
        has_outcome = has_outcome and not _gaps(dataset, outcome.expressions, memory).rows.any()
        with _errors_in(dataset):
            variables = trained.variables.on(_with_stand_ins(dataset, trained, used))
            bound = self._bound(trained.new_values(variables, has_outcome), dataset, account)
        if trained.groups:
            bound.labels.elements["u"] = trained.groups.effect_names(variables)
        return replace(bound, absent=[] if has_outcome else ["y"])

    @property
    def _columns(self) -> list[str]:
        # A data frame's row names are no column to R.
        return [name for name in self._dataset if self._dataset.is_column(name) and name != ROW_NAMES]

    @cached_property
    def _trained(self) -> tuple[TrainedFormula, Account]:
        dataset, specification, outcome = self._dataset, self._specification, self._specification.outcome
        right_sides = specification.predictors(self._columns)
        named = [*outcome.mentioned, *(each for formula in specification.formulas for each in formula.mentioned)]
        if problems := [
            f"{dataset.source}: the formula names `{name}`, which is not a column. "
            + (_ON_THE_INTERCEPT if name == INTERCEPT else suggestion(name, dataset))
            for name in _lacking(named, dataset)
        ]:
            raise UserError(*problems)
        needed = [*outcome.expressions, *filter(None, [outcome.additions.weights])]
        needed += _without_gaps([each for side in right_sides for each in side.variables])
        # A row with no outcome tells nothing of the coefficients, so estimating its gap comes to leaving it out.
        excused = [outcome.expression] * outcome.additions.has_gaps
        dataset, account = self._complete_rows(dataset, needed, Memory(), excused)
        with _errors_in(dataset):
            return TrainedFormula(specification, right_sides, Variables(dataset, offered=self._dataset)), account

    def _complete_rows(
        self, dataset: Dataset, expressions: list[str], memory: Memory, excused: Sequence[str] = ()
    ) -> tuple[Dataset, Account]:
        """Rows that lack an `excused` expression are dropped, whatever `missing` says."""
        gaps = _gaps(dataset, expressions, memory)
        others = _gaps(dataset.take(~_gaps(dataset, excused, memory).rows), expressions, memory) if excused else gaps
        if others.problems and self._settings.missing == "refuse":
            raise UserError(*others.problems)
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
        values = {name: values[name] for name in self._sizes}
        sources = {name: [each for each in names if each in dataset] for name, names in trained.sources().items()}
        layouts = {
            name: rows[:, None] if sizes[-1] != "N" else rows for name, sizes in self._sizes.items() if "N" in sizes
        }
        roots = {name: self._dataset.roots(names) for name, names in sources.items()}
        return Bound(values, trained.labels(), dataset, account, self._sizes, layouts, sources, roots)

    def _with_each_case(self, bound: Bound) -> Bound:
        """Repeats each row as often as its weight says. The posterior is the same, and every check applies."""
        weights = bound.values.get("weights")
        if weights is None or (weights % 1).any() or weights.sum() > max(MOST_CASES, len(weights)):
            return bound
        counts = weights.astype(int)
        values = {name: bound.values[name].repeat(counts, self._sizes[name].index("N")) for name in bound.layouts}
        values |= {"N": np.array(counts.sum()), "weights": np.ones(counts.sum())}
        layouts = {name: layout.repeat(counts, axis=0) for name, layout in bound.layouts.items()}
        return replace(bound, values=bound.values | values, layouts=layouts)


def _without_gaps(variables: list[str]) -> list[str]:
    return [each for each in variables if not special_of("mi", each)]


def _with_stand_ins(dataset: Dataset, trained: TrainedFormula, used: list[str]) -> Dataset:
    """Fills in the columns that only help to estimate gaps, so that new rows can do without them."""
    fitted, helping = trained.variables.dataset, trained.parts.of_gaps.values()
    for name in columns_in(*(each for part in helping for each in part.predictors.variables)):
        if name not in used and name in fitted and fitted.is_per_row(value := fitted[name]):
            first = value.missing.reshape(len(value.data), -1).any(axis=1).argmin()
            copies = value.take(np.full(len(dataset.row_numbers), first))
            dataset = dataset.overwritten(name, replace(copies, rows=dataset.row_numbers))
    return dataset


@contextmanager
def _errors_in(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(*(f"{dataset.source}: {problem}" for problem in error.problems)) from None


def _gaps(dataset: Dataset, expressions: Sequence[str], memory: Memory) -> Gaps:
    parts = (part for expression in expressions for part in inside(expression))
    return find_gaps(dataset, [memory.for_gaps(needed_part(part), part) for part in parts])


def _lacking(expressions: list[str], dataset: Dataset) -> list[str]:
    return [name for name in columns_in(*expressions) if name not in dataset and name not in ("pi", "T", "F")]


def _length(value: object) -> int:
    return len(value.data) if isinstance(value, Value) else 0


def as_table(dataset: Dataset, names: list[str]) -> Dataset:
    """An R list or `values:` has no table, so make one of all that is as long as the first of these."""
    if dataset.table is not None:
        return dataset
    count = next((_length(dataset.values[name]) for name in names if name in dataset), 0)
    dataset = replace(dataset, table=pd.DataFrame(index=pd.RangeIndex(1, count + 1)))
    for name, value in dataset.values.items():
        if isinstance(value, Value) and _length(value) == count:
            dataset = dataset.with_value(name, replace(value, rows=dataset.row_numbers))
    return dataset
