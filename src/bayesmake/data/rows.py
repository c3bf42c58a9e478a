"""Prepares a model's rows: new columns, missing values, groups, and new rows under the training data's rules."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayesmake.base.wording import in_expression, quoted, spelling_key, suggestion
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.dataset import AS_READ, Dataset, History
from bayesmake.data.expression import Memory, UnknownName, evaluate
from bayesmake.data.identifiers import by_number, check_labels, check_uses, spelled_as_trained
from bayesmake.data.syntax import Call, Name, Node, functions_in, names_in, walk
from bayesmake.data.table import Legend, tidy_frame
from bayesmake.data.value import MOMENTS, SECONDS_A_DAY, BadValue, Unusable, Value, as_factor

_KIND_NAMES = {
    "date": "dates",
    "time": "clock times with no time zone",
    "instant": "times with a time zone",
    "text": "text",
}


@dataclass
class Gaps:
    """Gaps are the rows that lack a value which a model uses."""

    rows: np.ndarray
    """It is a mask over the table."""
    counts: dict[str, int] = field(default_factory=dict)
    """The gaps are counted by column."""
    problems: list[str] = field(default_factory=list)
    """It holds a message for each of those columns, if the rows are refused."""


def with_column(dataset: Dataset, name: str, expression: str, memory: Memory) -> Dataset:
    node = dataset.parse(expression)
    check_uses(dataset, node)
    value = evaluate(node, dataset, memory, f"columns.{name}")
    is_loose = value.rows is None and value.names_along(0) is None
    if dataset.table is not None and is_loose and len(value.data) == len(dataset.table) > 1:
        value = replace(value, rows=dataset.row_numbers)
    elif value.data.shape[1:] == (1,) and value.names_along(1) is None:
        value = replace(value, data=value.data[:, 0], names=value.names[:1])
    roots = dataset.roots(names_in(node))
    twins = dataset.history.legend.twins.get(node.name) if isinstance(node, Name) else None
    dataset = dataset.with_value(name, value)
    dataset.history.legend.twins |= {name: twins} if twins else {}
    dataset.history.roots[name] = roots
    return dataset


def recounted(dataset: Dataset, settings: DatasetSettings) -> Dataset:
    """Makes the `columns` that count rows afresh, for the rows that a model is left with."""
    stale: set[str] = set()
    memory = dataset.memory if dataset.memory.frozen else Memory({**dataset.memory.found})
    for name, expression in settings.columns.items():
        node = dataset.parse(str(expression))
        if name in dataset.history.roots and ("count" in functions_in(node) or stale.intersection(names_in(node))):
            with dataset.blaming(f"`columns.{name}: {expression}`"):
                dataset = with_column(dataset.as_read([name]), name, str(expression), memory)
            stale.add(name)
    return replace(dataset, memory=memory)


def groups_of(dataset: Dataset, column: str, key: str) -> Value:
    """Gives the column of `split_by` or `nest_by`, as a factor of the levels that occur."""
    with dataset.blaming(f"`{key}: {column}`"):
        column = dataset.spelling(column)
        if dataset.table is None:
            raise BadValue("the dataset has no table, so it has no rows to group")
        if column not in dataset:
            raise BadValue(f"there is no such column. {suggestion(column, dataset)}")
        if not dataset.is_per_row(dataset[column]) or dataset[column].data.ndim > 1:
            raise BadValue("it must be a column of the table")
        check_labels(dataset, Name(column))
        check_spelling(dataset[column], in_expression(column))
        return as_factor(dataset[column])


def check_spelling(value: Value, written: str) -> None:
    """`North` beside `north` is nearly always one group typed in two ways. A factor's levels are deliberate."""
    seen: dict[str, str] = {}
    for level in value.used_levels() if value.kind == "text" else ():
        if (first := seen.setdefault(spelling_key(level), level)) != level:
            raise BadValue(
                f"it has both {quoted([first, level])}. If they are one level, use `tolower(trimws({written}))`; "
                f"if they are two, `factor({written})`"
            )
    for twins in by_number(seen.values()).values():
        if len(twins) > 1:
            raise BadValue(
                f"it has both {quoted(twins[:2])}, which are the same number. If they are one level, use "
                f"`factor(as.numeric({written}))`; if they are two, `factor({written})`"
            )


def check_dittos(dataset: Dataset, names: Iterable[str], lost: np.ndarray) -> None:
    """A label that is typed once for its block of rows must not cost the rest of the block."""
    for name in (name for name in dataset.roots(names) if name in dataset.history.legend.dittos):
        value = dataset[name + AS_READ if name + AS_READ in dataset else name]
        if (own := value.missing & lost).any():
            raise BadValue(
                f"`{name}` is filled in only at the top of each block of rows, as merged cells are when saved as text, "
                f"and is empty in {dataset.cells(value, own, show=False)}. Fill those in; or, if they are unknown, "
                f'leave them out with `where: "!is.na({in_expression(name)})"`'
            )


def find_gaps(dataset: Dataset, expressions: Iterable[Node]) -> Gaps:
    """An expression that cannot be evaluated is passed over, for the caller to report when it wants the value."""
    gaps = Gaps(np.zeros(len(dataset.row_numbers), bool))
    for node in expressions if dataset.table is not None else ():
        with dataset.blaming("in the model's data"):
            check_uses(dataset, node)
        try:
            value = evaluate(node, dataset)
        except BadValue:
            continue
        columns = [name for name in names_in(node) if name in dataset and dataset.is_per_row(dataset[name])]
        if not dataset.is_per_row(value) and _handles_missing(node):
            continue
        watched = [value] if dataset.is_per_row(value) else [dataset[name] for name in columns]
        if (lacking := np.any([_lacking(each) for each in watched], axis=0)).any():
            with dataset.blaming("in the model's data"):
                check_dittos(dataset, columns, lacking)
            gaps.rows |= lacking
            _blame(dataset, gaps, lacking, columns, node)
    return gaps


