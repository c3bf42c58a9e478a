"""Turns a tree back into Stan text."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import fields

from bayesmake.program.notes import Place
from bayesmake.program.tree import (
    Assign,
    Block,
    Body,
    Code,
    Command,
    Declare,
    Expanded,
    Expr,
    Function,
    If,
    Increment,
    Loop,
    Shape,
    Statement,
    Tilde,
    Tree,
    slots,
)

Line = tuple[str, Place | None]

_WIDTH = 110
_LEVELS = ["?", "||", "&&", "== !=", "< <= > >=", "+ -", "* / % .* ./", "\\ %/%", "prefix", "^ .^", "atom"]
_STRENGTH = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
CONDITIONAL = re.compile(r"_(lu?p[dm]f|lc?cdf|cdf)$")
_SQUARE = ("corr_matrix", "cov_matrix", "cholesky_factor_corr")
_BRACKETS = {"array": ("{", "}"), "row": ("[", "]"), "tuple": ("(", ")")}


def show(expr: Expr, at_least: str = "?") -> str:
    """Returns the expression's text, in parentheses if it binds more weakly than the given operator."""
    return f"({_bare(expr)})" if _strength(expr) < _STRENGTH[at_least] else _bare(expr)


def atom(expr: Expr) -> str:
    """Returns text that is safe beside any operator."""
    return show(expr, "atom")


def comma_separated(exprs: tuple[Expr, ...]) -> str:
    return ", ".join(map(show, exprs))


def needs_brackets(expr: Expr, position: int) -> bool:
    """Tells whether this one of an expression's parts would, without parentheses, be read as something else."""
    part = expr.args[position]
    match expr.op:
        case "binary" if expr.text not in ("^", ".^"):
            return _strength(part) < _strength(expr) + position
        case "index":
            return position == 0 and (part.op == "transpose" or _strength(part) < _STRENGTH["atom"])
        case "choice":
            return position < 2 and part.op == "choice"
    least = {"range": "*", "bound": "+", "binary": "atom", "prefix": "atom", "transpose": "atom", "slot": "atom"}
    return _strength(part) < _STRENGTH[least.get(expr.op, "?")]


def _strength(expr: Expr) -> int:
    return _STRENGTH[{"binary": expr.text, "choice": "?", "prefix": "prefix"}.get(expr.op, "atom")]


def _bare(expr: Expr) -> str:
    parts = [f"({_bare(part)})" if needs_brackets(expr, at) else _bare(part) for at, part in enumerate(expr.args)]
    match expr.op:
        case "name" | "literal":
            return expr.text
        case "call" if len(parts) > 1 and CONDITIONAL.search(expr.text):
            return f"{expr.text}({parts[0]} | {', '.join(parts[1:])})"
        case "call":
            return f"{expr.text}({', '.join(parts)})"
        case "binary":
            return f" {expr.text} ".join(parts)
        case "prefix":
            return expr.text + parts[0]
        case "transpose":
            return f"{parts[0]}'"
        case "choice":
            return "{} ? {} : {}".format(*parts)
        case "index":
            return f"{parts[0]}[{', '.join(parts[1:])}]"
        case "range":
            return ":".join(parts.pop(0) if end else "" for end in expr.text.split(":"))
        case "slot":
            return f"{parts[0]}.{expr.text}"
        case "bound":
            return f"{expr.text}={parts[0]}"
    opening, closing = _BRACKETS[expr.op]
    return f"{opening}{slots(parts) if expr.op == 'tuple' else ', '.join(parts)}{closing}"


def show_shape(shape: Shape) -> str:
    if shape.slots:
        text = f"tuple({slots(map(show_shape, shape.slots))})"
    else:
        sizes = shape.sizes[:1] if shape.constraint in _SQUARE else shape.sizes
        text = shape.constraint or shape.element
        text += f"<{comma_separated(shape.bounds)}>" * bool(shape.bounds) + f"[{comma_separated(sizes)}]" * bool(sizes)
    return f"array[{comma_separated(shape.dims)}] {text}" if shape.dims else text


