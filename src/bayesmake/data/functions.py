"""Defines the functions that an expression may call. Parameters carry R's names, with `_` for a dot."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.wording import quoted, shaped
from bayesmake.data import arithmetic
from bayesmake.data.collation import alphabetical
from bayesmake.data.operators import aligned, flat, length, moments, numeric, operate, single
from bayesmake.data.value import MOMENTS, SECONDS_A_DAY, BadValue, Value, alike, as_factor, numbers, on_clock, text

HIGHEST_RANK = 30

_NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)\s*", re.ASCII | re.IGNORECASE)

Function = Callable[..., Value]


def _flag(value: Value | None, default: bool = False) -> bool:
    return default if value is None else bool(single(value, "an option such as `na.rm`"))


def _elementwise(function: Callable[[Any], Any]) -> Function:
    return lambda x: x.holding(function(numeric(x)))


def _known(data: Floats, na_rm: Value | None, *given: Value) -> Floats:
    """A column's gaps are refused or dropped with their rows later on, so they do not spoil its mean here."""
    are_columns = all(value.rows is not None for value in given)
    return data[~np.isnan(data).any(axis=tuple(range(1, data.ndim)))] if _flag(na_rm, are_columns) else data


def _average(function: Callable[[Floats], Any]) -> Function:
    def apply(*values: Value, na_rm: Value | None = None) -> Value:
        if len(values) != 1:
            raise BadValue("it takes one value; join several with `c()`")
        data = _known(numeric(flat(values[0])), na_rm, *values)
        return numbers(function(data) if len(data) else np.nan, values[0].result_kind)

    return apply


def _extreme(function: Callable[..., Any], of_nothing: float) -> Function:
    def apply(*values: Value, na_rm: Value | None = None) -> Value:
        x = combine(*values)
        data = _known(x.data if x.kind == "ordered" else numeric(x), na_rm, *values)
        if x.kind == "ordered":
            return replace(x, data=np.array([function(data) if len(data) else np.nan]))
        return numbers(function(data, initial=of_nothing), x.result_kind)

    return apply


def _sum(*values: Value, na_rm: Value | None = None) -> Value:
    totals = [arithmetic.total(_known(numeric(flat(x)), na_rm, *values)) for x in values]
    return numbers(arithmetic.total(np.array(totals)))


def _var(x: Value, y: Value | None = None, na_rm: Value | None = None) -> Value:
    """Gives the variance of a vector, or the covariances of a matrix's columns."""
    given = [x] if y is None else [x, y]
    if y is not None and len(x.data) != len(y.data):
        raise BadValue("`x` and `y` differ in length")
    columns = cbind(*(each.holding(numeric(each)) for each in given))
    width, names = math.prod(x.data.shape[1:]), [each.names_along(1) for each in (x, given[-1])]
    length(columns.data.shape[1] ** 2)
    covariances = arithmetic.covariance(_known(columns.data, na_rm, *given))
    found = covariances if y is None else covariances[:width, width:]
    return Value(found, names=names) if max(each.data.ndim for each in given) > 1 else numbers(found.item())


def _sd(x: Value, na_rm: Value | None = None) -> Value:
    return numbers(np.sqrt(_var(numbers(_known(numeric(flat(x)), na_rm, x))).data))


def _pairwise(function: Callable[[Any, Any], Any]) -> Function:
    def apply(x: Value, y: Value) -> Value:
        x, y = alike([each.holding(numeric(each), each.result_kind) for each in (x, y)])
        widest, arrays = aligned(x, y)
        return widest.holding(function(*arrays), x.kind)

    return apply


def _margin(function: Callable[..., Any], axis: int) -> Function:
    def apply(x: Value) -> Value:
        if x.data.ndim != 2:
            raise BadValue("it needs a matrix")
        kept = [x.names_along(1 - axis)]
        return Value(function(numeric(x), axis=axis), names=kept, rows=x.rows if axis else None)

    return apply


def combine(*values: Value) -> Value:
    parts = alike([flat(value) for value in values]) or [numbers([], "logical")]
    length(sum(part.data.size for part in parts))
    return Value(np.concatenate([part.data for part in parts]), parts[0].kind, parts[0].levels)