def new_rows(rows: Dataset | pd.DataFrame, training: Dataset, settings: DatasetSettings) -> Dataset:
    """Gives new rows with the training data's `columns`, under its means, scales and levels.

    A column whose ingredients the rows lack is left out: it may be an outcome, or unused. Any other that cannot be
    made is an error only where it is used.
    """
    own = training.as_read()
    if isinstance(rows, pd.DataFrame):
        kept = [name for name in rows if name in own.history.legend.behind and rows[name].dtype == "category"]
        labels = {name: dict(zip(own[name].levels, own[name].behind, strict=True)) for name in kept}
        behind = {name: [labels[name].get(level, np.nan) for level in rows[name].cat.categories] for name in kept}
        table = tidy_frame(rows).frame.set_axis(rows.index)
        dataset = Dataset("new rows", table, {}, History(legend=Legend(behind=behind)))
    else:
        dataset = rows.as_read(settings.columns)
    if dataset.table is not None:
        # The training data's spelling is the one that expressions were resolved to.
        spellings = {dataset.spelling(name): name for name in training if name not in training.history.roots}
        spellings = {typed: name for typed, name in spellings.items() if typed not in training}
        dataset = replace(dataset, table=dataset.table.rename(columns=spellings))
    dataset = _in_training_units(spelled_as_trained(dataset, own), own)
    constants = {
        name: value
        for name, value in training.values.items()
        if name not in dataset and isinstance(value, Value) and value.data.size == 1 and name not in settings.columns
    }
    extended = replace(dataset, values=constants | dataset.values, memory=training.memory.freeze())
    for name, expression in settings.columns.items():
        try:
            extended = with_column(extended, name, str(expression), extended.memory)
        except BadValue as error:
            # The file's own column must not pass for the one that should have replaced it.
            if not isinstance(error, UnknownName) or (name in extended and name + AS_READ in training):
                reason = f"is `{expression}` under the training data's `columns`, and {extended.explained(error)}"
                extended = extended.with_value(name, Unusable(reason))
    return replace(extended, values={name: value for name, value in extended.values.items() if name not in constants})


def _in_training_units(dataset: Dataset, training: Dataset) -> Dataset:
    """Dates count days and times count seconds, so a column's kind must be the one that it had in training."""
    for name in (name for name in dataset if name in training and name not in training.history.roots):
        if not all(each.is_column(name) or isinstance(each.values[name], Value) for each in (dataset, training)):
            continue
        old, new = training[name], dataset[name]
        if old.kind == new.kind or {old.kind, new.kind}.isdisjoint(MOMENTS) or new.missing.all():
            continue
        if {old.kind, new.kind} == {"date", "time"}:
            data = new.data * SECONDS_A_DAY if old.kind == "time" else new.data / SECONDS_A_DAY
            dataset = dataset.overwritten(name, new.holding(data, old.kind))
        # Other text is matched with levels, or read by `as.Date`, or else refused where it is used.
        elif not (old.is_coded or new.is_coded) or {old.kind, new.kind} == {"text", "instant"}:
            was, now = (_KIND_NAMES.get(each.kind, "plain numbers") for each in (old, new))
            how = ", with an offset from UTC as in `2024-01-31 09:30-06:00`" * (old.kind == "instant")
            reason = f"holds {now}, but {was} in the training data; write it as it is written there{how}"
            dataset = dataset.overwritten(name, Unusable(reason))
    return dataset


def _lacking(value: Value) -> np.ndarray:
    return value.missing.any(axis=tuple(range(1, value.data.ndim)))


def _handles_missing(node: Node) -> bool:
    """Tells whether the user deals with missing values themselves, as in `y[!is.na(y)]`."""
    keywords = {keyword for part in walk(node) if isinstance(part, Call) for keyword in part.keywords}
    return "na.rm" in keywords or bool(functions_in(node) & {"is.na", "is.finite"})


def _blame(dataset: Dataset, gaps: Gaps, lacking: np.ndarray, columns: list[str], node: Node) -> None:
    """Blames the file's own empty cells first, and then the expression, as with the log of a negative number."""
    unexplained = lacking.copy()
    advice = "Fill them in, or set `missing: drop` to leave those rows out."
    for root in dataset.roots(columns):
        value = next((dataset[name] for name in (root + AS_READ, root) if name in dataset), None)
        if value is not None and dataset.is_per_row(value) and (own := _lacking(value) & lacking).any():
            unexplained &= ~own
            if root not in gaps.counts:
                gaps.counts[root] = int(own.sum())
                cells = dataset.cells(Value(own * 1.0, rows=value.rows), own, show=False)
                is_open = value.kind == "text" and dataset.history.legend.is_untyped
                hint = " If `NA` is one of its categories, set `na: []`." if is_open else ""
                problem = f"{dataset.source}: column `{root}` has missing values, in {cells}."
                gaps.problems.append(f"{problem} {advice}{hint}")
    name = node.name if isinstance(node, Name) else f"an expression of {' and '.join(columns)}"
    if unexplained.any() and name not in gaps.counts:
        gaps.counts[name] = int(unexplained.sum())
        cells = dataset.cells(Value(unexplained * 1.0, rows=dataset.row_numbers), unexplained, show=False)
        gaps.problems.append(
            f"{dataset.source}: `{name}` cannot be computed in {cells}, as with 0 / 0 or the log of a negative "
            "number. Change it, or set `missing: drop` to leave those rows out."
        )
