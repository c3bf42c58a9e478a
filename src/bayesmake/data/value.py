"""Defines the one form that every vector, matrix and array takes, whichever file it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmake.base.draws import Floats
from bayesmake.data.collation import alphabetical

Integers = NDArray[np.int64]
Kind = Literal["number", "logical", "text", "factor", "ordered", "date", "time", "instant"]

MOMENTS = ("date", "time", "instant")
"""A time is what some clock showed. An instant is a time with a zone, and so is the same all over the world."""

LARGEST_EXACT = 2**53
SECONDS_A_DAY = 86_400


class BadValue(Exception):
    """This says what is wrong with a value or an expression. Whoever catches it knows, and adds, where."""


@dataclass(frozen=True)
class Unusable:
    """This stands for something in a file that Stan has no type for. It is an error only if a model asks for it."""

    reason: str


@dataclass(frozen=True, eq=False)
class Value:
    """A value holds numbers of rank one or more, as in R, with NaN for what is missing.

    Text and factors hold 1-based positions in `levels`; dates hold days since 1970, and times and instants seconds.
    """

    data: Floats
    kind: Kind = "number"
    levels: Sequence[str] = ()
    names: Sequence[Sequence[str] | None] = ()
    """It holds the names along each axis, as far as there are any."""
    rows: Integers | None = None
    """It holds the row of the table that each position of the first axis comes from."""
    behind: Sequence[float] = ()
    """For labelled numbers, as SPSS and Stata have them, it holds the number behind each level."""

    @property
    def is_coded(self) -> bool:
        return self.kind in ("text", "factor", "ordered")

    @property
    def result_kind(self) -> Kind:
        """The mean or the least of some dates is a date, but that of logicals is a number."""
        return self.kind if self.kind in MOMENTS else "number"

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return np.isnan(self.data)

    @cached_property
    def is_whole(self) -> bool:
        """Tells whether every element is an integer that a double holds exactly."""
        return bool(((np.abs(self.data) <= LARGEST_EXACT) & (self.data == np.floor(self.data))).all())

    @property
    def layout(self) -> Integers | None:
        """Gives the rows in a shape that broadcasts to the data."""
        return None if self.rows is None else self.rows.reshape(-1, *[1] * (self.data.ndim - 1))

    def names_along(self, axis: int) -> Sequence[str] | None:
        return self.names[axis] if axis < len(self.names) else None

    def holding(self, data: Any, kind: Kind = "number") -> "Value":
        """Gives other numbers in the same places."""
        return Value(np.asarray(data, float), kind, (), self.names, self.rows)

    def texts(self) -> NDArray[np.object_]:
        """Gives each element as R's `as.character` spells it, and None where it is missing."""
        coded = self if self.is_coded else as_factor(self)
        return np.array([None, *coded.levels], object)[np.nan_to_num(coded.data).astype(int)]

    def unlabelled(self) -> "Value":
        """Gives the numbers behind the labels, if there are any."""
        return self.holding(self.by_level(self.behind)) if self.behind else self

    def by_level(self, numbers: Iterable[float]) -> Floats:
        """Gives each element's number, given one for each level."""
        return np.array([np.nan, *numbers])[np.nan_to_num(self.data).astype(int)]

    def used_levels(self) -> list[str]:
        return [self.levels[code - 1] for code in np.unique(self.data[~self.missing]).astype(int)]

    def recoded(self, levels: Sequence[str]) -> "Value":
        """Gives the same labels under other levels; a label that is not among them becomes missing."""
        position = {level: code for code, level in enumerate(levels, 1)}
        codes = self.by_level(position.get(level, np.nan) for level in self.levels)
        return replace(self, data=codes, levels=list(levels), behind=())

    def take(self, positions: NDArray[Any]) -> "Value":
        names = self.names_along(0)
        first = None if names is None else np.array(names, object)[positions].tolist()
        rows = None if self.rows is None else self.rows[positions]
        return replace(self, data=self.data[positions], names=(first, *self.names[1:]), rows=rows)


def numbers(data: Any, kind: Kind = "number") -> Value:
    return Value(np.atleast_1d(np.asarray(data, float)), kind)


def text(strings: Any) -> Value:
    """Makes a value of strings of any shape, with None for a missing one."""
    array = np.atleast_1d(np.asarray(strings, object))
    flat = _from_strings(pd.Series(array.ravel(), dtype="str"))
    return replace(flat, data=flat.data.reshape(array.shape))


def spelled(number: float, kind: Kind = "number") -> str:
    if np.isnan(number):
        return "NA"
    if kind == "logical":
        return "TRUE" if number else "FALSE"
    if kind in MOMENTS and abs(number) < 1e11:
        moment = np.datetime64(int(np.floor(number)), "D" if kind == "date" else "s")
        return str(moment).replace("T", " ") + "Z" * (kind == "instant")
    return str(int(number)) if abs(number) <= LARGEST_EXACT and number == int(number) else repr(float(number))


def _as_character(number: float, kind: Kind) -> str:
    """R keeps 15 digits, and takes the shorter notation. Whole numbers stay whole, as they may be identifiers."""
    if abs(number) == np.inf:
        return "Inf" if number > 0 else "-Inf"
    if kind != "number":
        return spelled(number, kind)
    short = number if number == int(number) and abs(number) <= LARGEST_EXACT else float(f"{number:.15g}")
    if short == int(short) and abs(short) <= LARGEST_EXACT:
        return str(int(short))
    return min(np.format_float_positional(short, trim="-"), np.format_float_scientific(short, trim="-"), key=len)


