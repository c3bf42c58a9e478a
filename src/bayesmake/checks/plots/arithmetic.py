"""Finds what a plot of the program's vectors runs along, and defines what is stored of it."""

from collections.abc import Mapping

import numpy as np

from bayesmake.base.errors import UserError
from bayesmake.base.result import Result
from bayesmake.base.wording import count, listed, suggestion
from bayesmake.checks.shared.predictive.types import Numbers
from bayesmake.config.questions import PlotSettings
from bayesmake.data.binding.stan_expression import size_of
from bayesmake.data.bound import Bound
from bayesmake.program.description import Program
from bayesmake.steps.names import declarations


class VectorBand(Result):
    mean: Numbers
    lower: Numbers
    upper: Numbers


class Plot(Result):
    along: str
    at: Numbers
    bands: dict[str, VectorBand]


class Plots(Result):
    plots: list[Plot]


def places_of(plot: PlotSettings, program: Program, bound: Bound) -> np.ndarray | None:
    """Returns the values of `x`, if it is given, once all the plot's names are known to be vectors."""
    vectors = [name for name, each in declarations(program).items() if len(each.sizes) == 1 and each.base != "tuple"]
    for name in (name for name in plot.y if name not in vectors):
        raise UserError(
            f"`plots`: `{name}` is no vector that the program estimates. {suggestion(name, vectors)}".strip()
        )
    data = [name for name, values in bound.values.items() if values.ndim == 1 and values.dtype != object]
    if plot.x is not None and plot.x not in data:
        raise UserError(f"`plots`: `{plot.x}` is no vector of the data block. {suggestion(plot.x, data)}".strip())
    lengths = {name: size_of(declarations(program)[name].sizes[0], bound.values) for name in plot.y}
    require_one_length(lengths | ({plot.x: len(bound.values[plot.x])} if plot.x else {}))
    return None if plot.x is None else bound.values[plot.x]


def require_one_length(lengths: Mapping[str, int | None]) -> None:
    known = {name: length for name, length in lengths.items() if length is not None}
    if len(set(known.values())) > 1 or 0 in known.values():
        sizes = listed([f"`{name}` has {count(length, 'element')}" for name, length in known.items()])
        raise UserError(f"`plots`: the vectors of a plot must be equally long and not empty, but {sizes}.")
