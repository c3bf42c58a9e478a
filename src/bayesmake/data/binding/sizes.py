"""Infers sizes from the shapes of values, and gives values the shapes that are declared."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesmake.base.wording import count, shaped
from bayesmake.data.binding.stan_expression import Known, mentioned, size_of, solved
from bayesmake.data.binding.variable import Problems, Variable
from bayesmake.data.operators import MOST_ELEMENTS
from bayesmake.data.value import LARGEST_EXACT, numbers

_AXES = {(0, 1): "length", (0, 2): "number of rows", (1, 2): "number of columns"}


def known_values(variables: list[Variable]) -> dict[str, np.ndarray]:
    """Gives the values that other declarations can rely on so far."""
    known = {}
    for variable in variables:
        value = variable.value
        if value is None or variable.failed or value.is_coded or value.missing.any():
            continue
        if value.data.ndim != len(variable.sizes) and (variable.sizes or value.data.size != 1):
            continue
        data = value.data if variable.sizes else value.data.reshape(())
        if variable.declaration.base != "int":
            known[variable.name] = data
        elif value.is_whole:
            known[variable.name] = data.astype(np.int64)
    return known


def infer_from_shapes(variables: list[Variable]) -> None:
    known = known_values(variables)
    # A value of the declared rank says plainly which axis is which; one that must be stretched speaks last.
    for exact in (True, True, False, False):
        for variable in variables:
            if (shape := _telling_shape(variable, known, exact)) is not None:
                _solve(variable, shape, variables, known)


def infer_from_bounds(variables: list[Variable], sizing: set[str]) -> None:
    """Infers `J` from `int<lower=1, upper=J>`. A binomial's `int<lower=0, upper=n>` says nothing of `n`."""
    for size in _open_counts(variables).values():
        indices = size.indices_among(variables)
        telling = any(v.declaration.lower == "1" or v.coding for v in indices) or size.name in sizing
        if indices and telling and all(v.value is not None and not v.failed for v in indices):
            highest = [max(v.coding.codes) if v.coding else np.nanmax(v.held.data, initial=0) for v in indices]
            size.value = numbers(min(np.ceil(max(highest)), LARGEST_EXACT))
            size.is_from_bounds = True
            size.origin = f"the {'number of levels' if indices[0].coding else 'largest value'} of `{indices[0].name}`"


def fit_shape(variable: Variable, variables: list[Variable], known: Known, problems: Problems) -> None:
    """Gives the value its declared shape, where that changes nothing but axes of length one."""
    value = variable.held
    declared = [size_of(size, known) for size in variable.sizes]
    sized = tuple(size or 0 for size in declared)
    if any(size < 0 for size in sized):
        problems.add(variable, f"would have a negative size, {shaped(sized)}")
    elif value.data.size == 0 and (not sized or (0 not in declared and None not in declared)):
        problems.add(variable, "is empty")
    elif value.data.size == 0 and value.data.shape in ((0,), sized[: value.data.ndim]):
        variable.value, variable.layout = replace(value, data=np.empty(sized), names=()), None
    elif is_spread(variable) and None not in declared and math.prod(sized) <= MOST_ELEMENTS:
        variable.value, variable.layout = replace(value, data=np.full(sized, value.data.item()), names=()), None
    elif not declared and problems.dataset.is_per_row(value) and np.ptp(value.data) == 0:
        variable.value, variable.layout = replace(value, data=np.array(value.data.flat[0]), rows=None), None
    elif (shape := _arrangement(value.data.shape, declared)) is not None:
        if shape != value.data.shape:
            variable.reshape(shape)
    else:
        problems.add(variable, _mismatch(variable, declared, variables), _reshaping_advice(variable, declared))


def is_spread(variable: Variable) -> bool:
    """One number written under `data:` or `columns:` fills a container."""
    is_written = variable.source is not None and variable.source.is_written and not variable.source.is_list
    is_one = variable.value is not None and variable.value.data.shape == (1,) and variable.layout is None
    return is_written and is_one and not isinstance(variable.source and variable.source.constant, list)


def _open_counts(variables: list[Variable]) -> dict[str, Variable]:
    return {v.name: v for v in variables if v.is_count and v.value is None and v.source is None and not v.failed}


def _telling_shape(variable: Variable, known: Known, exact: bool) -> tuple[int, ...] | None:
    if variable.value is None or variable.failed or not variable.sizes:
        return None
    shape = variable.value.data.shape
    if exact:
        return shape if len(shape) == len(variable.sizes) and not is_spread(variable) else None
    declared = [size_of(size, known) for size in variable.sizes]
    if shape == (0,):
        return tuple(size or 0 for size in declared) if 0 not in declared else None
    return (*shape, *(size or 0 for size in declared[len(shape) :])) if 0 in shape else _arrangement(shape, declared)


def _solve(variable: Variable, shape: tuple[int, ...], variables: list[Variable], known: dict[str, np.ndarray]) -> None:
    counts = _open_counts(variables)
    for axis, (expression, size) in enumerate(zip(variable.sizes, shape, strict=False)):
        unknown = set(mentioned(expression)) - known.keys()
        if len(unknown) == 1 and (name := unknown.pop()) in counts:
            answer = size if expression == name else solved(expression, name, size, known)
            if answer is not None:
                along = _AXES.get((axis, len(shape)), f"size {axis + 1}")
                counts[name].value, known[name] = numbers(answer), np.array(answer)
                counts[name].origin = f"the {along} of `{variable.name}`"


def _arrangement(shape: tuple[int, ...], declared: Sequence[int | None]) -> tuple[int, ...] | None:
    """Gives the declared shape, if it is this one with axes of length one added or taken away."""
    long, rank = [size for size in shape if size != 1], len(declared)
    options = itertools.islice(itertools.combinations(range(rank), len(long)), 1000)
    stretched = (tuple(long[axes.index(axis)] if axis in axes else 1 for axis in range(rank)) for axes in options)
    for candidate in [shape] if len(shape) == rank else stretched:
        if all(size in (None, actual) for size, actual in zip(declared, candidate, strict=True)):
            return candidate
    return None


def _mismatch(variable: Variable, declared: list[int | None], variables: list[Variable]) -> str:
    shape = variable.held.data.shape
    has = f"has {count(shape[0], 'value')}" if len(shape) == 1 else f"is {shaped(shape)}"
    wanted = [expression if size is None else size for size, expression in zip(declared, variable.sizes, strict=True)]
    names = mentioned(*variable.sizes)
    reasons = [
        f"`{count.name}` is {count.value.data.item():.0f}, {count.origin or 'as given'}"
        for count in variables
        if count.name in names and count.is_count and count.value is not None and count.value.data.size == 1
    ]
    because = f" ({'; '.join(reasons)})" if reasons else ""
    return f"{has}, where the program needs {shaped(wanted) or 'one number'}{because}"


def _reshaping_advice(variable: Variable, declared: list[int | None]) -> str:
    shape = variable.held.data.shape
    if len(shape) > 1 and list(shape[::-1]) == declared:
        turned = f"{'t' if len(shape) == 2 else 'aperm'}({variable.written})"
        return f"It looks transposed: write `{variable.name}: {turned}` under `data:`."
    if len(shape) == 1 < len(declared) and variable.layout is not None:
        return "List a matrix's columns under `data:`, or make group × trial arrays with the dataset's `nest_by`."
    if len(shape) > len(declared) > 0:
        subscripts = ",".join([""] * len(declared) + ["1"] * (len(shape) - len(declared)))
        return f"Take a slice under `data:`, as in `{variable.name}: {variable.written}[{subscripts}]`."
    return ""