def show_statement(statement: Statement) -> str:
    """Writes a statement that holds no others, without its semicolon."""
    match statement:
        case Declare(name, shape, value):
            return f"{show_shape(shape)} {name}" + (f" = {show(value)}" if value else "")
        case Assign(left, operator, value):
            return f"{show(left)} {operator} {show(value)}"
        case Tilde(density, lower, upper):
            limits = ", ".join(show(limit) if limit else "" for limit in (lower, upper))
            text = f"{show(density.args[0])} ~ {density.distribution}({comma_separated(density.args[1:])})"
            return f"{text} T[{limits}]" if lower or upper else text
        case Increment(value, total):
            return f"{total} += {show(value)}"
        case Command("return" | "break" | "continue" as word, args):
            return f"{word} {comma_separated(args)}".strip()
        case Command(name, args):
            return f"{name}({comma_separated(args)})"
    raise TypeError(statement)


def _lines(body: Body, depth: int, around: Place | None) -> Iterator[Line]:
    indent = "  " * depth
    for statement in body:
        place = statement.place or around
        if isinstance(statement, Expanded):
            yield from _lines(statement.original, depth, place)
        elif isinstance(statement, Code):
            yield from ((indent + line, place) for line in textwrap.dedent(statement.text).strip("\n").split("\n"))
        elif isinstance(statement, Function) and statement.body is None:
            yield f"{indent}{_heading(statement)};", place
        elif isinstance(statement, If | Loop | Block | Function):
            yield indent + f"{_heading(statement)} {{".lstrip(), place
            yield from _lines(statement.body or (), depth + 1, place)
            while isinstance(statement, If) and (rest := statement.otherwise):
                statement = rest[0] if len(rest) == 1 and isinstance(rest[0], If) else Block(rest)
                yield f"{indent}}} else " + f"{_heading(statement)} {{".lstrip(), statement.place or place
                yield from _lines(statement.body, depth + 1, place)
            yield f"{indent}}}", None
        else:
            yield f"{indent}{show_statement(statement)};", place


def _heading(statement: If | Loop | Block | Function) -> str:
    if isinstance(statement, If):
        return f"if ({show(statement.condition)})"
    if isinstance(statement, Loop):
        over = show(statement.over)
        return f"for ({statement.name} in {over})" if statement.name else f"while ({over})"
    if isinstance(statement, Block):
        return f"profile({statement.profile})" if statement.profile else ""
    arguments = ", ".join(f"{'data ' * given.data_only}{given.type} {given.name}" for given in statement.arguments)
    return f"{statement.returns or 'void'} {statement.name}({arguments})"


def lines_of(tree: Tree, prefix: str = "") -> list[Line]:
    """Returns the program's lines, each with the user's line that it came from."""
    lines: list[Line] = []
    for block in fields(tree):
        if body := getattr(tree, block.name):
            lines += [(f"{block.name.replace('_', ' ')} {{", None), *_lines(body, 1, None), ("}", None)]
    return [(part, place) for text, place in lines for part in _wrapped(_prefixed(text, prefix))]


def _prefixed(text: str, prefix: str) -> str:
    return re.sub(r'"[^"]*"|\$', lambda found: prefix if found[0] == "$" else found[0], text)


def _wrapped(text: str) -> list[str]:
    if len(text) <= _WIDTH or '"' in text:
        return [text.rstrip()]
    indent = " " * (len(text) - len(text.lstrip()))
    more = indent + ("// " if text.lstrip().startswith("//") else "    ")
    return textwrap.wrap(text, _WIDTH, subsequent_indent=more, break_long_words=False, break_on_hyphens=False)


def text_of(lines: list[Line]) -> str:
    return "".join(f"{text}\n" for text, _ in lines)
