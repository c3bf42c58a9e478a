"""Reads the S-expression that stanc prints for a program into our tree."""

import re
from collections.abc import Iterator
from typing import Any

from bayesmake.program.notes import Place
from bayesmake.program.tree import (
    INT,
    Argument,
    Assign,
    Block,
    Body,
    Command,
    Declare,
    Expr,
    Function,
    If,
    Increment,
    Loop,
    Shape,
    Statement,
    Tilde,
    Tree,
    Type,
    slots,
)

_TOKEN = re.compile(r'[()]|"(?:[^"\\]|\\.)*"|[^\s()]+', re.DOTALL)
_OPERATORS = {
    **{"Plus": "+", "PPlus": "+", "Minus": "-", "PMinus": "-", "Times": "*", "Divide": "/", "IntDivide": "%/%"},
    **{"Modulo": "%", "LDivide": "\\", "EltTimes": ".*", "EltDivide": "./", "Pow": "^", "EltPow": ".^", "PNot": "!"},
    **{"Or": "||", "And": "&&", "Equals": "==", "NEquals": "!=", "Less": "<", "Leq": "<=", "Greater": ">", "Geq": ">="},
}
_CONSTRAINTS = {
    **{"Correlation": "corr_matrix", "Covariance": "cov_matrix", "CholeskyCorr": "cholesky_factor_corr"},
    **{"CholeskyCov": "cholesky_factor_cov", "StochasticRow": "row_stochastic_matrix", "Simplex": "simplex"},
    **{"StochasticColumn": "column_stochastic_matrix", "UnitVector": "unit_vector", "Ordered": "ordered"},
    "PositiveOrdered": "positive_ordered",
}
_RANGES = {"All": ":", "Upfrom": "a:", "Downfrom": ":b", "Between": "a:b"}
_LISTS = {"ArrayExpr": "array", "RowVectorExpr": "row", "TupleExpr": "tuple"}


def parse(dump: str, places: Iterator[Place]) -> Tree:
    """Takes from `places` where each statement starts, blocks and function definitions aside."""
    blocks = [block for key, block in _nested(dump) if key.endswith("block")]
    reader = _Reader(places)
    return Tree(*(reader.body(block[0][0][1]) if block else () for block in blocks))


def _nested(dump: str) -> Any:
    stack: list[list[Any]] = [[]]
    for token in _TOKEN.findall(dump):
        if token == "(":
            stack.append([])
        elif token == ")":
            closed = stack.pop()
            stack[-1].append(closed)
        else:
            stack[-1].append(token)
    return stack[0][0]


def _tagged(node: Any) -> list[Any]:
    return [node] if isinstance(node, str) else node


def _words(tag: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z][a-z]+", tag)]


def _string(atom: str) -> str:
    """Undoes OCaml's escapes, which count bytes in decimal."""

    def byte(found: re.Match[bytes]) -> bytes:
        escape = found[1]
        if escape.isdigit():
            return bytes([int(escape)])
        return b"" if escape.startswith(b"\n") else {b"t": b"\t", b"r": b"\r", b"b": b"\b"}.get(escape, escape)

    return re.sub(rb"\\(\d{3}|\n *|.)", byte, atom[1:-1].encode()).decode(errors="replace")


def _type(node: Any) -> Type:
    match _tagged(node):
        case ["UArray", inner]:
            kind, dims = _type(inner)
            return Type(kind, dims + 1)
        case ["UTuple", members]:
            return Type(f"tuple({slots(map(_type, members))})")
        case other:
            return Type("_".join(_words(other[0])))


def _expr(node: Any) -> Expr:
    (_, content), (_, meta) = node
    type_ = _type(meta[2][1])
    match _tagged(content):
        case ["Variable" | "LVariable", [[_, text], _]]:
            return Expr("name", text, (), type_)
        case ["IntNumeral" | "RealNumeral" | "ImagNumeral" as tag, text]:
            return Expr("literal", text + "i" * (tag == "ImagNumeral"), (), type_)
        case ["Paren" | "Promotion", inner, *_]:
            return _expr(inner)
        case ["FunApp" | "CondDistApp", _, [[_, text], _], args]:
            return Expr("call", text, _exprs(args), type_)
        case ["GetTarget"]:
            return Expr("call", "target")
        case ["BinOp", left, operator, right]:
            return Expr("binary", _OPERATORS[operator], _exprs([left, right]), type_)
        case ["PrefixOp", operator, inner]:
            return Expr("prefix", _OPERATORS[operator], _exprs([inner]), type_)
        case ["PostfixOp", inner, _]:
            return Expr("transpose", "", _exprs([inner]), type_)
        case ["TernaryIf", *args]:
            return Expr("choice", "", _exprs(args), type_)
        case ["Indexed" | "LIndexed", inner, indices]:
            return Expr("index", "", (_expr(inner), *map(_index, indices)), type_)
        case ["TupleProjection" | "LTupleProjection", inner, slot]:
            return Expr("slot", slot, _exprs([inner]), type_)
        case other:
            return Expr(_LISTS[other[0]], "", _exprs(other[1]), type_)


