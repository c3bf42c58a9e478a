"""Parses the subset of R in which expressions and dump files are written. The text is never run."""

import functools
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import lark
import numpy as np

from bayesmake.base.wording import shortened
from bayesmake.data.value import BadValue, Value, numbers

DEEPEST = 100

_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_ELEMENT = rf"\s*+(?:-?{_DECIMAL}L?|NA|-?Inf)\s*+"
_NAME = r"(?:[^\W\d_]|\.(?![0-9]))[\w.]*"

# Operators bind as in R. A `c(…)` of plain numbers is one token, which makes a large dump quick to read.
_GRAMMAR = rf"""
dump: (assignment | ";")*
assignment: key ("<-" | "=") expression

?expression: conjunction | expression OR conjunction -> binary
?conjunction: negation | conjunction AND negation -> binary
?negation: comparison | NOT negation -> unary
?comparison: sum | sum COMPARE sum -> binary
?sum: product | sum SIGN product -> binary
?product: special | product TIMES special -> binary
?special: range | special SPECIAL range -> binary
?range: signed | range COLON signed -> binary
?signed: power | SIGN signed -> unary
?power: postfix | postfix POWER signed -> binary
?postfix: atom
    | postfix "[" subscript ("," subscript)* "]" -> index
    | postfix "$" key -> member
?atom: NUMBER -> number
    | NUMBERS -> vector
    | STRING -> string
    | NAME -> name
    | QUOTED_NAME -> name
    | NAME "(" (argument ("," argument)*)? ")" -> call
    | "(" expression ")"
?subscript: [expression]
argument: expression | key "=" expression
?key: NAME | QUOTED_NAME | STRING

OR: /\|\|?/
AND: /&&?/
NOT: "!"
COMPARE: /[<>=!]=|>|<(?!-)/
SIGN: "+" | "-"
TIMES: /\*(?!\*)|\//
SPECIAL: /%(in|\/)?%/
COLON: ":"
POWER: "^" | "**"
NUMBERS.2: /c\({_ELEMENT}(?:,{_ELEMENT})*+\)/
NUMBER: /0[xX][0-9a-fA-F]+\.?[0-9a-fA-F]*(?:[pP][-+]?[0-9]{{1,4}})?L?|{_DECIMAL}L?/
NAME: /{_NAME}/
QUOTED_NAME: /`[^`]+`/
STRING: /"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'/s
%ignore /\s+|#[^\n]*/
"""

_CONSTANTS = {
    "TRUE": numbers(1, "logical"),
    "FALSE": numbers(0, "logical"),
    "NULL": numbers([], "logical"),
    "Inf": numbers(np.inf),
    **dict.fromkeys(["NA", "NA_character_"], numbers(np.nan, "logical")),
    **dict.fromkeys(["NaN", "NA_integer_", "NA_real_"], numbers(np.nan)),
}
_SYNONYMS = {"||": "|", "&&": "&", "**": "^"}
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True)
class Literal:
    value: Value
    is_integer: bool = False


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """A call is a function, an operator, or `[` with None for each empty subscript."""

    function: str
    arguments: tuple[Any, ...]
    keywords: tuple[str | None, ...]
    depth: int


Node = Literal | Name | Call


@functools.lru_cache(maxsize=4096)
def parse(expression: str) -> Node:
    # Most expressions are one name or one count, and need not pay for building the parser.
    if re.fullmatch(_NAME, expression):
        return _RTreeBuilder().name([expression])
    if re.fullmatch("[0-9]+", expression):
        return _RTreeBuilder().number([expression])
    try:
        return _parser().parse(expression, start="expression")
    except lark.UnexpectedInput as error:
        if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
            raise BadValue("the expression ends too soon; is a bracket or a value missing?") from None
        rest = expression[error.pos_in_stream or 0 :]
        raise BadValue(f"cannot read the expression from `{shortened(rest, 30)}` on. {_advice(rest)}") from None


def parse_dump(source: str) -> list[tuple[str, Node, int]]:
    """Gives each assignment's name, value and line."""
    try:
        return _parser().parse(source, start="dump").children
    except lark.UnexpectedInput as error:
        raise BadValue(f"line {error.line} is not a plain assignment of values") from None


def walk(node: Node | None) -> Iterator[Node]:
    if node is not None:
        yield node
        for argument in node.arguments if isinstance(node, Call) else ():
            yield from walk(argument)


