"""Defines the typed syntax tree of a Stan program, and the ways to walk and rewrite it.

A name that starts with `$` is one of ours. The sign becomes a prefix that the user has not used when the
derived program is printed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from bayesmake.program.notes import Place


class Type(NamedTuple):
    element: str
    """This is `int`, `real`, `vector`, `row_vector`, `matrix`, a complex one of these, or a tuple type."""
    dims: int = 0
    """Only array dimensions count."""

    @property
    def rank(self) -> int:
        return self.dims + self.element.endswith("vector") + 2 * self.element.endswith("matrix")

    @property
    def is_plain(self) -> bool:
        return self.element in ("int", "real", "vector", "row_vector", "matrix")

    def __str__(self) -> str:
        return f"array[{',' * (self.dims - 1)}] {self.element}" if self.dims else self.element


INT, REAL, VECTOR = Type("int"), Type("real"), Type("vector")
_VARIABLE_IN_CODE = re.compile(r"(?<![\w$.])\$?[A-Za-z]\w*+(?!\()")


class Node:
    pass


@dataclass(frozen=True)
class Expr(Node):
    op: str
    """It is name, literal, call, binary, prefix, transpose, choice, index, range, array, row, tuple, slot or bound."""
    text: str = ""
    """This is the name, the digits or the operator. A range shows which ends it has: `a:b`, `a:`, `:b` or `:`."""
    args: tuple["Expr", ...] = ()
    type: Type = REAL

    @property
    def is_scalar(self) -> bool:
        return self.op != "range" and self.type in (INT, REAL)

    @property
    def distribution(self) -> str:
        """Returns `normal` for a call of `normal_lpdf`."""
        return self.text.rpartition("_")[0]

    def calls(self, *functions: str) -> bool:
        return self.op == "call" and self.text in functions


@dataclass(frozen=True)
class Shape(Node):
    element: str
    dims: tuple[Expr, ...] = ()
    sizes: tuple[Expr, ...] = ()
    """A vector has one size of its own, and a matrix two."""
    constraint: str | None = None
    """This is a constrained type's keyword, such as `simplex`."""
    bounds: tuple[Expr, ...] = ()
    slots: tuple["Shape", ...] = ()

    @property
    def axes(self) -> tuple[Expr, ...]:
        return self.dims + self.sizes

    @property
    def type(self) -> Type:
        return Type(self.element, len(self.dims))

    def bound(self, which: str) -> Expr | None:
        return next((bound.args[0] for bound in self.bounds if bound.text == which), None)

    def unconstrained(self) -> "Shape":
        return replace(self, constraint=None, bounds=(), slots=tuple(slot.unconstrained() for slot in self.slots))


@dataclass(frozen=True)
class Statement(Node):
    place: Place | None = field(default=None, compare=False, kw_only=True)
    part_of: "Statement | None" = field(default=None, compare=False, kw_only=True, metadata={"opaque": True})
    """If we wrote it in the course of dividing one of the user's, this is the one that a reader is shown."""


Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Declare(Statement):
    name: str
    shape: Shape
    value: Expr | None = None

    @property
    def variable(self) -> Expr:
        return name(self.name, self.shape.type)

    # With these, a declaration can be read as an assignment.
    left = variable
    operator = "="


@dataclass(frozen=True)
class Assign(Statement):
    left: Expr
    operator: str
    value: Expr


@dataclass(frozen=True)
class Tilde(Statement):
    density: Expr
    """This is the call that it stands for: `normal_lpdf(y | mu, sigma)`."""
    lower: Expr | None = None
    upper: Expr | None = None


@dataclass(frozen=True)
class Increment(Statement):
    value: Expr
    total: str = "target"


@dataclass(frozen=True)
class Command(Statement):
    """A command is `return`, `break`, `continue`, `print`, `reject`, or a call of a function that returns nothing."""

    name: str
    args: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class If(Statement):
    condition: Expr
    body: Body
    otherwise: Body = ()


