"""Turns a long table's columns into arrays by group."""

from dataclasses import replace

import numpy as np

from bayesmake.base.wording import in_expression, quoted
from bayesmake.data.account import Nesting
from bayesmake.data.binding.variable import Problems, Variable
from bayesmake.data.bound import PADDING
from bayesmake.data.operators import MOST_ELEMENTS
from bayesmake.data.value import Integers, Value, as_factor


def layout_by_group(groups: Value) -> Integers:
    """Gives the row that each cell of group × trial holds. The table is sorted by group."""
    counts = np.bincount(groups.data.astype(int))[1:]
    layout = np.full((len(counts), counts.max()), PADDING)
    layout[np.arange(counts.max()) < counts[:, None]] = groups.rows
    return layout


def nest(variables: list[Variable], groups: Value, column: str, problems: Problems) -> Nesting:
    """A column declared with an extra axis gets a row for each group; one as long as the groups, a value for each."""
    counts = np.bincount(groups.data.astype(int))[1:]
    ready = [variable for variable in variables if variable.value is not None and variable.sizes]
    long = [variable for variable in ready if problems.dataset.is_per_row(variable.held)]
    nested = [variable for variable in long if len(variable.sizes) > variable.held.data.ndim]
    by_group = [variable.sizes[0] for variable in ready if variable.held.names_along(0) == groups.levels]
    for variable in nested:
        if len(counts) * counts.max() * variable.held.data[0].size > MOST_ELEMENTS:
            problems.add(variable, f"would have over {MOST_ELEMENTS:,} elements with its padding, which is the limit")
            continue
        is_trial_first = variable.sizes[1] in by_group and variable.sizes[0] not in by_group
        by_group.append(variable.sizes[int(is_trial_first)])
        _spread(variable, groups, is_trial_first)
    rest = [variable for variable in long if variable not in nested]
    by_row = {variable.sizes[0] for variable in rest if _varying(variable.held, groups.data).any()} - set(by_group)
    for variable in (variable for variable in rest if variable.sizes[0] not in by_row):
        _collapse(variable, groups, column, problems)
    padded = [variable for variable in nested if not variable.failed and variable.padding.any()]
    lengths = [variable for variable in variables if len(variable.sizes) == 1 and variable.declaration.base == "int"]
    if padded and not any(each.sizes[0] in by_group for each in lengths):
        problems.add(
            padded[0],
            f"needs padding, as the groups of `{column}` have {counts.min():,} to {counts.max():,} rows, "
            "and the program would read the padding as data",
            f"Add `array[{by_group[0]}] int trials;` to its data block, loop over `1:trials[i]`, and write "
            f"`trials: count({in_expression(column)})` under `data:`.",
        )
    names = [variable.name for variable in padded]
    return Nesting(column=column, groups=len(counts), fewest=counts.min(), most=counts.max(), padded=names)


def collapse_by_index(variables: list[Variable], problems: Problems) -> None:
    """Takes `vector[J] u` from a long table, where `u` is repeated on each row of a group that `upper=J` numbers."""
    long = [each for each in variables if each.value and each.sizes and problems.dataset.is_per_row(each.value)]
    indices = [each for each in long if each.declaration.base == "int" and len(each.sizes) == 1]
    for index in (index for index in indices if index.held.data.ndim == 1 and not index.is_per_group):
        size = index.declaration.upper
        given = problems.dataset.values.get(size or "")
        if isinstance(given, Value) and given.data.tolist() == [problems.dataset.history.rows_read]:
            continue  # There is a row for each group already.
        wanted = [each for each in long if each.sizes[0] == size != index.sizes[0] and not each.is_per_group]
        # With several indices up to J, such as home and away, nothing says which of them `u` goes with.
        if not wanted or sum(other.declaration.upper == size for other in indices) > 1:
            continue
        groups = as_factor(index.held)
        for variable in wanted:
            if index.held.is_coded or groups.levels == [str(number + 1) for number in range(len(groups.levels))]:
                _collapse(variable, groups, index.written, problems)
                variable.index = index.name
            else:
                what = f"needs a value for each group from 1 to `{size}`, but `{index.written}` has"
                problems.add(variable, f"{what} {quoted(groups.levels)}", index.renumbering)


def _spread(variable: Variable, groups: Value, is_trial_first: bool) -> None:
    value, layout = variable.held, layout_by_group(groups)
    data = np.full((*layout.shape, *value.data.shape[1:]), np.nan)
    data[layout != PADDING] = value.data
    layout, names = layout.reshape(*layout.shape, *[1] * (data.ndim - 2)), [groups.levels, None]
    if is_trial_first:
        data, layout, names = data.swapaxes(0, 1), layout.swapaxes(0, 1), names[::-1]
    variable.value, variable.layout = replace(value, data=data, names=[*names, *value.names[1:]], rows=None), layout


def _varying(value: Value, codes: np.ndarray) -> np.ndarray:
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return (value.data != value.data[firsts[places]]) & ~value.missing


def _collapse(variable: Variable, groups: Value, column: str, problems: Problems) -> None:
    if (varying := _varying(variable.held, groups.data)).any():
        cells = problems.cells(variable, varying)
        problems.add(variable, f"must have one value for each group of `{column}`, but changes within a group: {cells}")
        return
    value = variable.held.take(np.unique(groups.data, return_index=True)[1])
    variable.layout = value.layout
    variable.value = replace(value, names=[groups.levels, *value.names[1:]], rows=None)
    variable.is_per_group = True
