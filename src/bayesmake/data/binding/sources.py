"""Finds where each variable's value comes from, and evaluates it."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesmake.data.binding.variable import ValueSource, Variable
from bayesmake.data.contents import stacked
from bayesmake.data.dataset import Dataset
from bayesmake.data.expression import Memory, Namespace, evaluate
from bayesmake.data.formats.stan_json import item_of
from bayesmake.data.functions import cbind
from bayesmake.data.operators import TextForNumber, length
from bayesmake.data.rows import check_spelling
from bayesmake.data.syntax import Call, Name
from bayesmake.data.value import BadValue, Unusable, Value


def written_source(entry: Any, dataset: Dataset) -> ValueSource:
    """Reads an entry under `data:`."""
    if isinstance(entry, str):
        return ValueSource(entry, {entry: dataset.parse(entry)})
    is_flat = isinstance(entry, list) and all(isinstance(part, str | int | float) for part in entry)
    if is_flat and any(isinstance(part, str) for part in entry):
        columns = {str(part): dataset.parse(str(part)) for part in entry}
        if len(columns) < len(entry):
            raise BadValue("it lists a column twice")
        return ValueSource(f"[{', '.join(columns)}]", columns, is_list=True)
    if entry is None:
        raise BadValue("it is empty; give a column, an expression or a constant")
    return ValueSource(str(entry), constant=entry)


def value_of(variable: Variable, scope: Namespace, dataset: Dataset, memory: Memory) -> Value:
    source = variable.source
    assert source is not None
    if not source.columns:
        return _usable(item_of(source.constant))
    parts = {text: evaluate(node, scope, memory, f"{variable.name}.{text}") for text, node in source.columns.items()}
    if not source.is_list:
        return next(iter(parts.values()))
    if len(variable.sizes) > 2 and all(part.data.ndim > 1 for part in parts.values()):
        return _usable(stacked(list(parts.values())))
    names: list[str] = []
    columns: list[Value] = []
    for written, part in parts.items():
        node = source.columns[written]
        text = written.strip("`") if isinstance(node, Name) else written
        if variable.declaration.base == "real" and part.is_coded and not part.behind:
            if part.kind == "text" and dataset.doubt_about_text(part):
                raise TextForNumber(part)
            check_spelling(part, written)
            used = Call("droplevels", (node,), (None,), 1)
            factor = evaluate(used, scope, memory, f"{variable.name}.{text}.levels")
            names += [f"{text}[{level}]" for level in factor.levels[1:]]
            columns.append(_indicators(factor, text))
            variable.notes.append(
                f"In `{variable.name}`, `{text}` has a 0/1 column for each level other than `{factor.levels[0]}`."
            )
        else:
            wide = part.data.shape[1] if part.data.ndim > 1 else 0
            inner = part.names_along(1) or [str(place + 1) for place in range(wide)]
            names += [f"{text}[{name}]" for name in inner] if wide > 1 else ["Intercept" if text == "1" else text]
            columns.append(part)
    if len({part.is_coded and not part.behind for part in columns}) > 1:
        raise BadValue("it mixes columns of text with columns of numbers")
    return replace(cbind(*columns), names=[None, names])


def _indicators(factor: Value, text: str) -> Value:
    if len(factor.levels) < 2 or factor.data.ndim > 1:
        raise BadValue(f"`{text}` must be a column with two levels or more")
    length(len(factor.data) * len(factor.levels))
    data = factor.data[:, None] == np.arange(2, len(factor.levels) + 1)
    return Value(np.where(factor.missing[:, None], np.nan, data), rows=factor.rows)


def _usable(item: object) -> Value:
    if not isinstance(item, Value):
        raise BadValue(f"it {item.reason}" if isinstance(item, Unusable) else "it must be numbers, and not a mapping")
    return item
