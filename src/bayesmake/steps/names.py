"""Gives Stan's columns the names by which the user knows them: `alpha[north]` for `alpha.1`."""

from itertools import product

import numpy as np

from bayesmake.base.draws import Draws, Floats, declared_name
from bayesmake.data.binding.stan_expression import size_of
from bayesmake.data.bound import Bound
from bayesmake.data.labels import Labels
from bayesmake.program.description import Declaration, Program


def declarations(program: Program) -> dict[str, Declaration]:
    """Returns the declarations of all that is summarised, by name."""
    return {each.name: each for each in (*program.parameters, *program.transformed, *program.generated)}


def axis_labels(declaration: Declaration | None, shape: tuple[int, ...], labels: Labels) -> list[list[str] | None]:
    """Returns the names of the positions along each axis of a variable, where it has any."""
    sizes = declaration.sizes if declaration else []
    found = [labels.sizes.get(sizes[axis]) if axis < len(sizes) else None for axis in range(len(shape))]
    return [names if names and len(names) == length else None for names, length in zip(found, shape, strict=True)]


def display_names(draws: Draws, program: Program, labels: Labels) -> dict[str, str]:
    """Returns the display name of every column, variable by variable and in row-major order."""
    declared = declarations(program)
    names: dict[str, str] = {}
    # A formula's coefficients lead, wherever its program declares them.
    for variable in sorted(draws.positions, key=lambda name: not (labels.is_of_formula and name == "beta")):
        grid = draws.positions[variable]
        own = labels.elements.get(variable, [])
        if len(own) != grid.size:
            axes = axis_labels(declared.get(declared_name(variable)), grid.shape, labels)
            stem = variable.replace(":", ".")
            own = [_element(stem, index, axes) for index in np.ndindex(grid.shape)]
        names.update(zip((draws.columns[position] for position in grid.flat), own, strict=True))
    return names


def reported(draws: Draws, program: Program, labels: Labels) -> dict[str, str]:
    """Returns the display names of the columns that belong in tables and figures."""
    visible = declarations(program).keys() - {*labels.hidden, *program.other_replicates}
    names = display_names(draws, program, labels)
    return {column: name for column, name in names.items() if declared_name(column) in visible}


def scalars(draws: Draws, program: Program, labels: Labels) -> tuple[list[str], Floats]:
    """Returns the reported scalars' names, and their draws as chain × draw × scalar."""
    names = reported(draws, program, labels)
    return list(names.values()), draws.values.take(draws.numbers_of(names), axis=2)


def _element(stem: str, index: tuple[int, ...], axes: list[list[str] | None]) -> str:
    places = [names[place] if names else str(place + 1) for place, names in zip(index, axes, strict=True)]
    return f"{stem}[{','.join(places)}]" if places else stem


def foreseen(program: Program, bound: Bound) -> tuple[list[str], set[str]]:
    """Returns the names that the estimates will have, and the variables whose sizes are known only to Stan."""
    columns, unsized = [], set()
    for name, each in declarations(program).items():
        shape = [size_of(size, bound.values) for size in each.sizes]
        if None in shape or each.base not in ("int", "real"):
            unsized.add(name)
        else:
            indices = product(*(range(1, (size or 0) + 1) for size in shape))
            columns += [".".join([name, *map(str, index)]) for index in indices]
    return list(reported(Draws(columns, np.empty((0, 0, len(columns)))), program, bound.labels).values()), unsized
