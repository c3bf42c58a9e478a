"""A dataset is one table or none, and named values beside it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayesmake.base.errors import UserError
from bayesmake.base.result import Result
from bayesmake.base.wording import MOST_LISTED, listed, quoted, shortened
from bayesmake.data.expression import Memory, UnknownName, evaluate
from bayesmake.data.operators import TextForNumber
from bayesmake.data.syntax import Name, Node, parse, renamed
from bayesmake.data.table import Legend
from bayesmake.data.value import BadValue, Integers, Unusable, Value, from_series, spelled, to_series

AS_READ = " (as read)"
"""This ends the name under which a column is kept when `columns:` replaces it."""

_NUMBER_LIKE = re.compile(r"[<>≤≥~$€£(]? ?[-+−]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)? ?[-%€)]?")
_MANY_NUMBERS = 8
_DATE_LIKE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|\w{3})[-/. ]\d{1,4}( \d\d?:.*)?")


class History(Result):
    """A history says where a dataset comes from, and what was done to it."""

    file: str | None = None
    object: str | None = None
    rows_read: int | None = None
    where: str | None = None
    rows_kept: int | None = None
    rows_undecided: int = 0
    """It counts the rows that `where` left out because its condition was missing."""
    part: tuple[str, str] | None = None
    """It holds the column of `split_by`, and this part's level."""
    definitions: dict[str, str] = {}
    roots: dict[str, list[str]] = {}
    """For each entry of `columns`, it holds the file's own columns and values behind it."""
    levels: dict[str, list[str]] = {}
    """It holds the levels of text columns over all parts, so that every part is coded alike."""
    legend: Legend = Legend()


