"""A Stan expression in mathematical notation, as HTML and as LaTeX."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape

from bayesmake.report.latex import escaped

_GREEK = [
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu"),
    *("xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"),
]
_LETTERS = {
    name: unicodedata.lookup(f"greek {'small' if name.islower() else 'capital'} letter {name.replace('mbd', 'md')}")
    for name in _GREEK
}
LONGEST_LATIN_SUBSCRIPT = 3
_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|\.[*/^]|[<>=!]=|&&|\|\||%/%|\S")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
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


def joined(parts: Iterable[Math], between: Math = COMMA) -> Math:
    parts = list(parts)
    return Math(between.html.join(part.html for part in parts), between.latex.join(part.latex for part in parts))


def word(text: str) -> Math:
    return Math(escape(text), f"\\textrm{{{escaped(text)}}}")


def bracketed(inner: Math, opening: str = "(") -> Math:
    start, end = (f"\\{mark}" if opening == "{" else mark for mark in (opening, _CLOSING[opening]))
    return Math(f"{opening}{inner.html}{_CLOSING[opening]}", f"{start}{inner.latex}{end}")


def raised(power: Math) -> Math:
    return Math(f"<sup>{power.html}</sup>", f"{{}}^{{{power.latex}}}")


def symbol_parts(name: str) -> tuple[str, str]:
    """A name's letter and subscript: μ and α for `mu_alpha`. A name that is a word stays whole."""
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
    return _letters(letter) + (Math(f"<sub>{lower.html}</sub>", f"_{{{lower.latex}}}") if lower.html else Math())


@dataclass
class _Group:
    opening: str
    items: list["str | _Group"]


def _nested(tokens: Iterator[str], closing: str = "") -> list[str | _Group]:
    items: list[str | _Group] = []
    for token in tokens:
        if token == closing:
            break
        items.append(_Group(token, _nested(tokens, _CLOSING[token])) if token in _CLOSING else token)
    return items


def expression(stan: str) -> Math:
    return _sequence(_nested(iter(_TOKEN.findall(stan))), in_subscript=False)


def _sequence(items: list[str | _Group], in_subscript: bool) -> Math:
    parts: list[Math] = []
    waiting, after_value = items[::-1], False
    while waiting:
        item = waiting.pop()
        if isinstance(item, str) and item in _OPERATORS:
            html, latex = _OPERATORS[item]
            gap = " " if after_value and not in_subscript else ""
            parts.append(Math(f"{gap}{escape(html)}{gap}", f" {latex} "))
        elif item in ("^", ".^") and waiting:
            sign = [Math("−", "-")] if waiting[-1] == "-" and waiting.pop() else []
            parts.append(raised(joined([*sign, _value(waiting.pop(), waiting, in_subscript=True)], Math())))
        elif item == "'":
            parts.append(raised(Math("T", r"\top")))
        elif item == ":" and "?" in items:
            parts.append(Math(" : ", " : "))
        elif item == ",":
            parts.append(Math(",", ",") if in_subscript else COMMA)
        else:
            parts.append(_value(item, waiting, in_subscript))
        after_value = isinstance(item, _Group) or (item not in _OPERATORS and item not in (",", ":"))
    return joined(parts, Math())


def _value(item: str | _Group, waiting: list[str | _Group], in_subscript: bool) -> Math:
    """One operand, which takes from `waiting` the arguments or indices that follow it."""
    if isinstance(item, _Group):
        return bracketed(_sequence(item.items, in_subscript), item.opening)
    if not item[0].isalpha():
        return Math(escape(item), item) if item[0] in "0123456789.:" else word(item)
    if waiting and isinstance(following := waiting[-1], _Group) and following.opening == "(":
        waiting.pop()
        return _call(item, following.items, in_subscript)
    indices = []
    while not in_subscript and waiting and isinstance(following := waiting[-1], _Group) and following.opening == "[":
        waiting.pop()
        indices.append(_sequence(following.items, in_subscript=True))
    return symbol(item, joined(indices, Math(",", ",")) if indices else None)


def _call(function: str, arguments: list[str | _Group], in_subscript: bool) -> Math:
    inner = _sequence(arguments, in_subscript)
    is_simple = len(arguments) == 1 or (len(arguments) == 2 and getattr(arguments[1], "opening", "") == "[")
    operand = inner if is_simple else bracketed(inner)
    if function == "square":
        return operand + raised(Math("2", "2"))
    if function in ("to_vector", "to_array_1d", "to_row_vector") and is_simple:
        return inner
    if function in ("inv_logit", "inv_cloglog"):
        return word(function.removeprefix("inv_")) + raised(Math("−1", "-1")) + bracketed(inner)
    return (Math("Φ", r"\Phi") if function == "Phi" else word(function)) + bracketed(inner)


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
        name, arguments = "ordered_logistic", [f"{_factor(arguments[0])} * {_factor(arguments[1])}", *arguments[2:]]
    elif name.removesuffix("_glm") in ("normal_id", *_LINKED) and name.endswith("_glm"):
        name, at = name.removesuffix("_glm").removesuffix("_id"), int(name.startswith("binomial"))
        design, intercept, slopes = arguments[at : at + 3]
        arguments[at : at + 3] = [f"{intercept} + {_factor(design)} * {_factor(slopes)}"]
    if name in _LINKED:
        name, at, inverse = _LINKED[name]
        arguments[at] = f"{inverse}({arguments[at]})"
    title = _NAMES.get(name) or "".join(piece[:1].upper() + piece[1:] for piece in name.split("_"))
    return word(title) + bracketed(joined(map(expression, arguments)))


def _factor(stan: str) -> str:
    items = _nested(iter(_TOKEN.findall(stan)))
    return f"({stan})" if any(item in ("+", "-", "?") for item in items) else stan
