"""Finds which data and parameters reach each statement, and which of their elements.

stanc tags every local as a parameter, even one that holds only data, so its own tags cannot tell us this.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple

from bayesmake.program.distributions import parts_of
from bayesmake.program.extents import SIZES
from bayesmake.program.reductions import SUMMARY
from bayesmake.program.slicing import has_jump
from bayesmake.program.tree import (
    INT,
    Assign,
    Block,
    Body,
    Command,
    Declare,
    Expanded,
    Expr,
    If,
    Increment,
    Loop,
    Statement,
    Tilde,
    Tree,
    assigned,
    declared,
    indexed,
    names_in,
    negated,
)

Way = Literal["value", "stated", "index", "control", "summary"]

_ELEMENTWISE = (
    *("log", "log1p", "log1m", "log2", "log10", "exp", "expm1", "sqrt", "square", "inv", "logit", "inv_logit", "abs"),
    *("to_vector", "to_array_1d", "to_row_vector", "fma", "pow"),
)


class Read(NamedTuple):
    """A read is one way in which a value depends on a variable."""

    variable: str
    way: Way = "value"
    """A `stated` read is the left side of a density. A `summary` read is through a kept summary, such as a mean."""
    at: tuple[Expr, ...] = ()
    """These are the leading indices of the one element or row that is read. With none, it may be any."""
    aligned: int = 0
    """Along this many axes, a container's element [i, j] reads the variable at [i, j]."""
    direct: bool = True
    """This is false if the variable is read by way of one in `transformed data`."""


Reads = frozenset[Read]
NOTHING: Reads = frozenset()


def variables(reads: Iterable[Read], *ways: Way) -> set[str]:
    return {read.variable for read in reads if not ways or read.way in ways}


@dataclass(frozen=True)
class Context:
    """A context has what each variable depends on where a statement runs, and the loops and tests around it."""

    holds: dict[str, Reads]
    control: Reads = NOTHING
    """These reads decide whether the statement runs."""
    loops: tuple[Loop, ...] = ()
    conditions: tuple[Expr, ...] = ()

    def reads(self, *exprs: Expr | None) -> Reads:
        return NOTHING.union(*(self._reads(expr) for expr in exprs if expr))

    def _reads(self, expr: Expr) -> Reads:
        if expr.op == "name":
            return self.holds.get(expr.text, NOTHING)
        if expr.calls(*SIZES, "dims"):
            return NOTHING
        if expr.op == "index":
            base, indices = indexed(expr)
            elements = frozenset(_at_index(read, indices) for read in self._reads(base))
            return elements | _with_way(self.reads(*indices), "index")
        if parts_of(expr):
            left = (read._replace(way="stated") if read.way == "value" else read for read in self._reads(expr.args[0]))
            return _unaligned([*left, *self.reads(*expr.args[1:])])
        reads = self.reads(*expr.args)
        ranks = [arg.type.rank for arg in expr.args if arg.type.rank]
        is_arithmetic = expr.op in ("binary", "prefix") and (len(ranks) < 2 or expr.text in ("+", "-", ".*", "./"))
        keeps_places = (is_arithmetic or expr.calls(*_ELEMENTWISE)) and set(ranks) <= {expr.type.rank}
        return reads if keeps_places else _unaligned(reads)


def _unaligned(reads: Iterable[Read]) -> Reads:
    return frozenset(read._replace(aligned=0) if read.aligned else read for read in reads)


def _with_way(reads: Reads, way: Way) -> Reads:
    return frozenset(read if read.way == "summary" else read._replace(way=way, aligned=0) for read in reads)


def _leading(indices: tuple[Expr, ...]) -> tuple[Expr, ...]:
    return indices[: next((axis for axis, index in enumerate(indices) if not index.is_scalar), len(indices))]


def _at_index(read: Read, indices: tuple[Expr, ...]) -> Read:
    if not read.aligned:
        return read
    return read._replace(at=_leading(indices)[: read.aligned], aligned=int(indices[0].text == ":"))


def _stored_read(read: Read, indices: tuple[Expr, ...]) -> Read:
    """Returns the read as it is once its value is stored at these indices of a container."""
    shared = shared_start([read.at, _leading(indices)])
    if shared and names_in(*shared):
        return read._replace(at=(), aligned=len(shared))
    return read._replace(at=_before_any_of(names_in(*indices), read.at), aligned=0)


def _before_any_of(counters: set[str], at: tuple[Expr, ...]) -> tuple[Expr, ...]:
    return tuple(takewhile(lambda index: not names_in(index) & counters, at))


def shared_start(positions: list[tuple[Expr, ...]]) -> tuple[Expr, ...]:
    same = [len(set(axis)) == 1 for axis in zip(*positions, strict=False)]
    return positions[0][: [*same, False].index(False)]


