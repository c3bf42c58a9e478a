"""Writes a Stan expression in mathematical notation, as HTML and as LaTeX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from lark import LarkError

from bayesmake.program.expressions import read_expression
from bayesmake.program.printing import CONDITIONAL, needs_brackets
from bayesmake.program.tree import Expr, indexed
from bayesmake.report.latex import escaped

_LETTERS = {escaped(letter).strip("$\\"): letter for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"}
"""Stan programs spell the Greek letters as LaTeX does."""
LONGEST_LATIN_SUBSCRIPT = 3
_OPERATORS = {
    "+": ("+", "+"),
    "-": ("−", "-"),
    "*": ("·", r"\cdot"),
    ".*": ("∘", r"\circ"),
    "/": ("/", "/"),
    "./": ("/", "/"),
    "<=": ("≤", r"\leq"),
    ">=": ("≥", r"\geq"),
    "<": ("<", "<"),
    ">": (">", ">"),
    "==": ("=", "="),
    "!=": ("≠", r"\neq"),
    "&&": ("∧", r"\wedge"),
    "||": ("∨", r"\vee"),
    "|": ("|", r"\mid"),
    "?": ("?", r"\mathbin{?}"),
}


@dataclass(frozen=True)
class Math:
    html: str = ""
    latex: str = ""

    def __add__(self, other: "Math") -> "Math":
        return Math(self.html + other.html, self.latex + other.latex)


COMMA = Math(", ", ", ")
_FUNCTIONS = {"Phi": Math("Φ", r"\Phi"), "tgamma": Math("Γ", r"\Gamma")}


def joined(parts: Iterable[Math], between: Math = COMMA) -> Math:
    parts = list(parts)
    return Math(between.html.join(part.html for part in parts), between.latex.join(part.latex for part in parts))


def word(text: str) -> Math:
    return Math(escape(text), f"\\textrm{{{escaped(text)}}}")


def bracketed(inner: Math, pair: str = "()") -> Math:
    start, end = (Math(mark, f"\\{mark}" if pair == "{}" else mark) for mark in pair)
    return start + inner + end


def raised(power: Math) -> Math:
    return Math(f"<sup>{power.html}</sup>", f"{{}}^{{{power.latex}}}")


def lowered(index: Math) -> Math:
    return Math(f"<sub>{index.html}</sub>", f"_{{{index.latex}}}")


def symbol_parts(name: str) -> tuple[str, str]:
    """Returns a name's letter and subscript: μ and α for `mu_alpha`. A name that is a word stays whole."""
    found = re.fullmatch(r"([A-Za-z]+?)(?:_?(\d+)|_([A-Za-z0-9]+))?", name)
    if not found:
        return name, ""
    below = found[2] or found[3] or ""
    if found[1] not in _LETTERS and (len(found[1]) > 1 or len(below) > LONGEST_LATIN_SUBSCRIPT):
        return name, ""
    return _LETTERS.get(found[1], found[1]), _LETTERS.get(below, below)


def _letters(text: str) -> Math:
    if text.isdigit():
        return Math(text, text)
    latex = f"{escaped(text).strip('$')} " if len(text) == 1 else f"\\textit{{{escaped(text)}}}"
    return Math(f"<i>{escape(text)}</i>", latex)


def symbol(name: str, index: Math | None = None) -> Math:
    letter, below = symbol_parts(name)
    lower = joined(filter(None, [_letters(below) if below else None, index]), Math(",", ","))
    return _letters(letter) + (lowered(lower) if lower.html else Math())


def expression(stan: str) -> Math:
    """A statement that is no expression, such as an assignment from a `_lp` function, stays as it is."""
    try:
        return _math(read_expression(stan))
    except LarkError:
        return word(stan)


def _operator(sign: str, gap: str) -> Math:
    if sign not in _OPERATORS:
        return word(f"{gap}{sign}{gap}")
    html, latex = _OPERATORS[sign]
    return Math(f"{gap}{escape(html)}{gap}", f" {latex} ")


