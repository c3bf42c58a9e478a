"""Reads a hypothesis, and finds the share of the draws in which it holds."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.errors import UserError
from bayesmake.base.result import Result
from bayesmake.base.wording import quoted, suggestion
from bayesmake.checks.shared.summary import interval, mean_error
from bayesmake.config.report import Interval
from bayesmake.data.expression import evaluate
from bayesmake.data.syntax import Call, Literal, Name, Node, names_in, parse, walk
from bayesmake.data.value import BadValue, Value, spelled

_ORDERINGS = ("<", "<=", ">", ">=")


class Hypothesis(Result):
    name: str
    expression: str
    probability: float
    mcse: float
    mean: float | None = None
    lower: float | None = None
    upper: float | None = None
    """For a single comparison, these three summarise its left side minus its right."""
    sd: float | None = None
    draws: int


class Hypotheses(Result):
    hypotheses: list[Hypothesis]
    refusals: list[str]
    estimates_meant: list[str] = []
    """These names are both an estimate's and a default effect's."""


def statement(expression: str) -> Node:
    """Parses a hypothesis, in which `beta[2]` and `alpha[north]` are names with or without back-quotes."""

    def position(part: Node | None) -> str:
        if isinstance(part, Literal) and part.value.data.size == 1:
            return part.value.levels[0] if part.value.is_coded else spelled(part.value.data.item())
        if not isinstance(part, Name):
            raise BadValue("an index must be one number or one label; put an unusual name in back-quotes")
        return part.name

    def named(node: Any) -> Any:
        if not isinstance(node, Call):
            return Name(bare(node.name)) if isinstance(node, Name) else node
        if node.function in (":", "|") and any(isinstance(part, Name) for part in node.arguments):
            raise BadValue(f"put a name that holds `{node.function}` in back-quotes")
        if node.function == "[" and isinstance(node.arguments[0], Name):
            return Name(bare(f"{node.arguments[0].name}[{','.join(map(position, node.arguments[1:]))}]"))
        return replace(node, arguments=tuple(map(named, node.arguments)))

    return named(parse(expression))


@contextmanager
def blaming(name: str, expression: str) -> Iterator[None]:
    try:
        yield
    except BadValue as error:
        raise UserError(f"`hypotheses.{name}`, {expression}: {error}") from None


def names_used(expression: str, estimates: Collection[str]) -> list[str]:
    return [each for each in names_in(statement(expression)) if each != "pi" or each in estimates]


def require_known(used: list[str], estimates: Collection[str], effects: Collection[str], were_asked_for: bool) -> None:
    for name in used:
        if name not in estimates and name not in effects:
            known = [*effects, *estimates]
            elements = [each for each in known if each.startswith(name.partition("[")[0] + "[")]
            hint = f"Its elements are {quoted(elements, 12)}." if elements else suggestion(name, known)
            if called := [each for each in known if f"({name})" in each and not elements]:
                hint = f"A name with parentheses needs back-quotes, as `{called[0]}` does."
            raise BadValue(f"there is no estimate or effect `{name}`. {hint}")
        if were_asked_for and name in estimates and name in effects:
            raise BadValue(f"`{name}` is both an estimate and an effect; give the effect another name")


def bare(name: str) -> str:
    return name.replace(" ", "")


def truth(node: Node, draws: Mapping[str, Floats]) -> Floats:
    """Returns 1 for each pooled draw in which the statement holds, 0 where it fails, and NaN if it is undefined."""
    whole, count = _value(node, draws), len(next(iter(draws.values()), ()))
    if not count or whole.kind != "logical":
        raise BadValue("it must compare estimates or effects, as `beta > 0` does")
    # A function such as `mean` or `max` would pool the draws, and give a number that is no posterior probability.
    pieces = [
        _value(node, {name: values[[at]] for name, values in draws.items()}).data
        for at in range(0, count, count // 20 + 1)
    ]
    if whole.data.shape != (count,) or not np.array_equal(
        np.concatenate(pieces), whole.data[:: count // 20 + 1], equal_nan=True
    ):
        raise BadValue(
            "it must hold or fail in each draw by itself; use `pmin` and `pmax`, and no summary such as `mean`"
        )
    for part in (part for part in walk(node) if isinstance(part, Call) and part.function in ("==", "!=")):
        if any((_value(side, draws).data % 1).any() for side in part.arguments):
            raise BadValue("a continuous quantity never equals one value; ask for a range, as in `abs(beta) < 0.1`")
    return whole.data


def weighed(name: str, expression: str, draws: Mapping[str, Floats], chains: int, settings: Interval) -> Hypothesis:
    node = statement(expression)
    holds = truth(node, draws)
    # A share of 0 or 1 has no spread, and is still only as sure as its count of draws.
    mcse = max(mean_error(holds.reshape(chains, -1)), 1 / len(holds))
    found = Hypothesis(name=name, expression=expression, probability=holds.mean(), mcse=mcse, draws=len(holds))
    if isinstance(node, Call) and node.function in _ORDERINGS:
        gaps = np.subtract(*(_value(side, draws).data for side in node.arguments))
        found.mean, found.sd = float(gaps.mean()), float(gaps.std(ddof=1))
        found.lower, found.upper = map(float, interval(gaps, settings))
    return found


def _value(node: Node, draws: Mapping[str, Floats]) -> Value:
    return evaluate(node, {name: Value(values) for name, values in draws.items()})