def on_clock(instants: Value, zone: str) -> Floats:
    """Gives the seconds that the clocks of a zone show at these instants."""
    try:
        local = to_series(numbers(instants.data.ravel(), "instant")).dt.tz_convert(ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        raise BadValue(f'the time zone `{zone}` is unknown; write one such as "America/Chicago"') from None
    return from_series(local.dt.tz_localize(None)).data.reshape(instants.data.shape)


def as_factor(value: Value) -> Value:
    """Gives levels for the values that occur, in their own order. Numbers that are spelled alike are one level."""
    if value.is_coded:
        return replace(value.recoded(value.used_levels()), kind="ordered" if value.kind == "ordered" else "factor")
    distinct = np.unique(value.data[~value.missing])
    codes = np.where(value.missing, np.nan, np.searchsorted(distinct, value.data) + 1)
    labels = [_as_character(number, value.kind) for number in distinct.tolist()]
    factor, levels = replace(value, data=codes, kind="factor", levels=labels), list(dict.fromkeys(labels))
    return factor if len(levels) == len(labels) else factor.recoded(levels)


def common_levels(values: Sequence[Value]) -> list[str]:
    """Gives one coding for several: that of a factor which has every level, else all their levels together."""
    together = list(dict.fromkeys(level for value in values for level in value.levels))
    factors = [value for value in values if value.kind != "text"]
    if whole := next((value for value in factors if len(value.levels) == len(together)), None):
        return list(whole.levels)
    in_order = all(list(value.levels) == alphabetical(value.levels) for value in factors)
    return alphabetical(together) if in_order else together


def alike(values: Sequence[Value]) -> list[Value]:
    """Gives the values in one kind and coding, so that their numbers can be joined. As in R, text wins."""
    if not any(value.is_coded and not value.behind for value in values):
        values = [value.unlabelled() for value in values]
    present = [value for value in values if value.kind != "logical" or not value.missing.all()]
    kinds = {value.kind for value in present} or {"logical"}
    if not any(value.is_coded for value in values):
        if {"time", "instant"} <= kinds:
            raise BadValue("it mixes times that have a time zone with clock times that have none; give both a zone")
        if len(kinds.intersection(MOMENTS)) > 1:
            raise BadValue("it mixes dates with times of day; put `as.Date()` round the times")
        return [replace(value, kind=next(iter(kinds)) if len(kinds) == 1 else "number") for value in values]
    coded = [value if value.is_coded else replace(as_factor(value), kind="text") for value in values]
    levels, kind = common_levels(coded), next(iter(kinds)) if len(kinds) == 1 else "text"
    return [replace(part.recoded(levels), kind=kind) for part in coded]


def from_series(series: pd.Series) -> Value:
    rows = series.index.to_numpy()
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        kind: Kind = "ordered" if series.cat.ordered else "factor"
        return Value(np.where(codes < 0, np.nan, codes + 1.0), kind, series.cat.categories.tolist(), rows=rows)
    if series.dtype.kind == "M":
        start = pd.Timestamp(0, tz=series.dt.tz).as_unit("s")
        seconds = ((series - start) / pd.Timedelta(seconds=1)).to_numpy(float, na_value=np.nan)
        if series.dt.tz is not None:
            return Value(seconds, "instant", rows=rows)
        # The unit tells them apart: tidy tables keep dates in seconds and times in microseconds.
        is_date = series.dt.unit == "s"
        return Value(seconds / SECONDS_A_DAY if is_date else seconds, "date" if is_date else "time", rows=rows)
    if series.dtype.kind in "biuf":
        data = series.to_numpy(float, na_value=np.nan)
        return Value(data, "logical" if series.dtype.kind == "b" else "number", rows=rows)
    return replace(_from_strings(series), rows=rows)


def to_series(value: Value, index: pd.Index | None = None) -> pd.Series:
    if value.is_coded:
        codes = np.nan_to_num(value.data).astype(int) - 1
        levels = pd.Index(value.levels, dtype="str")
        factor = pd.Series(pd.Categorical.from_codes(codes, levels, value.kind == "ordered"), index)
        return factor.astype("str") if value.kind == "text" else factor
    if value.kind == "logical":
        return pd.Series(pd.arrays.BooleanArray(value.data == 1, value.missing), index)
    if value.kind in MOMENTS:
        scale, unit = (SECONDS_A_DAY, "s") if value.kind == "date" else (1e6, "us")
        ticks = np.where(np.abs(value.data) < 1e11, np.round(value.data * scale), np.nan)
        series = pd.Series(ticks.astype(f"datetime64[{unit}]"), index)
        return series.dt.tz_localize("UTC") if value.kind == "instant" else series
    return pd.Series(value.data.astype(np.int64) if value.is_whole else value.data, index, copy=False)


def _from_strings(series: pd.Series) -> Value:
    codes, found = pd.factorize(series)
    labels = found.tolist()
    return Value(np.where(codes < 0, np.nan, codes + 1.0), "text", labels).recoded(alphabetical(labels))
