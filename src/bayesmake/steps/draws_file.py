"""Gives the variables in `draws.nc` their dimensions and the user's labels."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, declared_name
from bayesmake.data.labels import Labels
from bayesmake.engine.netcdf import Dimension, VariableLayout, write_netcdf
from bayesmake.program.description import Declaration, Program
from bayesmake.steps.names import axis_labels, declarations

_NETCDF_NAME = re.compile(r"\w([^\x00-\x1f\x7f]{0,55}[^\x00-\x20\x7f])?")
"""netCDF accepts these names, which leave room for `_dim_0` among its 256 bytes."""


def write_draws(
    path: Path, draws: Draws, warmup: Draws | None, program: Program, labels: Labels, data: Mapping[str, Any]
) -> None:
    declared, layouts, observed = declarations(program), {}, {}
    for variable, grid in draws.positions.items():
        layouts[variable] = _layout(variable, declared.get(declared_name(variable)), grid.shape, labels)
    outcomes = {outcome.variable for outcome in program.outcomes}
    for declaration in program.data:
        if declaration.name in outcomes and declaration.base in ("int", "real"):
            values = np.asarray(data.get(declaration.name, []), dtype=int if declaration.base == "int" else float)
            name = labels.outcomes.get(declaration.name, declaration.name).replace("/", "÷")
            if name in layouts or name in declaration.sizes or not _NETCDF_NAME.fullmatch(name):
                name = declaration.name
            if values.size:
                observed[name] = values
                layouts[name] = _layout(declaration.name, declaration, values.shape, labels)
    write_netcdf(path, draws, warmup, observed, layouts)


def _layout(variable: str, declaration: Declaration | None, shape: tuple[int, ...], labels: Labels) -> VariableLayout:
    """An axis takes the name of its size, so that variables that share the size share the dimension."""
    sizes = declaration.sizes if declaration and len(declaration.sizes) == len(shape) else [""] * len(shape)
    whole_numbers = declaration is not None and declaration.base == "int"
    if len(shape) == 1 and len(own := labels.elements.get(variable, [])) == shape[0]:
        return VariableLayout([Dimension(f"{variable}_dim_0", own)], whole_numbers)
    axes = []
    for number, (size, names) in enumerate(zip(sizes, axis_labels(declaration, shape, labels), strict=True)):
        is_usable = size.isidentifier() and size not in ("chain", "draw", *sizes[:number])
        axes.append(Dimension(size if is_usable else f"{variable}_dim_{number}", names))
    return VariableLayout(axes, whole_numbers)
