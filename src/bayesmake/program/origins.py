"""Traces a left side back to elements of a data variable, through copies, slices and monotone transforms.

A traced variable gets a twin that holds each element's position in the data. Slicing and copying the twin as the
program does the variable shows, at run time, which observation a term belongs to.
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from bayesmake.program.printing import atom, show
from bayesmake.program.slicing import written_in
from bayesmake.program.tree import (
    INT,
    Assign,
    Body,
    Code,
    Declare,
    Expr,
    Loop,
    Statement,
    Tree,
    assigned,
    binary,
    call,
    calls_in,
    counted_loop,
    declared,
    edited,
    element,
    find,
    indexed,
    name,
    names_in,
    number,
    writes_in,
)

_REARRANGING = (
    *("to_vector", "to_row_vector", "to_matrix", "to_array_1d", "to_array_2d", "segment", "head", "tail", "col"),
    *("row", "sub_col", "sub_row", "block", "reverse", "diagonal", "transpose"),
)
_JOINING = ("append_row", "append_col", "append_array")


class Transform(NamedTuple):
    """A transform is a monotone function. Its parts are Stan text in terms of its result, `{z}`."""

    inverse: str
    log_slope: str | None = None
    is_linear: bool = False


LOG = Transform("exp({z})", "-{z}")
_MONOTONE = {
    "log": LOG,
    "log1p": Transform("expm1({z})", "-{z}"),
    "log2": Transform("exp2({z})", "-{z} * log(2) - log(log(2))"),
    "log10": Transform("pow(10, {z})", "-{z} * log(10) - log(log(10))"),
    "logit": Transform("inv_logit({z})", "-log_inv_logit({z}) - log1m_inv_logit({z})"),
    "inv_Phi": Transform("Phi({z})", "(square({z}) + log(2 * pi())) / 2"),
    # A negative draw is the root of nothing. Keeping its sign shows that the model has left the data's range.
    "sqrt": Transform("({z} * abs({z}))", "-log(2 * {z})"),
    "cbrt": Transform("pow({z}, 3)", "-log(3 * square({z}))"),
    "atanh": Transform("tanh({z})", "2 * log(cosh({z}))"),
    "asinh": Transform("sinh({z})", "-log(cosh({z}))"),
}


@dataclass(frozen=True)
class Origin:
    variable: str
    positions: Expr
    """This is shaped like the traced expression, and has each element's 1-based, row-major position in the data."""
    steps: tuple[Transform, ...] = ()
    """The transforms go from the outermost function inwards."""
    copies: frozenset[str] = frozenset()
    """The value passes through these variables."""

    def untransformed(self, value: str) -> str:
        """Returns Stan text for the value on the variable's own scale."""
        for step in self.steps:
            value = step.inverse.format(z=value)
        return value

    def log_jacobian(self, value: str) -> list[str]:
        parts = []
        for step in self.steps:
            parts += [step.log_slope.format(z=value)] if step.log_slope else []
            value = step.inverse.format(z=value)
        return parts


def twin(variable: str) -> str:
    return f"$at_{variable.lstrip('$')}"