@dataclass(frozen=True)
class Loop(Statement):
    name: str | None
    over: Expr
    """This is a range, a container, or the condition of a `while` loop, which has no name."""
    body: Body


@dataclass(frozen=True)
class Block(Statement):
    body: Body
    profile: str | None = None


class Argument(NamedTuple):
    name: str
    type: Type
    data_only: bool


@dataclass(frozen=True)
class Function(Statement):
    name: str
    returns: Type | None
    arguments: tuple[Argument, ...]
    body: Body | None


@dataclass(frozen=True)
class Code(Statement):
    """Code is Stan text that we wrote and need not analyse."""

    text: str


@dataclass(frozen=True)
class Expanded(Statement):
    """This holds the user's statements, which sampling runs, beside plainer ones that add the same to the target."""

    original: Body = field(metadata={"opaque": True})
    body: Body


@dataclass(frozen=True)
class Tree(Node):
    functions: Body = ()
    data: Body = ()
    transformed_data: Body = ()
    parameters: Body = ()
    transformed_parameters: Body = ()
    model: Body = ()
    generated_quantities: Body = ()


def slots(members: Iterable[object]) -> str:
    """Joins a tuple's members. Without its comma, a tuple of one would be just its member."""
    texts = list(map(str, members))
    return ", ".join(texts) + "," * (len(texts) == 1)


def name(text: str, type_: Type = REAL) -> Expr:
    return Expr("name", text, (), type_)


def number(value: int) -> Expr:
    return Expr("literal", str(value), (), INT)


def call(function: str, *args: Expr, type_: Type = REAL) -> Expr:
    return Expr("call", function, args, type_)


def binary(left: Expr, operator: str, right: Expr, type_: Type = REAL) -> Expr:
    return Expr("binary", operator, (left, right), type_)


def negated(condition: Expr) -> Expr:
    return Expr("prefix", "!", (condition,), INT)


def choice(condition: Expr, yes: Expr, no: Expr, type_: Type = REAL) -> Expr:
    return Expr("choice", "", (condition, yes, no), type_)


def counted_loop(counter: str, last: Expr, *body: Statement) -> Loop:
    return Loop(counter, Expr("range", "a:b", (number(1), last), INT), body)


def element(container: Expr, position: Expr) -> Expr:
    """Returns the container's element, or row, at one position along its first axis."""
    kind, dims = container.type
    inner = Type(kind, dims - 1) if dims else Type("row_vector") if kind == "matrix" else REAL
    return Expr("index", "", (container, position), inner)


def temporary(text: str, value: Expr) -> Declare:
    """Declares a local that holds the value, whatever its sizes."""
    kind, dims = value.type
    if value.type.rank == 1:
        axes = [call("num_elements", value, type_=INT)]
    else:
        sizes = call("dims", value, type_=Type("int", 1))
        axes = [element(sizes, number(axis + 1)) for axis in range(value.type.rank)]
    return Declare(text, Shape(kind, tuple(axes[:dims]), tuple(axes[dims:])), value)


def _parts(node: Node) -> Iterator[tuple[str, Any]]:
    for key, described in node.__dataclass_fields__.items():  # type: ignore[attr-defined]
        value = getattr(node, key)
        holds_nodes = isinstance(value, Node) or (type(value) is tuple and value and isinstance(value[0], Node))
        if holds_nodes and not described.metadata:
            yield key, value


def walk(*nodes: Node | None) -> Iterator[Node]:
    """Yields every node in and under these, in the order of the text."""
    waiting = [node for node in reversed(nodes) if node is not None]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Expr):
            waiting.extend(reversed(node.args))
        else:
            for _, value in reversed(list(_parts(node))):
                waiting.extend(reversed(value) if isinstance(value, tuple) else [value])


def find[Found](kind: type[Found], *nodes: Node | None) -> list[Found]:
    return [node for node in walk(*nodes) if isinstance(node, kind)]