def _math(expr: Expr, is_small: bool = False) -> Math:
    """In a subscript or a power, which `is_small`, operators have no space around them and indices stay in line."""
    gap, comma = ("", Math(",", ",")) if is_small else (" ", COMMA)

    def part(position: int) -> Math:
        inner = _math(expr.args[position], is_small)
        return bracketed(inner) if needs_brackets(expr, position) else inner

    if expr.op == "index" and not is_small and indexed(expr)[0].op == "name":
        base, indices = indexed(expr)
        return symbol(base.text, joined((_math(index, True) for index in indices), Math(",", ",")))
    if expr.op == "binary" and expr.text in ("^", ".^"):
        return part(0) + raised(_math(expr.args[1], True))
    parts = [part(position) for position in range(len(expr.args))]
    match expr.op:
        case "name":
            return symbol(expr.text)
        case "literal":
            return Math(expr.text, expr.text.replace("_", ""))
        case "binary":
            return joined(parts, _operator(expr.text, gap))
        case "prefix":
            return _operator(expr.text, "") + parts[0]
        case "transpose":
            return parts[0] + raised(Math("T", r"\top"))
        case "choice":
            return parts[0] + _operator("?", gap) + parts[1] + Math(" : ", " : ") + parts[2]
        case "range":
            return joined((parts.pop(0) if end else Math() for end in expr.text.split(":")), Math(":", ":"))
        case "index":
            return parts[0] + bracketed(joined(parts[1:], comma), "[]")
        case "slot":
            return parts[0] + word(f".{expr.text}")
        case "call":
            if len(parts) > 1 and CONDITIONAL.search(expr.text):
                return _call(expr, parts[0] + _operator("|", gap) + joined(parts[1:], comma))
            return _call(expr, joined(parts, comma))
    return bracketed(joined(parts, comma), {"array": "{}", "row": "[]", "tuple": "()"}[expr.op])


def _call(call: Expr, inner: Math) -> Math:
    function, is_simple = call.text, [each.op for each in call.args] in (["name"], ["index"], ["literal"])
    if function == "square":
        return (inner if is_simple else bracketed(inner)) + raised(Math("2", "2"))
    if function in ("to_vector", "to_array_1d", "to_row_vector") and is_simple:
        return inner
    if function in ("inv_logit", "inv_cloglog"):
        return word(function.removeprefix("inv_")) + raised(Math("−1", "-1")) + bracketed(inner)
    return _FUNCTIONS.get(function, word(function)) + bracketed(inner)


_NAMES = {
    "lognormal": "LogNormal",
    "student_t": "Student-t",
    "multi_student_t": "MultiStudent-t",
    "neg_binomial": "NegativeBinomial",
    "neg_binomial_2": "NegativeBinomial2",
    "double_exponential": "Laplace",
    "lkj_corr": "LKJ",
    "lkj_corr_cholesky": "LKJCholesky",
    "inv_gamma": "InverseGamma",
    "inv_wishart": "InverseWishart",
}
_LINKED = {
    "bernoulli_logit": ("bernoulli", 0, "inv_logit"),
    "binomial_logit": ("binomial", 1, "inv_logit"),
    "categorical_logit": ("categorical", 0, "softmax"),
    "multinomial_logit": ("multinomial", 0, "softmax"),
    "poisson_log": ("poisson", 0, "exp"),
    "neg_binomial_2_log": ("neg_binomial_2", 0, "exp"),
}
"""Stan folds some links into the distribution: the plain one, the argument concerned, and the inverse link."""


def distribution(name: str, arguments: list[str]) -> Math:
    arguments = list(arguments)
    if name == "std_normal":
        name, arguments = "normal", ["0", "1"]
    if name == "ordered_logistic_glm":
        name, arguments = "ordered_logistic", [f"({arguments[0]}) * ({arguments[1]})", *arguments[2:]]
    elif name.removesuffix("_glm") in ("normal_id", *_LINKED) and name.endswith("_glm"):
        name, at = name.removesuffix("_glm").removesuffix("_id"), int(name.startswith("binomial"))
        design, intercept, slopes = arguments[at : at + 3]
        arguments[at : at + 3] = [f"{intercept} + ({design}) * ({slopes})"]
    if name in _LINKED:
        name, at, inverse = _LINKED[name]
        arguments[at] = f"{inverse}({arguments[at]})"
    title = _NAMES.get(name) or "".join(piece[:1].upper() + piece[1:] for piece in name.split("_"))
    return word(title) + bracketed(joined(map(expression, arguments)))