def _c(*values: Value) -> Value:
    """Factors are joined with their levels in the order that they come."""
    if not values or any(not _is_factor(value) for value in values):
        return combine(*_without_factors(*values))
    levels = list(dict.fromkeys(level for value in values for level in value.levels))
    is_ordered = all(value.kind == "ordered" and list(value.levels) == levels for value in values)
    return replace(combine(*values).recoded(levels), kind="ordered" if is_ordered else "factor")


def _is_factor(x: Value) -> bool:
    return x.kind in ("factor", "ordered") and not x.behind


def _without_factors(*values: Value) -> tuple[Value, ...]:
    if any(map(_is_factor, values)):
        raise BadValue("R would take a factor's codes for its labels. Put `as.character()` or `as.integer()` round it")
    return values


def _as_vector(x: Value) -> Value:
    """Gives R's plain vector, in which a factor is text and a date a number."""
    x = flat(x)
    return _as_character(x) if _is_factor(x) else x.holding(x.data) if x.kind in MOMENTS else x


def cbind(*values: Value) -> Value:
    if not values or any(value.data.ndim > 2 for value in values):
        raise BadValue("it needs vectors or matrices")
    height = max(values, key=lambda value: (len(value.data) != 1, value.rows is not None))
    if any(len(value.data) not in (1, len(height.data)) for value in values):
        raise BadValue(f"its columns differ in length: {', '.join(str(len(value.data)) for value in values)}")
    parts = alike(values)
    blocks = [part.data if part.data.ndim == 2 else part.data[:, None] for part in parts]
    length(len(height.data) * sum(block.shape[1] for block in blocks))
    data = np.hstack([np.broadcast_to(block, (len(height.data), block.shape[1])) for block in blocks])
    return Value(data, parts[0].kind, parts[0].levels, rows=height.rows)


def _transposed(x: Value) -> Value:
    return Value(x.data[None, :], x.kind, x.levels, [None, x.names_along(0)]) if x.data.ndim == 1 else _aperm(x)


def _rbind(*values: Value) -> Value:
    return _aperm(cbind(*(value if value.data.ndim == 1 else _aperm(value) for value in _without_factors(*values))))


def _aperm(a: Value, perm: Value | None = None) -> Value:
    order = list(range(a.data.ndim, 0, -1)) if perm is None else numeric(perm).ravel().tolist()
    if sorted(order) != list(range(1, a.data.ndim + 1)):
        raise BadValue(f"`perm` must hold each of 1 to {a.data.ndim} once")
    axes = [int(axis) - 1 for axis in order]
    return Value(a.data.transpose(axes), a.kind, a.levels, [a.names_along(axis) for axis in axes])


def shaped_as(data: Value, dim: Value) -> Value:
    """R fills an array first index first."""
    shape = [length(size) for size in numeric(dim).ravel()]
    if not 0 < len(shape) <= HIGHEST_RANK:
        raise BadValue(f"an array may have 1 to {HIGHEST_RANK} dimensions")
    length(math.prod(max(size, 1) for size in shape))
    if data.data.size not in (1, math.prod(shape)):
        raise BadValue(f"{data.data.size} values do not fill an array of {shaped(shape)}")
    filled = np.full(shape, data.data.item()) if data.data.size == 1 else flat(data).data.reshape(shape, order="F")
    return Value(filled, data.kind, data.levels)


def _matrix(data: Value, nrow: Value | None = None, ncol: Value | None = None, byrow: Value | None = None) -> Value:
    width = 1 if ncol is None else length(single(ncol, "`ncol`"))
    height = math.ceil(data.data.size / max(width, 1)) if nrow is None else length(single(nrow, "`nrow`"))
    width = math.ceil(data.data.size / max(height, 1)) if ncol is None and nrow is not None else width
    if _flag(byrow):
        return _aperm(shaped_as(_as_vector(data), numbers([width, height])))
    return shaped_as(_as_vector(data), numbers([height, width]))


def _rep(x: Value, times: Value | None = None, length_out: Value | None = None, each: Value | None = None) -> Value:
    apiece = 1 if each is None else length(single(each, "`each`"))
    length(x.data.size * apiece)
    data = np.repeat(flat(x).data, apiece)
    counts = [1] if times is None else [length(count) for count in numeric(times).ravel("F")]
    if length_out is not None:
        if not len(data):
            raise BadValue("there is nothing to repeat")
        data = np.resize(data, length(single(length_out, "`length.out`")))
    elif len(counts) not in (1, len(data)):
        raise BadValue("`times` must be one number, or one for each element")
    else:
        length(counts[0] * len(data) if len(counts) == 1 else sum(counts))
        data = np.tile(data, counts[0]) if len(counts) == 1 else np.repeat(data, counts)
    return Value(data, x.kind, x.levels, behind=x.behind)