def names_in(*nodes: Node | None) -> set[str]:
    found: set[str] = set()
    for node in walk(*nodes):
        if isinstance(node, Expr) and node.op == "name":
            found.add(node.text)
        elif isinstance(node, Code):
            found.update(_VARIABLE_IN_CODE.findall(node.text))
    return found


def calls_in(*nodes: Node | None) -> list[Expr]:
    return [expr for expr in find(Expr, *nodes) if expr.op == "call"]


def writes_in(*nodes: Node) -> list[Assign | Declare]:
    return [node for node in walk(*nodes) if isinstance(node, Assign | Declare)]


def introduced_in(*nodes: Node) -> list[str]:
    """Returns the names of declared variables and of loop counters, at any depth."""
    return [node.name for node in walk(*nodes) if isinstance(node, Declare | Loop) and node.name]


def sizes_of(block: Body) -> set[str]:
    return names_in(*(axis for variable in declared(block).values() for axis in variable.shape.axes))


def declared(body: Body) -> dict[str, Declare]:
    """Returns the variables of a block itself, without those of its inner scopes."""
    return {statement.name: statement for statement in body if isinstance(statement, Declare)}


def assigned(statement: Statement) -> list[str]:
    return _written(statement.left) if isinstance(statement, Assign | Declare) else []


def _written(left: Expr) -> list[str]:
    if left.op == "name":
        return [left.text]
    return [text for part in (left.args if left.op == "tuple" else left.args[:1]) for text in _written(part)]


def indexed(expr: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    """Returns what is indexed, and by what: `y[n][t]` is `y[n, t]`."""
    if expr.op != "index":
        return expr, ()
    base, earlier = indexed(expr.args[0])
    if all(index.is_scalar for index in earlier):
        return base, earlier + expr.args[1:]
    return expr.args[0], expr.args[1:]


def rewritten[Changed: Node](node: Changed, change: Callable[[Any], Any]) -> Changed:
    """Applies `change` to everything in the node, from the leaves up."""
    parts = {
        key: tuple(rewritten(part, change) for part in value) if isinstance(value, tuple) else rewritten(value, change)
        for key, value in _parts(node)
    }
    return change(replace(node, **parts) if parts else node)  # type: ignore[type-var]


def substituted[Changed: Node](whole: Changed, names: Mapping[str, str | Expr]) -> Changed:
    """Renames variables, or replaces them by expressions (which `Code` cannot take)."""

    def change(node: Node) -> Node:
        if isinstance(node, Expr) and node.op == "name" and node.text in names:
            new = names[node.text]
            return replace(node, text=new) if isinstance(new, str) else new
        if isinstance(node, Declare | Loop) and node.name and isinstance(new_name := names.get(node.name), str):
            return replace(node, name=new_name)
        if isinstance(node, Code):
            return replace(node, text=_VARIABLE_IN_CODE.sub(lambda word: str(names.get(word[0], word[0])), node.text))
        return node

    return rewritten(whole, change)


def with_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    """Applies `change` to each list of statements directly in the statement."""
    if isinstance(statement, If):
        return replace(statement, body=change(statement.body), otherwise=change(statement.otherwise))
    if isinstance(statement, Loop | Block | Expanded):
        return replace(statement, body=change(statement.body))
    return statement


def edited(body: Body, edit: Callable[[Statement], Body | None]) -> Body:
    """Replaces each statement for which `edit` has an answer, and looks inside the others."""
    result: list[Statement] = []
    for statement in body:
        new = edit(statement)
        result.extend([with_bodies(statement, lambda inner: edited(inner, edit))] if new is None else new)
    return tuple(result)


def as_parts_of(whole: Statement, body: Body) -> Body:
    def marked(node: Node) -> Node:
        return replace(node, place=whole.place, part_of=whole) if isinstance(node, Statement) else node

    return tuple(rewritten(statement, marked) for statement in body)
