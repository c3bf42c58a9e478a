"""Reads back an expression that `printing.show` wrote. Stored results hold such text, and open without stanc."""

from functools import cache
from typing import Any

from lark import Lark, Transformer

from bayesmake.program.tree import INT, REAL, Expr

_GRAMMAR = r"""
?start: or | or "?" or ":" start -> choice
!?or: and | or "||" and -> binary
!?and: equal | and "&&" equal -> binary
!?equal: order | equal ("==" | "!=") order -> binary
!?order: sum | order ("<" | "<=" | ">" | ">=") sum -> binary
!?sum: product | sum ("+" | "-") product -> binary
!?product: quotient | product ("*" | "/" | "%" | ".*" | "./") quotient -> binary
!?quotient: signed | quotient ("\\" | "%/%") signed -> binary
!?signed: power | ("-" | "+" | "!") signed -> prefix
!?power: atom | atom ("^" | ".^") signed -> binary
?atom: NAME -> name
    | NUMBER -> literal
    | NAME "(" (start (("," | "|") start)*)? ")" -> call
    | atom "[" position ("," position)* "]" -> index
    | atom "'" -> transpose
    | atom SLOT -> slot
    | "(" start ")"
    | "(" (start ",")+ start? ")" -> tuple
    | "[" (start ("," start)*)? "]" -> row
    | "{" start ("," start)* "}" -> array
?position: start | [start] ":" [start] -> range
NAME: /[A-Za-z_]\w*/
NUMBER: /(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?i?/
SLOT: /\.\d+/
%ignore " "
"""


class _StanTreeBuilder(Transformer):
    def __default__(self, data: str, children: list[Any], meta: Any) -> Expr:
        text = "".join(part for part in children if isinstance(part, str))
        if data == "range":
            text = ":".join(end * (part is not None) for end, part in zip("ab", children, strict=True))
        is_whole = data == "literal" and text.replace("_", "").isdigit()
        parts = tuple(part for part in children if isinstance(part, Expr))
        return Expr(str(data), text.lstrip(".") if data == "slot" else text, parts, INT if is_whole else REAL)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


@cache
def read_expression(text: str) -> Expr:
    """Only the literals of the result have their true types."""
    return _StanTreeBuilder().transform(_parser().parse(text))
