"""Chooses and checks the points at which chains start."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, declared_name
from bayesmake.base.errors import UserError
from bayesmake.base.wording import suggestion
from bayesmake.config.sampler import SamplerSettings
from bayesmake.program.description import Program

_FREE_VALUES: dict[str | None, Callable[..., int]] = {
    "simplex": lambda n: n - 1,
    "sum_to_zero_vector": lambda n: n - 1,
    "sum_to_zero_matrix": lambda rows, columns: (rows - 1) * (columns - 1),
    "column_stochastic_matrix": lambda rows, columns: (rows - 1) * columns,
    "row_stochastic_matrix": lambda rows, columns: rows * (columns - 1),
    "corr_matrix": lambda n, _: n * (n - 1) // 2,
    "cholesky_factor_corr": lambda n, _: n * (n - 1) // 2,
    "cov_matrix": lambda n, _: n * (n + 1) // 2,
    "cholesky_factor_cov": lambda rows, columns: columns * (columns + 1) // 2 + (rows - columns) * columns,
}


def check_inits(settings: SamplerSettings, program: Program) -> None:
    """Stan itself ignores a name that it does not know."""
    names = [declaration.name for declaration in program.parameters]
    if unknown := [name for name in settings.inits if name not in names] if isinstance(settings.inits, dict) else []:
        wrong = "sampler.inits: `{}` is not in the program's parameters block. {}"
        raise UserError(*(wrong.format(name, suggestion(name, names)) for name in unknown))


def mirrored(start: Draws, program: Program) -> dict[str, Any]:
    """Returns the opposite of a start on the unconstrained scale, for parameters that are unbounded or positive.

    Four independent starts all fall on the same side of a symmetric posterior one time in eight. Pairs never do.
    """
    opposite = {}
    for each in program.parameters:
        # An offset or a multiplier moves the origin of the unconstrained scale, perhaps with other parameters.
        is_plain = not each.upper and not re.search(r"\b(offset|multiplier)=", each.text)
        if each.is_elementwise and each.name in start.positions and is_plain:
            values = start[each.name][0, 0]
            if each.lower is None:
                opposite[each.name] = -values
            elif each.lower == "0" and np.all(values > 0):
                opposite[each.name] = 1 / values
    return opposite


def unconstrained_size(start: Draws, program: Program) -> int:
    """Counts the dimensions that the sampler moves in. Tuples, which are never tuned in stages, may be overcounted."""
    kinds = {declaration.name: declaration.kind for declaration in program.parameters}
    size = 0
    for variable, grid in start.positions.items():
        if (kind := kinds.get(declared_name(variable))) in _FREE_VALUES:
            rank = 1 if kind in ("simplex", "sum_to_zero_vector") else 2
            size += math.prod(grid.shape[:-rank]) * _FREE_VALUES[kind](*grid.shape[-rank:])
        elif kind:
            size += grid.size
    return size