def _exprs(nodes: Any) -> tuple[Expr, ...]:
    return tuple(map(_expr, nodes))


def _index(node: Any) -> Expr:
    tag, *ends = _tagged(node)
    return _expr(ends[0]) if tag == "Single" else Expr("range", _RANGES[tag], _exprs(ends), INT)


def _left(node: Any) -> Expr:
    return _expr(node[1]) if node[0] == "LValue" else Expr("tuple", "", tuple(map(_left, node[1][1])))


def _shape(sized: Any, transformation: Any) -> Shape:
    dims = []
    while _tagged(sized)[0] == "SArray":
        dims.append(_expr(sized[2]))
        sized = sized[1]
    (tag, *sizes), (transform, *limits) = _tagged(sized), _tagged(transformation)
    if tag == "STuple":
        transforms = limits[0] if limits else ["Identity"] * len(sizes[0])
        members = tuple(map(_shape, sizes[0], transforms))
        return Shape(f"tuple({slots(member.type for member in members)})", tuple(dims), slots=members)
    kind = "_".join(_words(tag))
    constraint = f"sum_to_zero_{kind}" if transform == "SumToZero" else _CONSTRAINTS.get(transform)
    bounds = tuple(Expr("bound", word, (_expr(limit),)) for word, limit in zip(_words(transform), limits, strict=False))
    return Shape(kind, tuple(dims), _exprs(size for size in sizes if isinstance(size, list)), constraint, bounds)


class _Reader:
    def __init__(self, places: Iterator[Place]) -> None:
        self._places = places

    def body(self, nodes: Any) -> Body:
        return tuple(statement for node in nodes for statement in self._statements(_tagged(node[0][1])))

    def _scope(self, node: Any) -> Body:
        content = _tagged(node[0][1])
        return self.body(content[1] if content[0] == "Block" else [node])

    def _statements(self, content: list[Any]) -> list[Statement]:
        match content:
            case ["Skip"]:
                return []
            case ["Block", statements]:
                return [Block(self.body(statements))]
            case ["Profile", label, statements]:
                return [Block(self.body(statements), _string(label))]
            case ["FunDef", [_, returns], [_, [[_, text], _]], [_, arguments], [_, body]]:
                given = tuple(Argument(id_[0][1], _type(type_), ad == "DataOnly") for ad, type_, id_ in arguments)
                result = None if returns == "Void" else _type(returns[1])
                return [Function(text, result, given, None if body[0][1] == "Skip" else self._scope(body))]
        place = next(self._places, None)
        if content[0] != "VarDecl":
            return [self._statement(content, place)]
        shape = _shape(content[1][1], content[2][1])
        return [
            Declare(identifier[0][1], shape, _expr(value[0]) if value else None, place=place)
            for (_, identifier), (_, value) in content[4][1]
        ]

    def _statement(self, content: list[Any], place: Place | None) -> Statement:
        match content:
            case ["Assignment", [_, left], [_, operator], [_, value]]:
                sign = "" if operator == "Assign" else _OPERATORS[operator[1]]
                return Assign(_left(left), f"{sign}=", _expr(value), place=place)
            case ["Tilde", [_, left], [_, [[_, family], _]], [_, [_, [suffix, _]]], [_, args], [_, truncation]]:
                density = Expr("call", f"{family}_{suffix[2:].lower()}", _exprs([left, *args]))
                tag, *ends = _tagged(truncation)
                lower = _expr(ends[0]) if tag in ("TruncateUpFrom", "TruncateBetween") else None
                upper = _expr(ends[-1]) if tag in ("TruncateDownFrom", "TruncateBetween") else None
                return Tilde(density, lower, upper, place=place)
            case ["TargetPE" | "JacobianPE" as tag, value]:
                return Increment(_expr(value), _words(tag)[0], place=place)
            case ["NRFunApp", _, [[_, text], _], args]:
                return Command(text, _exprs(args), place=place)
            case ["Print" | "Reject" | "FatalError" as tag, parts]:
                args = (_expr(part) if kind == "PExpr" else Expr("literal", _string(part)) for kind, part in parts)
                return Command("_".join(_words(tag)), tuple(args), place=place)
            case ["IfThenElse", condition, body, otherwise]:
                branches = map(self._scope, [body, *otherwise])
                return If(_expr(condition), *branches, place=place)
            case ["For", [_, [[_, text], _]], [_, lower], [_, upper], [_, body]]:
                return Loop(text, Expr("range", "a:b", _exprs([lower, upper]), INT), self._scope(body), place=place)
            case ["ForEach", [[_, text], _], container, body]:
                return Loop(text, _expr(container), self._scope(body), place=place)
            case ["While", condition, body]:
                return Loop(None, _expr(condition), self._scope(body), place=place)
        return Command(_words(content[0])[0], _exprs(content[1:]), place=place)