def _outdated(reads: Reads, counter: str) -> Reads:
    """Returns the reads once the counter has moved on: `y[i, t]` of an earlier `t` is somewhere in `y[i]`."""
    if not any(read.at for read in reads):
        return reads
    return frozenset(read._replace(at=_before_any_of({counter}, read.at)) if read.at else read for read in reads)


class Flow:
    """Runs through the program once, keeping for each variable what it depends on."""

    def __init__(self, tree: Tree) -> None:
        self._contexts: dict[int, Context] = {}
        self.holds: dict[str, Reads] = {text: _itself(variable) for text, variable in declared(tree.data).items()}
        """This has what each variable of the blocks before the model depends on."""
        self._run(tree.transformed_data, Context(self.holds))
        for text, variable in declared(tree.transformed_data).items():
            inherited = frozenset(read._replace(direct=False) for read in self.holds[text])
            self.holds[text] = inherited if text.startswith(SUMMARY) else inherited | _itself(variable)
        self.holds |= {text: frozenset([Read(text)]) for text in declared(tree.parameters)}
        self._run(tree.transformed_parameters, Context(self.holds))
        self._run(tree.model, Context(dict(self.holds)))

    def at(self, statement: Statement) -> Context:
        return self._contexts[id(statement)]

    def _run(self, body: Body, context: Context) -> None:
        holds, control, loops, conditions = context.holds, context.control, context.loops, context.conditions
        for statement in body:
            if isinstance(statement, Tilde | Increment | Assign | Declare):
                self._contexts[id(statement)] = Context(dict(holds), control, loops, conditions)
            match statement:
                case Declare(text, _, value):
                    reads = context.reads(value)
                    holds[text] = _with_way(reads, "summary") if text.startswith(SUMMARY) else reads
                case Assign():
                    _assign(statement, Context(holds, control))
                case If(condition, then, otherwise):
                    deciding = control | _with_way(context.reads(condition), "control")
                    other = dict(holds)
                    self._run(then, Context(holds, deciding, loops, (*conditions, condition)))
                    self._run(otherwise, Context(other, deciding, loops, (*conditions, negated(condition))))
                    _merge(holds, other)
                    if has_jump(statement):
                        control = deciding
                    if not otherwise and then[-1:] in [(Command("break"),), (Command("continue"),)]:
                        conditions = (*conditions, negated(condition))
                case Loop():
                    self._loop(statement, Context(holds, control, loops, conditions))
                case Block(inner) | Expanded(_, inner):
                    self._run(inner, Context(holds, control, loops, conditions))

    def _loop(self, loop: Loop, context: Context) -> None:
        holds, afresh = context.holds, _overwritten(loop)
        while True:
            over = context.reads(loop.over)
            inside = holds | dict.fromkeys(afresh, NOTHING)
            if loop.name:
                inside[loop.name] = NOTHING if loop.over.op == "range" else _unaligned(over)
            is_counted = loop.name is None or loop.over.op == "range"
            control = context.control | (_with_way(over, "control") if is_counted else NOTHING)
            self._run(loop.body, Context(inside, control, (*context.loops, loop), context.conditions))
            if not _merge(holds, {text: _outdated(inside[text], loop.name or "") for text in holds}):
                return


def _itself(variable: Declare) -> Reads:
    return frozenset([Read(variable.name, aligned=variable.shape.type.rank)])


def _merge(holds: dict[str, Reads], more: dict[str, Reads]) -> bool:
    grown = {text: reads | more[text] for text, reads in holds.items() if not more.get(text, NOTHING) <= reads}
    holds.update(grown)
    return bool(grown)


def _assign(statement: Assign, context: Context) -> None:
    base, indices = indexed(statement.left)
    reads = context.reads(statement.value) | _with_way(context.reads(*indices), "index") | context.control
    if indices:
        reads = frozenset(_stored_read(read, indices) for read in reads)
    replaces = base.op == "name" and not indices and statement.operator == "="
    for text in assigned(statement):
        context.holds[text] = reads if replaces else reads | context.holds.get(text, NOTHING)
    if statement.left.op == "name" and statement.left.type == INT:
        context.holds.update({text: _outdated(held, base.text) for text, held in context.holds.items()})


def _overwritten(loop: Loop) -> set[str]:
    """Returns the containers that each pass fills before it reads them, such as the terms of a mixture."""
    seen: set[str] = set()
    filled: set[str] = set()

    def scan(body: Body, counters: set[str]) -> None:
        for statement in body:
            if isinstance(statement, Loop) and statement.name:
                scan(statement.body, counters | {statement.name})
                continue
            if isinstance(statement, Assign) and statement.operator == "=":
                base, indices = indexed(statement.left)
                if base.op == "name" and names_in(*indices) <= counters:
                    filled.update({base.text} - seen - names_in(statement.value))
            seen.update(names_in(statement))

    scan(loop.body, set())
    return filled
