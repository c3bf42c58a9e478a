"""Defines a table as it is read, and the few forms that its columns take whatever the format."""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmake.base.result import Result
from bayesmake.base.wording import listed
from bayesmake.data.value import LARGEST_EXACT, Unusable, Value, from_series, numbers, spelled, to_series

ROW_NAMES = "row.names"


class Legend(Result):
    """A legend is what a file says of a table beyond its cells."""

    behind: dict[str, list[float]] = {}
    """For a column of labelled numbers, it holds the number behind each level."""
    titles: dict[str, str] = {}
    """It holds the variable labels of SPSS, Stata and SAS."""
    is_untyped: bool = False
    """The file is text or a sheet, so the kind of each column was found from its cells."""
    doubts_na: bool = False
    """Neither quotes nor the config say whether `NA` is a category."""
    header_line: int | None = None
    """In a text file, this is the line before the first row."""
    blanks: list[int] = []
    """For each empty line that was passed over, it holds the number of rows before it."""
    twins: dict[str, list[str]] = {}
    """For a column, it holds some spellings that differ and yet are the same number. The first two are a pair."""
    single_precision: list[str] = []
    """It holds the columns that the file keeps to seven digits, as Stata does by default."""
    dittos: list[str] = []
    """It holds the columns that seem to give each label only once, above the rows that share it."""
    summary_rows: int = 0
    """It says how many rows at the foot were left out."""

    def row(self, number: int) -> str:
        """R counts a text file's rows, and an editor or a spreadsheet its lines, so both are given."""
        if self.header_line is None:
            return f"row {number}"
        return f"row {number} (line {self.header_line + number + bisect.bisect_left(self.blanks, number)})"


@dataclass
class DataTable:
    frame: pd.DataFrame
    """It is indexed by row number. Dates are kept in seconds, times in microseconds, and instants in UTC."""
    legend: Legend = field(default_factory=Legend)
    others: dict[str, Value | Unusable] = field(default_factory=dict)
    """It holds the columns that are matrices, or that cannot be used."""

    def head(self, count: int) -> "DataTable":
        first = np.arange(max(count, 0))
        others = {name: other.take(first) if isinstance(other, Value) else other for name, other in self.others.items()}
        return DataTable(self.frame.iloc[first], self.legend, others)


type Column = pd.Series | Value | Unusable


def table_of(columns: Iterable[tuple[str, Column]], rows: int | pd.Index, legend: Legend | None = None) -> DataTable:
    """Makes a table of columns; those that are Series must be tidy already."""
    index = pd.RangeIndex(1, rows + 1) if isinstance(rows, int) else rows
    table = DataTable(pd.DataFrame(index=index), legend or Legend())
    vectors: dict[str, pd.Series] = {}
    places: dict[str, list[str]] = {}
    for place, (heading, column) in enumerate(columns, 1):
        name = column_name(heading, place)
        places.setdefault(name, []).append(str(place))
        if len(places[name]) > 1:
            vectors.pop(name, None)
            column = Unusable(f"is the name of columns {listed(places[name])}; rename all but one in the file")
        if isinstance(column, Value) and len(column.data) != len(index):
            column = Unusable("is not as long as the table")
        if isinstance(column, Value) and column.data.size == len(index):
            if column.behind:
                table.legend.behind[name] = list(column.behind)
            column = to_series(replace(column, data=column.data.ravel()))
        if isinstance(column, pd.Series):
            vectors[name] = column.set_axis(index)
        else:
            table.others[name] = replace(column, rows=index.to_numpy()) if isinstance(column, Value) else column
    table.frame = pd.DataFrame(vectors, index=index, copy=False)
    return table


def column_name(heading: str, place: int) -> str:
    return " ".join(heading.split()) or f"...{place}"


def tidy_frame(frame: pd.DataFrame) -> DataTable:
    return table_of(((str(name), tidy(column)) for name, column in frame.items()), len(frame))


def tidy(column: pd.Series | pa.ChunkedArray) -> Column:
    """Gives any library's column in one of our forms."""
    try:
        array = pa.array(column, from_pandas=True) if isinstance(column, pd.Series) else column
        return _from_arrow(array)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return Unusable("holds neither numbers, text nor dates")


def labelled(column: Column, labels: Mapping[Any, str]) -> Column:
    """Gives numbers with their value labels, if every value has its own. A few labels are only notes on a scale."""
    value = from_series(column) if isinstance(column, pd.Series) else column
    if not isinstance(value, Value) or value.kind != "number" or value.missing.all():
        return column
    present = np.unique(value.data[~value.missing]).tolist()
    known = {float(key): label for key, label in labels.items() if not isinstance(key, str)}
    behind = sorted(number for number in known if present[0] <= number <= present[-1] or len(known) == 2)
    levels = [known[number] for number in behind]
    if not known.keys() >= set(present) or len(set(levels)) < len(levels):
        return column
    codes = np.where(value.missing, np.nan, np.searchsorted(behind, value.data) + 1)
    return Value(codes, "factor", levels, behind=behind)


def without(value: Value, markers: Sequence[str | float]) -> Value:
    """Gives the value with NA in place of the user's own marks for a missing value."""
    figures = [marker for marker in markers if not isinstance(marker, str)]
    if not value.is_coded:
        return replace(value, data=np.where(np.isin(value.data, figures), np.nan, value.data))
    behind = dict(zip(value.levels, value.behind, strict=False))
    words = {marker if isinstance(marker, str) else spelled(marker) for marker in markers}
    kept = [level for level in value.levels if level not in words and behind.get(level) not in figures]
    return replace(value.recoded(kept), behind=[behind[level] for level in kept if behind])


def _from_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        factor = array.to_pandas()
        labels = [spelled(level) if isinstance(level, float) else str(level) for level in factor.cat.categories]
        return factor.cat.rename_categories(pd.Index(labels, dtype="str"))
    if pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0):
        ends = pc.min_max(array).as_py()
        # A double would merge neighbouring identifiers that are this long.
        if max(abs(ends["min"] or 0), abs(ends["max"] or 0)) > LARGEST_EXACT:
            return _from_arrow(array.cast(pa.string()))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pd.Series(array.cast(pa.large_string()), dtype="str")
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        if getattr(kind, "tz", None):
            return array.cast(pa.timestamp("us", "UTC"), safe=False).to_pandas()
        times = array.cast(pa.timestamp("us"), safe=False).to_pandas()
        # Spreadsheets and pandas keep dates as times at midnight.
        return times.dt.as_unit("s") if (times.dropna() == times.dropna().dt.normalize()).all() else times
    if pa.types.is_duration(kind):
        return numbers(array.to_pandas().dt.total_seconds())
    if pa.types.is_decimal(kind):
        array = array.cast(pa.string())
    if pa.types.is_float32(kind):
        # The 0.1 that was typed is stored as 0.100000001, and `dose <= 0.1` would leave it out.
        typed = array.cast(pa.string()).cast(pa.float64())
        array = pc.if_else(pc.equal(pc.floor(array), array), array.cast(pa.float64()), typed)
    data = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Value(data, "logical" if pa.types.is_boolean(kind) else "number")
