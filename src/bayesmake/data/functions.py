"""The functions that an expression may call. Parameters carry R's names, with `_` for a dot."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmake.data.operators import aligned, flat, length, moments, numeric, single
from bayesmake.data.value import SECONDS_A_DAY, BadValue, Value, alike, alphabetical, as_factor, numbers, text
from bayesmake.data.wording import quoted, shaped

HIGHEST_RANK = 30

Function = Callable[..., Value]


def _flag(value: Value | None, default: bool = False) -> bool:
    return default if value is None else bool(single(value, "an option such as `na.rm`"))


def _elementwise(function: Callable[[Any], Any]) -> Function:
    return lambda x: x.holding(function(numeric(x)))


def _reduction(function: Callable[[Any], Any], fewest: int = 1, keeps_kind: bool = False) -> Function:
    def reduce(*values: Value, na_rm: Value | None = None) -> Value:
        if len(values) != 1 and function not in (np.min, np.max, np.sum):
            raise BadValue("it takes one value; join several with `c()`")
        x = combine(*values)
        data = x.data if function is np.max and x.kind == "ordered" else numeric(x)
        # A column's gaps are refused or dropped with their rows later on, so they do not spoil its mean here.
        if _flag(na_rm, all(value.rows is not None for value in values)):
            data = data[~np.isnan(data)]
        kind = x.kind if keeps_kind and x.kind in ("date", "time") else "number"
        return numbers(function(data) if len(data) >= fewest else np.nan, kind)

    return reduce


def _pairwise(function: Callable[[Any, Any], Any]) -> Function:
    def apply(x: Value, y: Value) -> Value:
        widest, arrays = aligned(x.holding(numeric(x)), y.holding(numeric(y)))
        return widest.holding(function(*arrays))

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
    if x.data.ndim == 1:
        return Value(x.data[None, :], x.kind, x.levels, [None, x.names_along(0)])
    return _aperm(x)


def _rbind(*values: Value) -> Value:
    return _transposed(cbind(*(value if value.data.ndim == 1 else _aperm(value) for value in values)))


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
    width = 1 if ncol is None else single(ncol, "`ncol`")
    height = data.data.size // max(width, 1) if nrow is None else single(nrow, "`nrow`")
    width = data.data.size // max(height, 1) if ncol is None else width
    if _flag(byrow):
        return _aperm(shaped_as(data, numbers([width, height])))
    return shaped_as(data, numbers([height, width]))


def _rep(x: Value, times: Value | None = None, each: Value | None = None) -> Value:
    apiece = 1 if each is None else length(single(each, "`each`"))
    length(x.data.size * apiece)
    data = np.repeat(flat(x).data, apiece)
    counts = [1] if times is None else [length(count) for count in numeric(times).ravel()]
    if len(counts) not in (1, len(data)):
        raise BadValue("`times` must be one number, or one for each element")
    length(counts[0] * len(data) if len(counts) == 1 else sum(counts))
    return Value(np.tile(data, counts[0]) if len(counts) == 1 else np.repeat(data, counts), x.kind, x.levels)


def _seq(from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None) -> Value:
    first, last = single(from_, "`from`"), single(to, "`to`")
    if length_out is not None:
        return numbers(np.linspace(first, last, length(single(length_out, "`length.out`"))))
    step = (1 if last >= first else -1) if by is None else single(by, "`by`")
    return numbers(first + step * np.arange(length(np.float64(last - first) / step + 1 + 1e-10)))


def _ifelse(test: Value, yes: Value, no: Value) -> Value:
    yes, no = alike([yes, no])
    widest, (condition, a, b) = aligned(test.holding(numeric(test)), yes, no)
    chosen = np.where(np.isnan(condition), np.nan, np.where(condition != 0, a, b))
    return Value(chosen, yes.kind, yes.levels, widest.names, widest.rows)


def _factor(x: Value, levels: Value | None = None, labels: Value | None = None, ordered: Value | None = None) -> Value:
    factor = as_factor(x if levels is None or levels.is_coded else x.unlabelled())
    if levels is not None:
        wanted = _distinct_labels(levels)
        if stray := [*alphabetical(set(factor.levels) - set(wanted))]:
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


def _relevel(x: Value, ref: Value) -> Value:
    factor, first = as_factor(x), _distinct_labels(ref)
    if len(first) != 1 or first[0] not in factor.levels:
        raise BadValue(f"`ref` must be one of {quoted(factor.levels)}")
    return factor.recoded([*first, *(level for level in factor.levels if level != first[0])])


def _as_numeric(x: Value) -> Value:
    if x.kind != "text":
        return x.holding(x.unlabelled().data)
    try:
        return x.holding(x.by_level(map(float, x.levels)))
    except ValueError:
        return x.holding(numeric(x))


def _as_date(x: Value, format: Value | None = None) -> Value:
    if x.is_coded:
        return moments(x, "date", *([] if format is None else _distinct_labels(format)[:1]))
    return x.holding(x.data // SECONDS_A_DAY if x.kind == "time" else x.data, "date")


def _relabelled(change: Callable[[str], str]) -> Function:
    def apply(x: Value) -> Value:
        coded = x if x.is_coded else as_factor(x)
        changed = text([*map(change, coded.levels)])
        return Value(coded.by_level(changed.data), "text", changed.levels, x.names, x.rows)

    return apply


def _paste(*values: Value, sep: Value | None = None) -> Value:
    if not values:
        raise BadValue("it needs something to join")
    widest, arrays = aligned(*values)
    parts = [replace(value, data=array).texts().ravel() for value, array in zip(values, arrays, strict=True)]
    glue = " " if sep is None else "".join(_distinct_labels(sep))
    joined = text([None if None in row else glue.join(row) for row in zip(*parts, strict=True)])
    return Value(joined.data.reshape(widest.data.shape), "text", joined.levels, widest.names, widest.rows)


def _count(x: Value) -> Value:
    groups = as_factor(x)
    counts = np.bincount(groups.data[~groups.missing].astype(int), minlength=len(groups.levels) + 1)[1:]
    return Value(counts.astype(float), names=[groups.levels])


def _unique(x: Value) -> Value:
    data = flat(x).data
    return Value(data[np.sort(np.unique(data, return_index=True)[1])], x.kind, x.levels, behind=x.behind)


def _log(x: Value, base: Value | None = None) -> Value:
    return x.holding(np.log(numeric(x)) / (1 if base is None else np.log(single(base, "`base`"))))


def _round(x: Value, digits: Value | None = None) -> Value:
    return x.holding(np.round(numeric(x), 0 if digits is None else int(np.clip(single(digits, "`digits`"), -99, 99))))


def _quantile(x: Value, probs: Value) -> Value:
    known = numeric(x)[~x.missing]
    if not ((numeric(probs) >= 0) & (probs.data <= 1)).all() or not known.size:
        raise BadValue("it needs values, and `probs` between 0 and 1")
    return numbers(np.quantile(known, probs.data.ravel()))


def scaling(x: Value, center: Value | None = None, scale: Value | None = None) -> Value:
    """What `scale` subtracts from each column, and what it then divides by."""
    data, known = numeric(x), (~x.missing).sum(axis=0)
    given = [option is not None and option.kind != "logical" for option in (center, scale)]
    middle = np.nansum(data, axis=0) / known * _flag(center, True)
    middle = np.full_like(middle, single(center, "`center`")) if center is not None and given[0] else middle
    spread = np.sqrt(np.nansum((data - middle) ** 2, axis=0) / (known - 1)) if _flag(scale, True) else middle * 0 + 1
    spread = np.full_like(middle, single(scale, "`scale`")) if scale is not None and given[1] else spread
    if not np.all(spread > 0):
        raise BadValue("a column that does not vary cannot be scaled")
    return numbers([middle, spread])


def _zeros(kind: Any) -> Function:
    return lambda length_=None: numbers(np.zeros(0 if length_ is None else length(single(length_, "a length"))), kind)


SUMMARIES: dict[str, Function] = {
    "mean": _reduction(np.mean, keeps_kind=True),
    "median": _reduction(np.median, keeps_kind=True),
    "min": _reduction(np.min, keeps_kind=True),
    "max": _reduction(np.max, keeps_kind=True),
    "sd": _reduction(lambda data: np.std(data, ddof=1), 2),
    "var": _reduction(lambda data: np.var(data, ddof=1), 2),
    "sum": _reduction(np.sum, 0),
    "quantile": _quantile,
    "nlevels": lambda x: numbers(len(as_factor(x).levels if x.kind == "text" or not x.is_coded else x.levels)),
}
"""New rows take these from the training data."""

CONSTRUCTORS: dict[str, Function] = {
    "c": combine,
    "matrix": _matrix,
    "array": shaped_as,
    "rep": _rep,
    "factor": _factor,
    "ordered": lambda x, levels=None, labels=None: _factor(x, levels, labels, numbers(1)),
    "as.Date": _as_date,
    **dict.fromkeys(["numeric", "double", "integer", "character"], _zeros("number")),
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
    "is.finite": lambda x: x.holding(np.isfinite(x.data), "logical"),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: x.holding(np.trunc(_as_numeric(x).data)),
    "as.character": _relabelled(str),
    "as.factor": lambda x: as_factor(x),
    "droplevels": lambda x: as_factor(x),
    "relevel": _relevel,
    "tolower": _relabelled(str.lower),
    "toupper": _relabelled(str.upper),
    "trimws": _relabelled(str.strip),
}

ELEMENTWISE: dict[str, int | None] = {
    **dict.fromkeys([*_OF_EACH_ELEMENT, "factor", "ordered", "as.Date"], 1),
    **dict.fromkeys(["pmin", "pmax", "ifelse", "paste"]),
}
"""The functions that work element by element: on their first argument, or with None on all."""

FUNCTIONS: dict[str, Function] = {
    **SUMMARIES,
    **CONSTRUCTORS,
    **SIZES,
    **_OF_EACH_ELEMENT,
    "cumsum": lambda x: flat(x).holding(np.cumsum(numeric(flat(x)))),
    "pmin": _pairwise(np.minimum),
    "pmax": _pairwise(np.maximum),
    "rowSums": _margin(np.sum, 1),
    "rowMeans": _margin(np.mean, 1),
    "colSums": _margin(np.sum, 0),
    "colMeans": _margin(np.mean, 0),
    "ifelse": _ifelse,
    "which": lambda x: numbers(np.flatnonzero(np.nan_to_num(numeric(flat(x)))) + 1),
    "count": _count,
    "unique": _unique,
    "seq": _seq,
    "seq_along": lambda x: flat(x).holding(np.arange(x.data.size) + 1),
    "cbind": cbind,
    "rbind": _rbind,
    "t": _transposed,
    "aperm": _aperm,
    "as.vector": flat,
    "paste": _paste,
}
