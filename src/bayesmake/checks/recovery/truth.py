"""Chooses the parameter values that a recovery simulates from: the config's, and otherwise one posterior draw."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, declared_name
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.base.wording import shaped, suggestion
from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine import fitting
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.model import Model
from bayesmake.program.description import Program
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.names import display_names

_CANDIDATES = 200


@dataclass(frozen=True)
class Truth:
    draw: Draws
    given: set[str]
    """These are the display names of the scalars that the config sets."""
    redrawn: list[str]


def truth_for(fit: StoredFit, wanted: Mapping[str, Any]) -> Truth:
    parameters = fit.draws.only(fit.program.parameter_names)
    drawn = _typical(parameters)
    if not wanted:
        return Truth(drawn, set(), [])
    if "regression" in fit.bound.account.extras:
        from bayesmake.formula.draws import with_truth

        return Truth(with_truth(drawn, wanted, fit.bound), set(wanted), [])
    names = display_names(drawn, fit.program, fit.labels)
    given = _by_column(wanted, drawn, names, fit.program)
    draw = _with(drawn, given)
    try:
        fit.model.instance().log_density(draw)
    except StanError as refusal:
        raise UserError(f"`recovery.truth` gives values that the program refuses. Stan said: {refusal}") from None
    if redrawn := _dependents(fit.program, drawn, given):
        draw = _with(_with(draw, _conditional_draw(fit, draw, redrawn)), given)
    return Truth(draw, {names[column] for column in given}, redrawn)


def _typical(parameters: Draws) -> Draws:
    """Returns a draw with no parameter far out in its tail, where a weakly informed one would seem unrecovered."""
    some = parameters.thinned(_CANDIDATES).pooled
    strays = np.abs(some.argsort(axis=0).argsort(axis=0) - (len(some) - 1) / 2)
    return Draws(parameters.columns, some[None, None, (strays**8).sum(axis=1).argmin()])


def _with(draw: Draws, values: Mapping[str, float]) -> Draws:
    changed = [values.get(column, value) for column, value in zip(draw.columns, draw.pooled[0], strict=True)]
    return Draws(draw.columns, np.array([[changed]]))


def _by_column(wanted: Mapping[str, Any], draw: Draws, names: dict[str, str], program: Program) -> dict[str, float]:
    """Reads keys that name a parameter, or an element by its display name or number. Elements override the whole."""
    position = {column: np.array(number) for number, column in enumerate(draw.columns)}
    numbered = {re.sub(r"\.([\d.]+)$", r"[\1]", column).replace(".", ","): at for column, at in position.items()}
    known = numbered | {name: position[column] for column, name in names.items()} | draw.positions
    values: dict[str, float] = {}
    problems = []
    for key, value in sorted(wanted.items(), key=lambda item: "[" in item[0]):
        where = known.get(key, known.get(key.replace(" ", "")))
        if where is None:
            computed = key.partition("[")[0] in {each.name for each in (*program.transformed, *program.generated)}
            hint = suggestion(key, draw.positions if computed or "[" not in key else names.values())
            kind = "is computed from the parameters, so set those" if computed else "is not a parameter"
            problems.append(f"`recovery.truth`: `{key}` {kind}. {hint}")
        elif (numbers := _numbers(value, where.shape)) is None:
            alternative = f", or a list of {shaped(where.shape)}" if where.shape else ""
            problems.append(f"`recovery.truth`: `{key}` cannot be {value!r:.60}. Write one number{alternative}.")
        else:
            values.update(zip((draw.columns[at] for at in where.flat), numbers.flat, strict=True))
    if problems:
        raise UserError(*problems)
    return values


def _numbers(value: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    try:
        numbers = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        return None
    return np.broadcast_to(numbers, shape) if numbers.shape in ((), shape) and np.isfinite(numbers).all() else None


def _dependents(program: Program, draw: Draws, given: Mapping[str, float]) -> list[str]:
    """Returns the parameters whose prior a given value changes, so that their posterior draw no longer suits it."""
    open_ = {declared_name(column) for column in draw.columns if column not in given}
    changed, found = {declared_name(column) for column in given}, []
    while more := [
        name for name, parents in program.prior_parents.items() if name in open_ and changed.intersection(parents)
    ]:
        found += more
        changed.update(more)
        open_.difference_update(more)
    return found


def _conditional_draw(fit: StoredFit, draw: Draws, free: list[str]) -> dict[str, float]:
    """Draws the `free` parameters from their prior, in a program that has all the others as data."""
    program = fit.program
    pinned = [each for each in program.parameters if each.name not in free]
    block = re.search(r"^parameters \{\n(.*?)^\}\n", program.source, re.MULTILINE | re.DOTALL)
    if block is None or any(each.base != "real" for each in pinned):
        raise NotApplicable(
            f"`{free[0]}` depends on the given values and cannot be drawn; give it in `recovery.truth`."
        )
    kept = [each for each in program.parameters if each.name in free]
    source = program.source.replace(block[1], "".join(f"  {each.text.rstrip(';')};\n" for each in kept), 1)
    moved = "".join(f"  {each.text.rstrip(';')};\n" for each in pinned)
    source = re.sub(r"(?ms)^data \{\n.*?(?=^\}\n)", lambda data: data[0] + moved, source, count=1)
    conditional = program.model_copy(update={"source": source, "parameters": kept, "improper": []})
    values = {name: draw[name][0, 0] for name in draw.positions if name not in free}
    model = Model(conditional, fit.data | values, fit.job.settings.seed, fit.job.scratch)
    prior = fitting.refit(model.instance("prior"), SamplerSettings(chains=1, draws=100), conditional).only(free)
    return dict(zip(prior.columns, prior.pooled[-1], strict=True))
