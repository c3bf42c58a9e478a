"""Finds what Stan would refuse, or take for something else, and puts it in the user's terms."""

from collections.abc import Callable

import numpy as np

from bayesmake.data.binding.stan_expression import Known, worked_out
from bayesmake.data.binding.variable import Problems, Variable
from bayesmake.data.value import Floats, spelled

LARGEST_INT = 2**31 - 1

_TOLERANCE = 1e-8  # Stan's own.


def _is_symmetric_and_positive(x: Floats) -> bool:
    return _near(x, x.swapaxes(-1, -2)) and bool((np.linalg.eigvalsh(x) > 0).all())


def _is_triangular(x: Floats) -> bool:
    return not np.triu(x, 1).any() and bool((np.diagonal(x, axis1=-2, axis2=-1) > 0).all())


def _near(x: Floats, target: Floats | float) -> bool:
    return bool((np.abs(x - target) <= _TOLERANCE).all())


_STRUCTURES: dict[str, tuple[str, Callable[[Floats], object]]] = {
    "simplex": ("be non-negative and sum to 1", lambda x: (x >= 0).all() and _near(x.sum(-1), 1)),
    "unit_vector": ("have length 1", lambda x: _near((x**2).sum(-1), 1)),
    "sum_to_zero_vector": ("sum to 0", lambda x: _near(x.sum(-1), 0)),
    "ordered": ("increase", lambda x: (np.diff(x) > 0).all()),
    "positive_ordered": ("be non-negative and increase", lambda x: (x >= 0).all() and (np.diff(x) > 0).all()),
    "cov_matrix": ("be symmetric and positive definite", _is_symmetric_and_positive),
    "corr_matrix": (
        "be symmetric and positive definite, with a diagonal of ones",
        lambda x: _near(np.diagonal(x, axis1=-2, axis2=-1), 1) and _is_symmetric_and_positive(x),
    ),
    "cholesky_factor_cov": ("be lower triangular, with a positive diagonal", _is_triangular),
    "cholesky_factor_corr": (
        "be lower triangular, with a positive diagonal and rows of length 1",
        lambda x: _is_triangular(x) and _near((x**2).sum(-1), 1),
    ),
}


def validate(variable: Variable, known: Known, problems: Problems) -> None:
    value, declaration = variable.held, variable.declaration
    data = value.data
    if (missing := value.missing & ~variable.padding).any():
        where = problems.cells(variable, missing, show=False)
        problems.add(variable, f"is missing{f' in {where}' if where else ''}", "Stan takes no missing values.")
    if declaration.base == "int":
        if (huge := np.abs(data) > LARGEST_INT).any():
            advice = variable.renumbering if declaration.lower == "1" else "Declare it real."
            cells = problems.cells(variable, huge)
            problems.add(variable, f"overflows Stan's integers, which end at {LARGEST_INT:,}: {cells}", advice)
            return
        if not value.is_whole and (fraction := ~value.missing & (data != np.floor(data))).any():
            advice = "Declare it `real` or `vector`."
            if np.allclose(data[fraction], np.round(data[fraction]), rtol=1e-9, atol=1e-9):
                advice = "These are rounding errors: put `round()` round it."
            problems.add(variable, f"must be whole numbers, but has {problems.cells(variable, fraction)}", advice)
    lower, upper = limits(variable, known)
    for side, bound, outside in (("below its lower", lower, data < lower), ("above its upper", upper, data > upper)):
        if outside.any():
            expression = declaration.lower if bound is lower else declaration.upper
            shown = spelled(bound.flat[0]) if np.ptp(bound) == 0 else None
            named = expression if shown in (None, expression) else f"{expression} = {shown}"
            cells = problems.cells(variable, outside)
            problems.add(variable, f"is {side} bound of {named}: {cells}", _bounds_advice(variable))
    if declaration.kind in _STRUCTURES and not variable.failed and data.size and np.isfinite(data).all():
        demand, holds = _STRUCTURES[declaration.kind]
        if not holds(data):
            problems.add(variable, f"must {demand}")


def limits(variable: Variable, known: Known) -> tuple[Floats, Floats]:
    """Gives each element's bounds, infinite where there is none or it cannot be worked out."""
    shape, found = variable.held.data.shape, []
    for expression, default in ((variable.declaration.lower, -np.inf), (variable.declaration.upper, np.inf)):
        bound = worked_out(expression, known)
        found.append(np.broadcast_to(bound if bound is not None and bound.shape in ((), shape) else default, shape))
    return found[0], found[1]


def stand_ins(variable: Variable, known: Known) -> tuple[Floats, Floats]:
    """Gives two paddings within bounds, different if the bounds allow. Observed values are the safest to compute on."""
    lower, upper = limits(variable, known)
    seen = variable.held.data[np.isfinite(variable.held.data)]
    low, high = (seen.min(), seen.max()) if seen.size else (1.0, 1.0)
    first = np.clip(low, lower, upper)
    step = 1 if variable.declaration.base == "int" else np.minimum((upper - lower) / 4, 1)
    nearby = np.where(first + step <= upper, first + step, np.maximum(first - step, lower))
    second = np.clip(high, lower, upper)
    return first, np.where(second != first, second, nearby)


def _bounds_advice(variable: Variable) -> str:
    declaration, distinct = variable.declaration, np.unique(variable.held.data[~variable.held.missing])
    if declaration.base == "int" and declaration.lower == "1" and declaration.sizes and distinct[0] == 0:
        return f"It seems to count from 0. {variable.renumbering}"
    if (declaration.lower, declaration.upper) == ("0", "1") and len(distinct) == 2 and variable.source:
        return f"To make it 0/1, write `{variable.name}: {variable.written} == {spelled(distinct[1])}` under `data:`."
    return ""
