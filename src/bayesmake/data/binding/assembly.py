"""Assembles the settled variables into a `Bound`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bayesmake.base.wording import count, quoted
from bayesmake.data.account import Account, BoundVariable
from bayesmake.data.binding.variable import Variable
from bayesmake.data.bound import Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.labels import Labels
from bayesmake.data.value import Floats
from bayesmake.program.description import Declaration, Program

UNWRITTEN = object()

_DATES = {
    "date": "days since 1 January 1970",
    "time": "seconds since 1 January 1970",
    "instant": "seconds since 1 January 1970 UTC",
}


def flattened(declarations: Sequence[Declaration]) -> Iterator[Declaration]:
    """Each slot of a tuple is bound as a variable of its own, `pair$1`."""
    for declaration in declarations:
        if declaration.base != "tuple":
            yield declaration
        for place, slot in enumerate(declaration.members, 1):
            name, sizes = f"{declaration.name}${place}", declaration.sizes + slot.sizes
            yield from flattened([slot.model_copy(update={"name": name, "sizes": sizes, "text": declaration.text})])


def entry_for(name: str, written: Mapping[str, Any]) -> Any:
    """A tuple's entry under `data:` maps its slots' numbers to their entries."""
    entry: Any = written
    for key in name.split("$"):
        slots = {str(slot): part for slot, part in entry.items()} if isinstance(entry, Mapping) else {}
        entry = slots.get(key, UNWRITTEN)
    return entry


def typed(data: Floats, variable: Variable) -> np.ndarray:
    # Adding zero turns -0.0, which formats differ on, into 0.0.
    return data.astype(np.int64) if variable.declaration.base == "int" else np.asarray(data + 0.0)


def named_axes(variables: Iterable[Variable]) -> Iterator[tuple[str, Variable, list[str]]]:
    """Gives each size along which a value has distinct names."""
    for variable in variables:
        if variable.value is not None and variable.value.data.ndim == len(variable.sizes):
            for axis, size in enumerate(variable.sizes):
                names = variable.value.names_along(axis)
                if names and not size.isdecimal() and all(names) and len(set(names)) == len(names):
                    yield size, variable, list(names)


def axis_names(variables: Iterable[Variable]) -> dict[str, list[str]]:
    """Gives the names of the positions along each size. Values that disagree give none."""
    found: dict[str, list[list[str]]] = {}
    for size, _, names in named_axes(variables):
        found.setdefault(size, []).append(names)
    return {size: names[0] for size, names in found.items() if all(other == names[0] for other in names)}


def assembled(program: Program, variables: list[Variable], dataset: Dataset, account: Account) -> Bound:
    values = {v.name: typed(v.value.data, v) for v in variables if v.value is not None}
    sources = {v.name: [name for name in v.source.names if name in dataset] for v in variables if v.source}
    sources = {name: columns for name, columns in sources.items() if columns}
    for variable in variables:
        account.entries.append(_entry(variable, values[variable.name], dataset))
        account.codings += [variable.coding] if variable.coding else []
        account.notes += _notes(variable)
    account.warnings += _empty_groups(program, variables, values)
    account.warnings += [
        f"In `{coding.source}`, `NA` was read as a category. If it marks missing values, set `na: NA` for the dataset."
        for coding in account.codings
        if "NA" in coding.levels and dataset.history.legend.doubts_na
    ]
    observed = {outcome.variable for outcome in program.outcomes}
    named = {v.name: v.source.sole_name for v in variables if v.name in observed and v.source}
    outcomes = {variable: name for variable, name in named.items() if name and name in dataset}
    return Bound(
        {declaration.name: _whole(declaration, declaration.name, values) for declaration in program.data},
        Labels(sizes=_labels(variables, values), outcomes=outcomes),
        dataset,
        account,
        {variable.name: variable.sizes for variable in variables},
        {variable.name: variable.layout for variable in variables if variable.layout is not None},
        sources,
        {name: dataset.roots(columns) for name, columns in sources.items()},
    )


def _labels(variables: list[Variable], values: dict[str, np.ndarray]) -> dict[str, list[str]]:
    """Names that only count 1, 2, 3 are no better than none."""
    labels, scalars = axis_names(variables), {name: value for name, value in values.items() if value.shape == ()}
    for variable in variables:
        size, coding = variable.declaration.upper, variable.coding
        if coding and size in scalars and coding.codes == list(range(1, int(scalars[size]) + 1)):
            labels[size] = coding.levels
    return {size: names for size, names in sorted(labels.items()) if names != [str(n + 1) for n in range(len(names))]}


def _whole(declaration: Declaration, name: str, values: dict[str, np.ndarray], at: tuple[int, ...] = ()) -> np.ndarray:
    if declaration.base != "tuple":
        return np.asarray(values[name][at])
    inner = next(value for slot, value in values.items() if slot.startswith(f"{name}$"))
    whole = np.empty(inner.shape[len(at) : len(at) + len(declaration.sizes)], object)
    for index in np.ndindex(whole.shape):
        slots = enumerate(declaration.members, 1)
        whole[index] = {str(n): _whole(slot, f"{name}${n}", values, at + index).tolist() for n, slot in slots}
    return whole


def _entry(variable: Variable, value: np.ndarray, dataset: Dataset) -> BoundVariable:
    source = variable.origin if variable.source is None else f"`{variable.source.text.replace('`', '')}`"
    if variable.source and (title := dataset.history.legend.titles.get(variable.source.sole_name or "")):
        source += f" ({title})"
    return BoundVariable(
        variable=variable.name,
        declaration=variable.declaration.text.rstrip(";"),
        source=source + (", one value for each group" if variable.is_per_group else ""),
        shape=list(value.shape),
        value=None if value.shape else float(value),
    )


def _notes(variable: Variable) -> list[str]:
    unit = variable.value and _DATES.get(variable.value.kind)
    return [*dict.fromkeys(variable.notes), *([f"`{variable.name}` is in {unit}."] if unit else [])]


def _empty_groups(program: Program, variables: list[Variable], values: dict[str, np.ndarray]) -> Iterator[str]:
    """A group with no rows has only its prior, which is seldom what is meant when we inferred the number of groups."""
    outcomes = {outcome.variable for outcome in program.outcomes}
    sized = {size for parameter in program.parameters for size in parameter.sizes}
    for counter in (variable for variable in variables if variable.is_from_bounds and variable.name in sized):
        indices = counter.indices_among(variables)
        used = {code for index in indices for code in np.unique(values[index.name]).tolist()}
        index, size = indices[0], int(values[counter.name])
        if index.name in outcomes or not index.sizes or len(used) >= size:
            continue
        if index.coding:
            empty = [level for code, level in enumerate(index.coding.levels, 1) if code not in used]
            yield (
                f"No row of `{index.written}` is {quoted(empty)}, so only the prior speaks of that. "
                f"To leave it out, write `{index.name}: droplevels({index.written})` under `data:`."
            )
        else:
            yield (
                f"`{index.written}` runs up to {size:,} but has {count(len(used), 'distinct value')}, "
                f"so the other groups have only their prior. {index.renumbering}"
            )
