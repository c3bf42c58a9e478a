"""Applies R's operators and subscripts to values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmake.base.wording import count, quoted, shaped, spelling_key, suggestion
from bayesmake.data.arithmetic import power, quotient, remainder
from bayesmake.data.value import MOMENTS, SECONDS_A_DAY, BadValue, Floats, Kind, Value, alike, as_factor, numbers

MOST_ELEMENTS = 200_000_000

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": power,
    "%%": remainder,
    "%/%": quotient,
}
COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
OPERATORS = {*_ARITHMETIC, *COMPARISONS, "&", "|", "!", "%in%", ":"}


class TextForNumber(BadValue):
    """Text stands where numbers are needed. Whoever knows the file can say which cells are to blame."""

    def __init__(self, value: Value) -> None:
        super().__init__(f"it needs numbers, but finds text such as {quoted(value.levels[:1])}")
        self.value = value


def numeric(value: Value) -> Floats:
    if value.is_coded and value.levels and not value.behind:
        raise TextForNumber(value)
    return value.unlabelled().data


def single(value: Value, what: str) -> float:
    if value.data.size != 1 or not np.isfinite(numeric(value)).all():
        raise BadValue(f"{what} must be one number")
    return float(value.data.item())


def length(count: float) -> int:
    """Gives the length of a value that is about to be made."""
    if not 0 <= count <= MOST_ELEMENTS:
        raise BadValue(f"a length must be between 0 and {MOST_ELEMENTS:,}, and this one is {count:,.0f}")
    return int(count)


def aligned(*values: Value) -> tuple[Value, list[Floats]]:
    """Gives the value whose shape an elementwise result takes, and each one's numbers ready to be combined.

    Unlike R, this never recycles a shorter vector, as that hides mistakes.
    """
    widest = max(values, key=lambda value: (value.data.size != 1, value.data.ndim, value.rows is not None))
    arrays = []
    for value in values:
        if value.data.size != 1 and value.data.shape not in (widest.data.shape, widest.data.shape[:1]):
            sizes = f"{shaped(widest.data.shape)} and {shaped(value.data.shape)}"
            raise BadValue(f"it combines values of different sizes, {sizes}")
        spread = value.data.reshape(value.data.shape + (1,) * (widest.data.ndim - value.data.ndim))
        arrays.append(np.broadcast_to(value.data.item() if value.data.size == 1 else spread, widest.data.shape))
    return widest, arrays


def operate(operator: str, *operands: Value) -> Value:
    if operator == "%in%":
        left, right = _comparable(*operands)
        found = np.isin(left.data, right.data) | (left.missing & right.missing.any())
        return flat(left.holding(found, "logical"))
    if operator in COMPARISONS:
        if operator not in ("==", "!="):
            operands = _orderable(*operands)
        widest, (a, b) = aligned(*_comparable(*operands))
        return widest.holding(np.where(np.isnan(a) | np.isnan(b), np.nan, COMPARISONS[operator](a, b)), "logical")
    if operator == ":":
        first, last = (single(operand, "each end of a range") for operand in operands)
        steps = np.arange(length(abs(last - first) + 1 + np.finfo(np.float32).eps.item()))
        return numbers(first + steps * (1 if last >= first else -1))
    widest, arrays = aligned(*(operand.holding(numeric(operand)) for operand in operands))
    unknown = np.logical_or.reduce([np.isnan(array) for array in arrays])
    if operator == "!":
        return widest.holding(np.where(unknown, np.nan, arrays[0] == 0), "logical")
    if operator in ("&", "|"):
        # One operand can settle the answer though the other is missing.
        decisive = operator == "|"
        settled = np.logical_or.reduce([((array != 0) == decisive) & ~np.isnan(array) for array in arrays])
        return widest.holding(np.where(settled, decisive, np.where(unknown, np.nan, not decisive)), "logical")
    times = alike([operand for operand in operands if operand.kind in MOMENTS])
    kind: Kind = times[0].kind if len(times) == 1 and operator in ("+", "-") else "number"
    if len(arrays) == 1:
        return widest.holding(-arrays[0] if operator == "-" else arrays[0], kind)
    return widest.holding(_ARITHMETIC[operator](*arrays), kind)


def have_zones(written: pd.Series | pd.Index) -> np.ndarray:
    """Tells which ISO 8601 times end in `Z` or in an offset."""
    return np.asarray(written.str.contains(r"\d[T ]\d.*[Z+-]"), bool)


def moments(value: Value, kind: Kind, pattern: str = "ISO8601") -> Value:
    """Reads text as dates, times or instants."""
    value = value.recoded(value.used_levels())
    written = pd.Series(value.levels, dtype="str")
    if kind == "date" and pattern == "ISO8601":
        # R takes the day as it is written, whatever the time zone.
        written = written.str.replace(r"[T ]\d\d:.*", "", regex=True)
    try:
        parsed = pd.to_datetime(written, format=pattern, errors="coerce", utc=True)
    except Exception:  # pandas lets the errors of `re` through for a pattern with a repeated field.
        raise BadValue(f"`{pattern}` is not a date format; write one such as `%d/%m/%Y`") from None
    if unread := [level for level, moment in zip(value.levels, parsed, strict=True) if pd.isna(moment)]:
        how = 'like 2024-01-31; give `as.Date` a format such as "%d/%m/%Y"' if pattern == "ISO8601" else f"`{pattern}`"
        raise BadValue(f"{quoted(unread)} cannot be read as a date written {how}")
    if kind != "date" and (odd := written[have_zones(written) != (kind == "instant")].tolist()):
        raise BadValue(
            f"the times have a time zone, but {quoted(odd)} has none. Add its offset, as in `2024-01-31 00:00-06:00`"
            if kind == "instant"
            else f"{quoted(odd)} has a time zone, but the other times have none. Give one to all of them, or to none"
        )
    seconds = value.by_level(moment.timestamp() for moment in parsed)
    return value.holding(seconds // SECONDS_A_DAY if kind == "date" else seconds, kind)


def _comparable(*operands: Value) -> list[Value]:
    coded = [operand for operand in operands if operand.is_coded and operand.levels and not operand.behind]
    if len(coded) == 1:
        other = next((operand for operand in operands if operand is not coded[0]), coded[0])
        if other.kind in MOMENTS:
            return [moments(operand, other.kind) if operand.is_coded else operand for operand in operands]
        # `dose == 5` suits a factor with a level "5". On other text it would be false throughout, and hide a mistake.
        if other.kind == "number" and not set(as_factor(other).levels) & set(coded[0].levels):
            raise TextForNumber(coded[0])
    elif len(coded) == 2:
        _check_spelling(*sorted(coded, key=lambda operand: operand.rows is None))
    return alike(operands)


def _check_spelling(column: Value, wanted: Value) -> None:
    """`site != "North"` would keep every `north` without a word."""
    if column.rows is not None and wanted.rows is None:
        absent = {spelling_key(word): word for word in set(wanted.levels) - set(column.levels)}
        for level in (level for level in column.levels if spelling_key(level) in absent) if absent else ():
            raise BadValue(f"no row has `{absent[spelling_key(level)]}`. Did you mean `{level}`?")


def _orderable(*operands: Value) -> tuple[Value, ...]:
    if ordered := next((operand for operand in operands if operand.kind == "ordered"), None):
        labelled = [operand if operand.is_coded else as_factor(operand) for operand in operands]
        for level in (level for operand in labelled for level in operand.levels if level not in ordered.levels):
            raise BadValue(f"`{level}` is not a level. {suggestion(level, ordered.levels)}")
        return tuple(operand.holding(operand.recoded(ordered.levels).data) for operand in labelled)
    if not any(operand.kind in MOMENTS for operand in operands):
        for operand in operands:
            numeric(operand)
    return operands


def flat(x: Value) -> Value:
    if x.data.ndim == 1:
        return x
    return replace(x, data=x.data.ravel("F"), names=(), rows=x.rows if x.data.size == len(x.data) else None)


def subscripted(value: Value, subscripts: Sequence[Value | None]) -> Value:
    """Evaluates a subscript such as `x[i, , k]`. An axis that one position is taken from is dropped."""
    if len(subscripts) == 1 and (only := subscripts[0]) is not None:
        if only.kind == "number" and only.data.shape[1:] == (value.data.ndim,) and value.data.ndim > 1:
            # Each row of a matrix of subscripts is the place of one element.
            axes = zip(only.data.T, value.data.shape, strict=True)
            places = [_positions(numbers(abs(each)), size, None) for each, size in axes]
            if (only.data < 0).any():
                raise BadValue("a matrix of subscripts cannot be negative")
            return replace(value, data=value.data[tuple(places)], names=(), rows=only.rows)
        value = flat(value)
    elif len(subscripts) == 1:
        return value
    if len(subscripts) != value.data.ndim:
        raise BadValue(f"it gives {count(len(subscripts), 'subscript')} for a value that is {shaped(value.data.shape)}")
    data, rows, names, kept = value.data, value.rows, [], []
    for axis, subscript in enumerate(subscripts):
        along = value.names_along(axis)
        if subscript is not None:
            positions = _positions(subscript, data.shape[axis], along)
            length(data.size / max(data.shape[axis], 1) * len(positions))
            data = data.take(positions, axis)
            along = None if along is None else [along[position] for position in positions]
            rows = rows[positions] if axis == 0 and rows is not None else rows
        if subscript is None or subscript.kind == "logical" or data.shape[axis] != 1:
            names.append(along)
            kept.append(axis)
    shape = [data.shape[axis] for axis in kept] or [1]
    return replace(value, data=data.reshape(shape), names=names, rows=rows if 0 in kept else None)


def _positions(subscript: Value, size: int, names: Sequence[str] | None) -> np.ndarray:
    subscript = subscript.unlabelled()
    wanted = subscript.data.ravel("F")
    if subscript.missing.any():
        raise BadValue("a subscript has missing values; use `which()`, or add `& !is.na(…)`")
    if subscript.is_coded and (names or subscript.kind == "text"):
        position = {name: place for place, name in reversed([*enumerate(names or ())])}
        for name in (name for name in subscript.used_levels() if name not in position):
            raise BadValue(f"no position is named `{name}`. {suggestion(name, position)}")
        order = [position[level] for level in subscript.levels if level in position]
        if subscript.kind != "text" and order != [*range(size)]:
            raise BadValue(
                "R takes a factor's codes as positions, and here they do not match the names. "
                "Put `as.character()` round the factor to go by name, or `as.integer()` to go by code"
            )
        return np.array([position[name] for name in subscript.texts().ravel("F")], int)
    if subscript.kind == "logical":
        if len(wanted) != size:
            raise BadValue(f"a condition of length {len(wanted)} selects from {count(size, 'position')}")
        return np.flatnonzero(wanted)
    chosen = -wanted if len(wanted) and (wanted < 0).all() else wanted
    if (bad := (chosen < 1) | (chosen > size) | (chosen != np.floor(chosen))).any():
        raise BadValue(f"there is no position {wanted[bad][0]:g}: they count from 1 to {size}")
    positions = chosen.astype(int) - 1
    return positions if chosen is wanted else np.delete(np.arange(size), positions)
