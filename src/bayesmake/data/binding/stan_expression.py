"""Works out the sizes and bounds of declarations, which are Stan expressions. What it cannot is left to Stan."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesmake.program.expressions import read_expression
from bayesmake.program.tree import INT, Expr, find

Known = Mapping[str, np.ndarray]


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.trunc(a / b).astype(np.int64) if a.dtype.kind == b.dtype.kind == "i" else a / b


def _extreme(function: Any) -> Callable[..., Any]:
    return lambda *values: function(values[0] if len(values) == 1 else values)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: sum(terms),
    "-": lambda a, b=None: -a if b is None else a - b,
    # Between containers, Stan's product is the matrix product.
    "*": lambda a, b: a * b if a.ndim == 0 or b.ndim == 0 else None,
    "/": lambda a, b: _divide(a, b) if b.ndim == 0 else None,
    "%/%": _divide,
    "%": np.fmod,
    "^": lambda a, b: a.astype(float) ** b,
    "index": lambda x, *at: x[tuple(int(place) - 1 for place in at)] if min(at) > 0 else None,
    "min": _extreme(np.min),
    "max": _extreme(np.max),
    "sum": np.sum,
    "prod": np.prod,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "num_elements": np.size,
    # `size` counts an array's first axis but all of a matrix, and `rows` of a row vector is 1.
    "size": lambda x: len(x) if x.ndim == 1 else None,
    "rows": lambda x: len(x) if x.ndim == 2 else None,
    "cols": lambda x: x.shape[1] if x.ndim == 2 else None,
    "pi": lambda: np.pi,
    "positive_infinity": lambda: np.inf,
    "negative_infinity": lambda: -np.inf,
}


def mentioned(*expressions: str | None) -> list[str]:
    trees = [read_expression(expression) for expression in expressions if expression]
    return [part.text for tree in trees for part in find(Expr, tree) if part.op == "name"]


def worked_out(expression: str | None, known: Known) -> np.ndarray | None:
    """Integers and reals differ in Stan, so they must in `known`."""
    try:
        with np.errstate(all="raise"):
            return _value(read_expression(expression), known) if expression else None
    except (LookupError, TypeError, ValueError, ArithmeticError):
        return None


def size_of(expression: str | None, known: Known) -> int | None:
    value = worked_out(expression, known)
    return int(value) if value is not None and value.ndim == 0 and value.dtype.kind == "i" else None


def solved(expression: str, unknown: str, size: int, known: Known) -> int | None:
    """Gives the one value of the unknown that gives this size, if the size rises with it in even steps."""
    at = [size_of(expression, {**known, unknown: np.array(trial)}) for trial in (100, 101, 102, 10_000)]
    if at[0] is None or at[1] is None or (step := at[1] - at[0]) <= 0:
        return None
    answer = 100 + (size - at[0]) // step
    is_even = at[2:] == [at[0] + 2 * step, at[0] + 9_900 * step]
    return answer if is_even and size_of(expression, {**known, unknown: np.array(answer)}) == size else None


def _value(expr: Expr, known: Known) -> np.ndarray:
    if expr.op == "literal":
        return np.array(int(expr.text) if expr.type == INT else float(expr.text))
    if expr.op == "name":
        return known[expr.text]
    result = _FUNCTIONS[expr.text or expr.op](*(_value(argument, known) for argument in expr.args))
    if result is None:
        raise LookupError
    return np.asarray(result)