def renamed(node: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(node, Call):
        return replace(node, arguments=tuple(renamed(argument, rename) for argument in node.arguments))
    return Name(rename(node.name)) if isinstance(node, Name) else node


def outline(node: Node | None) -> Hashable:
    """Gives a key that is equal for two expressions that differ only in spaces, quotes and the spelling of numbers."""
    if isinstance(node, Call):
        return node.function, node.keywords, tuple(map(outline, node.arguments))
    return (node.value.kind, node.value.data.tobytes(), *node.value.levels) if isinstance(node, Literal) else node


def names_in(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def functions_in(node: Node) -> set[str]:
    return {part.function for part in walk(node) if isinstance(part, Call)}


def _advice(rest: str) -> str:
    for start, advice in {
        "=": "To compare, write `==`.",
        "<-": "To compare with a negative number, write `< -`.",
        r"and\b": "Write `&` for and.",
        r"or\b": "Write `|` for or.",
        r"in\b": "Write `x %in% c(1, 2)`.",
        "[<>]": "Write `a < x & x < b` for a range.",
        "[“”‘’]": "Use straight quotes.",
    }.items():
        if re.match(start, rest):
            return advice
    return "Put text in quotes, and a name that has spaces or signs in back-quotes."


def _unquoted(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1][0] in "01234567":
            return chr(int(match[1], 8))
        code = match[1].strip("uUx{}")
        return chr(min(int(code, 16), 0x10FFFF)) if len(match[1]) > 1 else _ESCAPES.get(match[1], match[1])

    if token[0] not in "\"'`":
        return str(token)
    escape = r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[uU]\{[0-9a-fA-F]{1,8}\}|.)"
    return re.sub(escape, unescape, token[1:-1], flags=re.DOTALL).encode("utf-8", "replace").decode("utf-8")


def _call(function: str, arguments: list[Any], keywords: list[str | None] | None = None) -> Call:
    depth = 1 + max((argument.depth for argument in arguments if isinstance(argument, Call)), default=0)
    if depth > DEEPEST:
        raise BadValue(f"it is nested more than {DEEPEST} deep, which is the limit")
    function = _SYNONYMS.get(function, str(function))
    return Call(function, tuple(arguments), tuple(keywords or [None] * len(arguments)), depth)


class _RTreeBuilder(lark.Transformer):
    def assignment(self, parts: list[Any]) -> tuple[str, Node, int]:
        return _unquoted(parts[0]), parts[1], parts[0].line

    def binary(self, parts: list[Any]) -> Node:
        return _call(parts[1], [parts[0], parts[2]])

    def unary(self, parts: list[Any]) -> Node:
        return _call(parts[0], parts[1:])

    def index(self, parts: list[Any]) -> Node:
        return _call("[", parts)

    def member(self, parts: list[Any]) -> Node:
        if not isinstance(parts[0], Name):
            raise BadValue("`$` must follow the name of a list")
        return Name(f"{parts[0].name}${_unquoted(parts[1])}")

    def call(self, parts: list[Any]) -> Node:
        return _call(parts[0], [node for _, node in parts[1:]], [keyword for keyword, _ in parts[1:]])

    def argument(self, parts: list[Any]) -> tuple[str | None, Node]:
        return _unquoted(parts[0]) if len(parts) == 2 else None, parts[-1]

    def number(self, parts: list[Any]) -> Node:
        digits = parts[0].removesuffix("L")
        try:
            number = float.fromhex(digits) if digits[:2] in ("0x", "0X") else float(digits)
        except OverflowError:
            number = np.inf
        return Literal(numbers(number), digits.isdigit())

    def vector(self, parts: list[Any]) -> Node:
        return Literal(numbers(parts[0][2:-1].replace("L", "").replace("NA", "nan").replace(",", " ").split()))

    def string(self, parts: list[Any]) -> Node:
        return Literal(Value(np.ones(1), "text", [_unquoted(parts[0])]))

    def name(self, parts: list[Any]) -> Node:
        return Literal(_CONSTANTS[parts[0]]) if parts[0] in _CONSTANTS else Name(_unquoted(parts[0]))


@functools.cache
def _parser() -> Any:
    return lark.Lark(_GRAMMAR, parser="lalr", start=["expression", "dump"], transformer=_RTreeBuilder())