class Origins:
    def __init__(self, tree: Tree) -> None:
        self._data = declared(tree.data)
        self._writes: dict[str, list[Assign | Declare]] = {}
        for statement in writes_in(*tree.transformed_data, *tree.model):
            for variable in assigned(statement):
                self._writes.setdefault(variable, []).append(statement)
        self._constants = set(self._data)
        for text in declared(tree.transformed_data):
            writes = [write for write in self._writes[text] if write.value]
            if len(writes) == 1 and writes[0] in tree.transformed_data:
                self._constants.add(text)
        self._in_place: list[Assign] = []
        """These change every element of a variable that has so far been read only for constants, such as its mean."""
        read: set[str] = set()
        for step in (*tree.transformed_data, *tree.model):
            self._in_place += [write for write in _to_all_of_it(step) if not read.intersection(assigned(write))]
            is_summary = self._constants.intersection(assigned(step)) and writes_in(step)[0].left.is_scalar
            read |= set() if is_summary else names_in(step) - written_in(step)
        self._known: dict[str, Origin | None] = {}

    def of(self, expr: Expr) -> Origin | None:
        if not expr.type.is_plain:
            return None
        if expr.op == "name":
            return self._variable(expr)
        if expr.op in ("index", "transpose") or expr.calls(*_REARRANGING):
            inner = self.of(expr.args[0])
            return inner and replace(inner, positions=replace(expr, args=(inner.positions, *expr.args[1:])))
        if expr.op in ("array", "row") or expr.calls(*_JOINING):
            parts = [self.of(arg) for arg in expr.args]
            common = _common(parts)
            positions = tuple(part.positions for part in parts if part)
            return common and replace(common, positions=replace(expr, args=positions))
        if transformed := self._step(expr):
            step, argument = transformed
            inner = self.of(argument)
            # Counts have probabilities, not densities, so only a shift keeps them comparable.
            if inner and (self._data[inner.variable].shape.element != "int" or not step.log_slope):
                return replace(inner, steps=(step, *inner.steps))
        return None

    def _step(self, expr: Expr) -> tuple[Transform, Expr] | None:
        if expr.calls(*_MONOTONE) and len(expr.args) == 1:
            return _MONOTONE[expr.text], expr.args[0]
        if expr.op == "prefix" and expr.text == "-":
            return Transform("(-{z})", None, True), expr.args[0]
        if expr.op != "binary":
            return None
        first, second = expr.args
        for varying, constant in ((first, second), (second, first)):
            if (self._is_constant(constant) and not self._is_constant(varying)) or constant.op == "literal":
                by, operator = atom(constant).replace("{", "{{").replace("}", "}}"), expr.text.lstrip(".")
                steps = {
                    "+": Transform(f"({{z}} - {by})", None, True),
                    "-": Transform(f"({{z}} + {by})" if varying is first else f"({by} - {{z}})", None, True),
                    "*": Transform(f"({{z}} / {by})", f"log(abs({by}))", True),
                    **({"/": Transform(f"({{z}} * {by})", f"-log(abs({by}))", True)} if varying is first else {}),
                }
                return (steps[operator], varying) if operator in steps else None
        return None

    def _is_constant(self, expr: Expr) -> bool:
        is_random = any(found.text.endswith("_rng") for found in calls_in(expr))
        parts = [part for part in find(Expr, expr) if part.op == "name"]
        return expr.is_scalar and not is_random and all(p.is_scalar and p.text in self._constants for p in parts)

    def _variable(self, expr: Expr) -> Origin | None:
        positions = replace(expr, text=twin(expr.text))
        if expr.text in self._data:
            return Origin(expr.text, positions)
        if expr.text not in self._known:
            self._known[expr.text] = None
            parts: list[Origin | None] = []
            for write in (write for write in self._writes.get(expr.text, []) if _copied(write)):
                assert write.value
                value = (
                    write.value
                    if write.operator == "="
                    else binary(write.left, write.operator[:-1], write.value, write.left.type)
                )
                if expr.text in names_in(value) and any(write is each for each in self._in_place):
                    self._known[expr.text] = _common(parts)
                    parts = [self.of(value)]
                    self._known[expr.text] = None
                else:
                    parts.append(self.of(value) if _is_plain_write(write) else None)
            self._known[expr.text] = _common(parts)
        known = self._known[expr.text]
        return known and replace(known, positions=positions, copies=known.copies | {expr.text})

    def with_twins(self, body: Body, copies: set[str]) -> Body:
        """Follows each declaration of these variables, and each copy into them, with the same for its twin."""

        def doubled(statement: Statement) -> Body | None:
            if not (isinstance(statement, Assign | Declare) and set(assigned(statement)) & copies):
                return None
            origin = (value := _copied(statement)) and self.of(value)
            positions = origin.positions if origin else None
            if isinstance(statement, Declare):
                return (statement, Declare(twin(statement.name), statement.shape.unconstrained(), positions))
            if positions:
                base, indices = indexed(statement.left)
                whole = replace(base, text=twin(base.text))
                return (statement, Assign(Expr("index", "", (whole, *indices)) if indices else whole, "=", positions))
            return (statement,)

        return edited(body, doubled)

    def numbered(self, variable: str) -> Body:
        """Returns the statements that make the twin of a data variable."""
        shape = self._data[variable].shape.unconstrained()
        counters = [f"$i{axis + 1}" for axis in range(len(shape.axes))]
        position = counters[0] if counters else "1"
        for counter, size in zip(counters[1:], shape.axes[1:], strict=True):
            position = f"({position} - 1) * {atom(size)} + {counter}"
        at = f"[{', '.join(counters)}]" if counters else ""
        filling: Statement = Code(f"{twin(variable)}{at} = {position};")
        for counter, size in reversed(list(zip(counters, shape.axes, strict=True))):
            filling = counted_loop(counter, size, filling)
        return (Declare(twin(variable), shape), filling)


def _to_all_of_it(statement: Statement) -> list[Assign]:
    """Returns the assignments that change each element of a variable once, so that it may be rescaled in place."""
    if isinstance(statement, Loop) and statement.over.args[:1] == (number(1),):
        counter = (name(statement.name or "", INT),)
        writes = [each for each in statement.body if isinstance(each, Assign) and indexed(each.left)[1] == counter]
        return writes if len(writes) == len(statement.body) and len(written_in(statement)) == 1 else []
    return [statement] if isinstance(statement, Assign) and statement.left.op == "name" else []


def _is_plain_write(statement: Assign | Declare) -> bool:
    return statement.operator == "=" and indexed(statement.left)[0].op == "name"


def _copied(statement: Assign | Declare) -> Expr | None:
    """Returns what a statement stores, unless that is only a filler."""
    if (value := statement.value) is None or not _is_plain_write(statement):
        return value
    filler = value.args[0] if value.op == "call" and value.text.startswith("rep_") else value
    return value if names_in(filler) or calls_in(filler) else None


def _common(origins: list[Origin | None]) -> Origin | None:
    known = [origin for origin in origins if origin]
    if not known or len(known) < len(origins) or len({(origin.variable, origin.steps) for origin in known}) > 1:
        return None
    return replace(known[0], copies=frozenset().union(*(origin.copies for origin in known)))


def flat(expr: Expr) -> Expr | None:
    """Returns the elements as one vector, if Stan can make one of them."""
    kind, dims = expr.type
    if not expr.type.is_plain or (dims and kind not in ("int", "real")):
        return None
    if not expr.type.rank:
        return call("rep_vector", expr, name("1"))
    return call("to_vector", call("to_array_1d", expr) if dims > 1 else expr)


def element_at(variable: Declare, at: tuple[Expr, ...]) -> Expr:
    expr = variable.variable
    for index in at:
        expr = element(expr, index)
    return replace(expr, args=(variable.variable, *at)) if at else expr


def label(expr: Expr) -> str:
    """Makes a name for a left side that is not elements of a data variable."""
    while expr.op in ("index", "transpose") or expr.calls(*_REARRANGING):
        expr = expr.args[0]
    if expr.op in ("name", "literal"):
        return show(expr).lstrip("$")
    words = {"-": "minus", "+": "plus", "*": "times", "/": "over", "^": "to"}.get(expr.text.lstrip("."), expr.text)
    parts = [label(arg) for arg in expr.args]
    parts.insert(expr.op == "binary", words)
    return "_".join(re.sub(r"\W", "", part) for part in parts if part)