@dataclass(eq=False)
class Dataset:
    """It is also the scope of an expression: `dataset[name]` is a column or a value."""

    name: str
    table: pd.DataFrame | None = None
    """It is indexed by row number in the user's file."""
    values: dict[str, Value | Unusable] = field(default_factory=dict)
    history: History = field(default_factory=History)
    memory: Memory = field(default_factory=Memory)
    """It says what `columns` found in these rows."""
    _columns: dict[str, Value] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, name: str) -> Value:
        if self.table is not None and self.is_column(name):
            if name not in self._columns:
                column = replace(from_series(self.table[name]), behind=self.history.legend.behind.get(name, ()))
                shared = self.history.levels.get(name)
                self._columns[name] = column if shared is None else column.recoded(shared)
            return self._columns[name]
        value = self.values[name]
        if isinstance(value, Unusable):
            raise BadValue(f"`{name}` {value.reason}")
        return value

    def __contains__(self, name: object) -> bool:
        return name in self.values or self.is_column(name)

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*(() if self.table is None else self.table.columns), *self.values])
        return (name for name in names if not name.endswith(AS_READ))

    @property
    def source(self) -> str:
        """Gives what a message calls the dataset."""
        history = self.history
        file = f"dataset `{self.name}`" if history.file is None else history.file
        return file + (f" (where `{history.part[0]}` is {history.part[1]})" if history.part else "")

    @property
    def row_numbers(self) -> Integers:
        return np.empty(0, np.int64) if self.table is None else self.table.index.to_numpy()

    def is_column(self, name: object) -> bool:
        return self.table is not None and name in self.table.columns

    def is_per_row(self, value: Value | Unusable) -> bool:
        """Tells whether its first axis runs along all the table's rows."""
        rows = value.rows if isinstance(value, Value) else None
        return rows is not None and self.table is not None and np.array_equal(rows, self.row_numbers)

    def roots(self, names: Iterable[str]) -> list[str]:
        """Gives the file's own columns and values behind these names."""
        found = (root for name in names if name in self for root in self.history.roots.get(name, [name]))
        return list(dict.fromkeys(found))

    def take(self, positions: np.ndarray) -> "Dataset":
        """Gives some of the rows, by position or by mask."""
        assert self.table is not None
        values = {
            name: value.take(positions) if isinstance(value, Value) and self.is_per_row(value) else value
            for name, value in self.values.items()
        }
        return replace(self, table=self.table.iloc[positions], values=values)

    def with_value(self, name: str, value: Value | Unusable) -> "Dataset":
        """Adds a column or value. One of the file's own that it replaces is kept under another name."""
        is_own = name in self and name not in self.history.roots
        dataset = self._renamed(name, name + AS_READ if is_own else None)
        table, history = dataset.table, dataset.history
        if table is None or not isinstance(value, Value) or value.data.ndim > 1 or not self.is_per_row(value):
            return replace(dataset, values=dataset.values | {name: value})
        if value.behind:
            history.legend.behind[name] = list(value.behind)
        return replace(dataset, table=pd.concat([table, to_series(value, table.index).rename(name)], axis=1))

    def overwritten(self, name: str, value: Value | Unusable) -> "Dataset":
        """Puts another reading in the place of a column or value, and keeps nothing of the old one."""
        if self.table is not None and self.is_column(name) and isinstance(value, Value):
            table = self.table.copy(deep=False)
            table[name] = to_series(value, table.index)
            return replace(self, table=table)
        rest = None if self.table is None else self.table.drop(columns=name, errors="ignore")
        return replace(self, table=rest, values=self.values | {name: value})

    def as_read(self, names: Iterable[str] | None = None) -> "Dataset":
        """Puts the file's own columns back in place of those, or some of those, that `columns` replaced."""
        dataset = self
        for name in (name for name in (self.history.roots if names is None else names) if name + AS_READ in self):
            dataset = dataset._renamed(name, None)._renamed(name + AS_READ, name)
            del dataset.history.roots[name]
        return dataset

    def _renamed(self, old: str, new: str | None) -> "Dataset":
        """Gives a copy with its own history; with no new name, the column or value is removed."""

        def moved[T](entries: dict[str, T]) -> dict[str, T]:
            others = {name: entry for name, entry in entries.items() if name != old}
            return others | {new: entries[old]} if new and old in entries else others

        history, table, legend = self.history.model_copy(), self.table, self.history.legend.model_copy()
        legend.behind, legend.twins = moved(legend.behind), moved(legend.twins)
        legend.single_precision = list(moved(dict.fromkeys(legend.single_precision)))
        history.legend, history.levels, history.roots = legend, moved(history.levels), {**history.roots}
        if table is not None and old in table.columns:
            table = table.rename(columns={old: new}) if new else table.drop(columns=old)
        return replace(self, table=table, values=moved(self.values), history=history)

    def parse(self, expression: str) -> Node:
        """A column's whole name needs no back-quotes."""
        whole = self.spelling(expression)
        return Name(whole) if whole in self else renamed(parse(expression), self.spelling)

    def spelling(self, name: str) -> str:
        """Gives the one column that differs only in case. In a single letter case has meaning, as in `X` and `x`."""
        if name in self or len(name) < 2 or self.table is None:
            return name
        alike = [column for column in self.table.columns if column.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else name

    def evaluate(self, expression: str, memory: Memory | None = None, label: str = "") -> Value:
        return evaluate(self.parse(expression), self, memory, label)

    @contextmanager
    def blaming(self, where: str) -> Iterator[None]:
        """Turns a `BadValue` into a message that names the file and `where`: an entry of the config, say."""
        try:
            yield
        except BadValue as error:
            raise UserError(f"{self.source}: {where}: {self.explained(error)}") from None

    def explained(self, error: BadValue) -> str:
        if isinstance(error, TextForNumber):
            return f"it needs numbers, but {self.why_text(error.value)}"
        lacks_header = self.table is not None and "V1" in self and self.history.legend.header_line == 0
        if isinstance(error, UnknownName) and lacks_header:
            return f"{error} The file has no header line, so its columns are V1, V2 and so on."
        return str(error)

    def cells(self, value: Value, bad: np.ndarray, show: bool = True, rows: Integers | None = None) -> str:
        """Gives the first few bad elements, by the numbers that the user knows them by. `rows` is as wide as `bad`."""
        rows, found = value.layout if rows is None else rows, np.flatnonzero(bad)
        numbered = None if rows is None else np.broadcast_to(rows, bad.shape).flat[found]
        order = range(len(found)) if numbered is None else np.argsort(numbered, kind="stable")
        places = []
        for position in order[:MOST_LISTED]:
            index = np.unravel_index(found[position], bad.shape)
            if numbered is not None:
                place = self.history.legend.row(int(numbered[position]))
            else:
                numbers = ", ".join(str(number + 1) for number in index)
                place = "" if bad.size == 1 else f"element {numbers}" if bad.ndim == 1 else f"element [{numbers}]"
            element = float(value.data[index])
            is_label = show and value.is_coded
            content = f"`{shortened(value.levels[int(element) - 1])}`" if is_label else spelled(element, value.kind)
            places.append(" in ".join(filter(None, [content if show else "", place])))
        return listed(places, total=len(found))

    def why_text(self, value: Value) -> str:
        """Says which cells keep a column from being numbers, and what to do."""
        return self.doubt_about_text(value) or (
            f"it holds the categories {quoted(value.used_levels())}. "
            f'For a 0/1 indicator, compare with one of them: `== "{shortened(value.levels[-1])}"`'
        )

    def doubt_about_text(self, value: Value) -> str | None:
        """Says why text is more likely numbers or dates that could not be read than categories, if it is."""
        levels = value.used_levels()

        def cells_with(test: Callable[[str], object]) -> str:
            return self.cells(value, ~value.recoded(list(filter(test, levels))).missing)

        if levels and all(_DATE_LIKE.fullmatch(level) for level in levels):
            first = self.cells(value, value.data == value.data[~value.missing][0])
            return (
                f"it holds dates whose order of day, month and year is not certain: {first}. "
                'Give the order, as in `as.Date(x, "%d/%m/%Y")`'
            )
        like = list(filter(_NUMBER_LIKE.fullmatch, levels))
        # Most cells may be `not detected`, and the rest measurements.
        are_few = len(like) < max(_MANY_NUMBERS, 0.8 * len(levels))
        if are_few and 2 * (~value.recoded(like).missing).sum() <= (~value.missing).sum():
            return None
        if words := cells_with(lambda level: not re.fullmatch(r"[-+−]?[\d.,]*\d([eE][-+]?\d+)?", level)):
            return (
                f"it has text among its numbers: {words}. "
                "Correct the file, or list what marks a missing value under `na:`"
            )
        commas = cells_with(lambda level: "," in level)
        if commas and all(re.fullmatch(r"\d{1,3}(,[1-9]\d?)*", level) for level in levels):
            return (
                f"its commas may be decimal marks, or may list ticked boxes: {commas}. "
                'For numbers, set `decimal: ","`; for lists, name the column under `factors:`'
            )
        pairs = (twins[:2] for twins in self.history.legend.twins.values())
        if twins := next((pair for pair in pairs if set(pair) <= set(levels)), None):
            return (
                f"it has both {quoted(twins)}, so it was read as identifiers. "
                "If they are the same number, put `as.numeric()` round it"
            )
        if marks := commas or cells_with(lambda level: "." in level and self.history.legend.header_line is not None):
            return (
                f"its decimal mark is ambiguous or mixed: {marks}. "
                'Set `decimal: "."` or `decimal: ","`, and use one of them throughout'
            )
        return (
            "its numbers are stored as text, or share the column with words in other rows. Put `as.numeric()` round it"
        )