def _seq(from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None) -> Value:
    first, last = single(from_, "`from`"), single(to, "`to`")
    kind = alike([from_, to])[0].result_kind
    if length_out is not None:
        if by is not None:
            raise BadValue("give `by` or `length.out`, and not both")
        return numbers(np.linspace(first, last, length(math.ceil(single(length_out, "`length.out`")))), kind)
    if by is None or first == last:
        return numbers(operate(":", from_, to).data, kind)
    step = single(by, "`by`")
    if not (steps := np.float64(last - first) / step) >= 0:
        raise BadValue("`by` must lead from `from` to `to`")
    found = first + step * np.arange(length(steps + 1 + 1e-10))
    return numbers(np.minimum(found, last) if step > 0 else np.maximum(found, last), kind)


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    yes, no = alike(_without_factors(yes, no))
    widest, (condition, a, b) = aligned(test.holding(numeric(test)), yes, no)
    if widest.data.size != test.data.size:
        raise BadValue(f"R gives only as many values as the test has, {test.data.size:,}, where the others have more")
    chosen = np.where(np.isnan(condition), np.nan, np.where(condition != 0, a, b))
    named = widest if widest.data.shape == test.data.shape else test
    return Value(chosen.reshape(test.data.shape), yes.kind, yes.levels, named.names, widest.rows)


def _factor(x: Value, levels: Value | None = None, labels: Value | None = None, ordered: Value | None = None) -> Value:
    factor = as_factor(x if levels is None or levels.is_coded else x.unlabelled())
    if levels is not None:
        wanted = _distinct_labels(levels)
        if stray := alphabetical(set(factor.levels) - set(wanted)):
            raise BadValue(f"`levels` leaves out {quoted(stray)}; add them, or remove those rows with `where`")
        factor = factor.recoded(wanted)
    if labels is not None:
        if labels.data.size != len(factor.levels):
            raise BadValue(f"there are {labels.data.size} labels for {len(factor.levels)} levels")
        factor = replace(factor, levels=_distinct_labels(labels))
    return replace(factor, kind="ordered" if _flag(ordered, x.kind == "ordered") else "factor")


def _distinct_labels(value: Value) -> list[str]:
    labels = flat(value).texts().tolist()
    if None in labels or len(set(labels)) < len(labels):
        raise BadValue("levels and labels must be distinct, and not missing")
    return labels


def _as_factor(x: Value) -> Value:
    """Unlike `factor`, this keeps the levels that no element has."""
    return x if _is_factor(x) else as_factor(x)


def _relevel(x: Value, ref: Value) -> Value:
    factor, first = _as_factor(x), _distinct_labels(ref)
    if _is_factor(x) and ref.kind == "number" and len(first) == 1 and ref.data.item() in range(1, len(x.levels) + 1):
        first = [x.levels[int(ref.data.item()) - 1]]
    if len(first) != 1 or first[0] not in factor.levels:
        raise BadValue(f"`ref` must be one of {quoted(factor.levels)}")
    return factor.recoded([*first, *(level for level in factor.levels if level != first[0])])


def _as_numeric(x: Value) -> Value:
    x = flat(x)
    if x.kind != "text":
        return x.holding(x.unlabelled().data)
    x = x.recoded(x.used_levels())
    return x.holding(x.by_level(map(float, x.levels)) if all(map(_NUMBER.fullmatch, x.levels)) else numeric(x))


def _as_integer(x: Value) -> Value:
    number = _as_numeric(x)
    if (np.abs(number.data) >= 2**31).any():
        raise BadValue("R's integers end at 2,147,483,647; use `trunc()`")
    return number.holding(np.trunc(number.data) + 0.0)


