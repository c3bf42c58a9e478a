"""Simulates whole datasets forwards from given parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.engine.observations import Layout, picked
from bayesmake.engine.runs import Output
from bayesmake.program.protocol import Total

_MOST_STEPS = 1_000_000_000
"""Looking at this many terms, over all passes and draws, takes about a minute."""
_FEWEST_PASSES = 20


@dataclass(frozen=True)
class Simulated:
    outcomes: dict[str, Floats]
    """Each is shaped like the observed values."""
    violations: dict[str, int]
    """It counts the simulated values that break their variable's declared bounds, where there are any."""
    failure: str | None
    """This is why Stan gave up on the dataset, if it did. The outcomes are then NaN."""
    _layout: Layout
    _variables: dict[str, Floats]
    """Each is flat, and NaN where the likelihood says nothing of an element."""

    @cached_property
    def data(self) -> dict[str, Any]:
        program, data = self._layout.runner.program, dict(self._layout.runner.data)
        if reason := program.no_refit or _why_untraced(self._layout):
            raise NotApplicable(f"The program cannot be fitted to simulated data: {reason}.")
        for variable in program.data:
            if (new := self._variables.get(variable.name)) is not None:
                old = np.asarray(data[variable.name])
                values = np.where(np.isnan(new), old.ravel(), new).reshape(old.shape)
                data[variable.name] = values.round().astype(int) if variable.base == "int" else values
        return self._layout.runner.keeping(data, self._layout.summaries)


def _why_untraced(layout: Layout) -> str | None:
    untraced = [name for name, found in layout.outcomes.items() if not found.is_traced]
    return f"not every observation of `{untraced[0]}` is an element of its own in the data" if untraced else None


def settles(layout: Layout, draws: Draws, passes: int) -> bool:
    first = Draws(draws.columns, draws.values[:1, :1])
    return bool(layout.runner.run(first, passes=passes).total(Total.UNSETTLED)[0] != 1)


def simulated(layout: Layout, draws: Draws, searched: dict[str, Floats]) -> list[Simulated]:
    """`searched` has the replicates of the outcomes that the derived program cannot draw."""
    runner, program = layout.runner, layout.runner.program
    untraced = _why_untraced(layout) if program.feeds_back else None
    reason = program.no_simulation or next(iter(layout.complaints), untraced)
    undrawn = {name for name, found in layout.outcomes.items() if found.cells is None} - set(searched)
    if reason or not layout.outcomes or undrawn:
        raise NotApplicable(f"Data cannot be simulated: {reason or 'an outcome has no one distribution to draw from'}.")
    for name, values in searched.items():
        if np.isnan(values).reshape(len(values), -1).all(axis=1).any():
            why = f"`{name}` has no `_rng`, and at some draws it is too unlike the data to be found by trying values"
            raise NotApplicable(f"Data cannot be simulated: {why}.")
    sizes = [np.size(runner.data[variable]) for variable in program.simulated]
    if program.feeds_back:
        output = _in_passes(layout, draws)
        variables = dict(zip(program.simulated, np.split(output["simulated"], np.cumsum(sizes), axis=1), strict=False))
        outcomes = {name: picked(variables[name], found.positions) for name, found in layout.outcomes.items()}
    else:
        output = runner.run(draws, walks=1, replicates=layout.cells)
        outcomes, variables = {}, {}
        for name, found in layout.outcomes.items():
            outcomes[name] = searched[name] if found.cells is None else picked(output["replicate"], found.cells)
            if name in program.simulated:
                places = np.full(sizes[program.simulated.index(name)] + 1, -1)
                places[found.positions.ravel()] = np.arange(found.positions.size)
                variables[name] = picked(outcomes[name].reshape(draws.count, -1), places[:-1])
    for name, found in layout.outcomes.items():
        outcomes[name] = found.as_written(outcomes[name])
        if name in variables:
            variables[name] = found.as_written(variables[name])
    broken = {
        name: ((values < layout.bounds[name][0]) | (values > layout.bounds[name][1]) | np.isinf(values)).sum(axis=1)
        for name, values in variables.items()
    }
    has_failed = np.isnan(output.total(Total.TERMS))
    complaint = next(iter(output.generated.complaints), "Stan could not simulate from these parameters.")
    return [
        Simulated(
            {name: values[draw] for name, values in outcomes.items()},
            {name: int(counts[draw]) for name, counts in broken.items() if counts[draw]},
            complaint if has_failed[draw] else None,
            layout,
            {name: values[draw] for name, values in variables.items()},
        )
        for draw in range(draws.count)
    ]


def _in_passes(layout: Layout, draws: Draws) -> Output:
    enough = layout.cells + 2
    passes = min(enough, max(_FEWEST_PASSES, _MOST_STEPS // (layout.cells * draws.count)))
    if draws.count == 1 or settles(layout, draws, passes):
        output = layout.runner.run(draws, passes=passes)
        if not (output.total(Total.UNSETTLED) == 1).any():
            return output
    if passes == enough:
        raise NotApplicable("Data cannot be simulated: the observations depend on each other in a circle.")
    raise NotApplicable(
        f"Simulating {layout.cells:,} observations that each feed the next would take too long. Put the `~` statement "
        "in the same loop of the model block that computes its arguments."
    )