def _as_date(x: Value, format: Value | None = None, origin: Value | None = None, tz: Value | None = None) -> Value:
    if x.kind == "instant":
        # For an instant, R's second argument is the zone.
        zone = "".join(_distinct_labels(tz or format or text("UTC")))
        return x.holding(on_clock(x, zone) // SECONDS_A_DAY, "date")
    if tz is not None:
        raise BadValue("`tz` is only for times that have a time zone")
    if x.is_coded:
        return moments(x, "date", *([] if format is None else _distinct_labels(format)[:1]))
    if x.kind == "time" and format is not None:
        raise BadValue("a time takes no format or time zone")
    # For a number, R's second argument is the day that it counts from.
    start = (origin or format) if x.kind == "number" else None
    days = 0 if start is None else single(_as_date(start), "`origin`")
    # New rows may have times, as fractions of a day, where the training data had dates.
    whole = x.data // SECONDS_A_DAY if x.kind == "time" else x.data // 1 if x.kind == "date" else x.data + days
    return x.holding(whole, "date")


def _relabelled(change: Callable[[str], str]) -> Function:
    def apply(x: Value) -> Value:
        coded = x if x.is_coded else as_factor(x)
        changed = text([*map(change, coded.levels)])
        return Value(coded.by_level(changed.data), "text", changed.levels, x.names, x.rows)

    return apply


def _as_character(x: Value) -> Value:
    if x.kind == "instant":
        raise BadValue(
            'the text of a time depends on the time zone. For its day, write `as.Date(x, tz = "America/Chicago")` '
            "with your zone; for labels, `factor(x)`"
        )
    return _relabelled(str)(flat(x))


def _recased(change: Callable[[str], str]) -> Function:
    """R changes one letter at a time, and never into two, so `ß` stays."""
    return _relabelled(lambda label: "".join(each if len(change(each)) > 1 else change(each) for each in label))


def _paste(*values: Value, sep: Value | None = None) -> Value:
    if not values:
        raise BadValue("it needs something to join")
    widest, arrays = aligned(*values)
    parts = [replace(value, data=array).texts().ravel() for value, array in zip(values, arrays, strict=True)]
    glue = " " if sep is None else "".join(_distinct_labels(sep))
    joined = text([None if None in row else glue.join(row) for row in zip(*parts, strict=True)])
    return flat(Value(joined.data.reshape(widest.data.shape), "text", joined.levels, widest.names, widest.rows))


def _count(x: Value) -> Value:
    groups = as_factor(x)
    counts = np.bincount(groups.data[~groups.missing].astype(int), minlength=len(groups.levels) + 1)[1:]
    return Value(counts.astype(float), names=[groups.levels])


def _unique(x: Value) -> Value:
    """Gives the distinct elements of a vector, or the distinct rows of a matrix."""
    codes = np.unique(x.data, return_inverse=True)[1].reshape(x.data.shape)
    firsts = np.sort(np.unique(codes, return_index=True, axis=0 if codes.ndim > 1 else None)[1])
    return replace(x, data=x.data[firsts], names=[None, *x.names[1:]], rows=None)


def _log(x: Value, base: Value | None = None) -> Value:
    return x.holding(np.log(numeric(x)) if base is None else arithmetic.logarithm(numeric(x), single(base, "`base`")))


def _round(x: Value, digits: Value | None = None) -> Value:
    places = 0 if digits is None else math.floor(np.clip(single(digits, "`digits`"), -300, 300) + 0.5)
    return x.holding(arithmetic.rounded(numeric(x), places), "date" if x.kind == "date" else "number")


def _quantile(x: Value, probs: Value, na_rm: Value | None = None) -> Value:
    known = numeric(x)[~x.missing]
    if not ((numeric(probs) >= 0) & (probs.data <= 1)).all() or not known.size:
        raise BadValue("it needs values, and `probs` between 0 and 1")
    return numbers(arithmetic.quantile(known, probs.data.ravel("F")), x.result_kind)


def scaling(x: Value, center: Value | None = None, scale: Value | None = None) -> Value:
    """Gives what `scale` subtracts from each column, and what it then divides by."""
    if x.data.ndim > 2:
        raise BadValue("it needs a vector or a matrix")
    data, known = numeric(x), (~x.missing).sum(axis=0)
    given = [option is not None and option.kind != "logical" for option in (center, scale)]
    middle = (np.nansum(data, 0, np.longdouble) / known).astype(float) if _flag(center, True) else known * 0.0
    middle = np.full_like(middle, single(center, "`center`")) if center is not None and given[0] else middle
    squares = np.nansum((data - middle) ** 2, 0, np.longdouble).astype(float)
    spread = np.sqrt(squares / np.maximum(known - 1, 1)) if _flag(scale, True) else np.ones_like(middle)
    spread = np.full_like(middle, single(scale, "`scale`")) if scale is not None and given[1] else spread
    if not np.all(spread > 0):
        raise BadValue("a column that does not vary cannot be scaled")
    return numbers([middle, spread])


def _zeros(kind: Any) -> Function:
    return lambda length_=None: numbers(np.zeros(0 if length_ is None else length(single(length_, "a length"))), kind)


SUMMARIES: dict[str, Function] = {
    "mean": _average(arithmetic.mean),
    "median": _average(np.median),
    "min": _extreme(np.min, np.inf),
    "max": _extreme(np.max, -np.inf),
    "sd": _sd,
    "var": _var,
    "sum": _sum,
    "quantile": _quantile,
    "nlevels": lambda x: numbers(len(as_factor(x).levels if x.kind == "text" or not x.is_coded else x.levels)),
}
"""New rows take these from the training data."""

CONSTRUCTORS: dict[str, Function] = {
    "c": _c,
    "matrix": _matrix,
    "array": lambda data, dim: shaped_as(_as_vector(data), dim),
    "rep": _rep,
    "factor": _factor,
    "ordered": lambda x, levels=None, labels=None: _factor(x, levels, labels, numbers(1)),
    "as.Date": _as_date,
    **dict.fromkeys(["numeric", "double", "integer"], _zeros("number")),
    "character": lambda length_=None: text([""] * _zeros("number")(length_).data.size),
    "logical": _zeros("logical"),
}
"""These write values down and compute nothing, so a dump may use them."""

SIZES: dict[str, Function] = {
    "length": lambda x: numbers(x.data.size),
    "nrow": lambda x: numbers(len(x.data)),
    "ncol": lambda x: numbers((*x.data.shape, 1)[1]),
    "dim": lambda x: numbers(x.data.shape),
}

_OF_EACH_ELEMENT: dict[str, Function] = {
    **{name: _elementwise(getattr(np, name)) for name in ("exp", "sqrt", "abs", "floor", "sign", "sin", "cos", "tan")},
    **{name: _elementwise(getattr(np, name)) for name in ("log2", "log10", "log1p", "expm1", "trunc")},
    "ceiling": _elementwise(np.ceil),
    "plogis": _elementwise(lambda data: 1 / (1 + np.exp(-data))),
    "qlogis": _elementwise(lambda data: np.log(data / (1 - data))),
    "log": _log,
    "round": _round,
    "scale": scaling,
    "is.na": lambda x: x.holding(x.missing, "logical"),
    "is.finite": lambda x: x.holding(np.isfinite(x.data) & (x.kind != "text"), "logical"),
    "as.numeric": _as_numeric,
    "as.integer": _as_integer,
    "as.character": _as_character,
    "as.factor": _as_factor,
    "droplevels": lambda x: as_factor(x),
    "relevel": _relevel,
    "tolower": _recased(str.lower),
    "toupper": _recased(str.upper),
    "trimws": _relabelled(str.strip),
}

ELEMENTWISE: dict[str, int | None] = {
    **dict.fromkeys([*_OF_EACH_ELEMENT, "factor", "ordered", "as.Date"], 1),
    **dict.fromkeys(["pmin", "pmax", "ifelse", "paste"]),
}
"""These functions work element by element: on their first argument, or with None on all."""

FUNCTIONS: dict[str, Function] = {
    **SUMMARIES,
    **CONSTRUCTORS,
    **SIZES,
    **_OF_EACH_ELEMENT,
    "cumsum": lambda x: flat(x).holding(arithmetic.running_total(numeric(flat(x)))),
    "pmin": _pairwise(np.minimum),
    "pmax": _pairwise(np.maximum),
    "rowSums": _margin(arithmetic.total, 1),
    "rowMeans": _margin(arithmetic.average, 1),
    "colSums": _margin(arithmetic.total, 0),
    "colMeans": _margin(arithmetic.average, 0),
    "ifelse": _ifelse,
    "which": lambda x: numbers(np.flatnonzero(np.nan_to_num(numeric(flat(x)))) + 1),
    "count": _count,
    "unique": _unique,
    "seq": _seq,
    "seq_along": lambda x: flat(x).holding(np.arange(x.data.size) + 1),
    "cbind": lambda *values: cbind(*_without_factors(*values)),
    "rbind": _rbind,
    "t": _transposed,
    "aperm": _aperm,
    "as.vector": _as_vector,
    "paste": _paste,
}
