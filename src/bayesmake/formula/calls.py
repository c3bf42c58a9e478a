"""Reads the calls that mean something only to a formula, such as `s(x)`, and knows those of brms that it lacks."""

import re
from dataclasses import dataclass

from bayesmake.base.errors import UserError
from bayesmake.base.wording import quoted
from bayesmake.formula.terms import split_arguments

_OTHER_SMOOTHS = "for a curve, write `s(x)` or `poly(x, 3)`"
_NOT_OFFERED = {
    **dict.fromkeys(["te", "ti", "t2", "gp", "bs", "ns"], _OTHER_SMOOTHS),
    **dict.fromkeys(["gr", "mm", "mmc"], "a grouping term takes plain columns, as in `(1 | group)`"),
    **dict.fromkeys(["me", "cs", "ar", "ma", "arma", "cosy", "unstr", "car", "sar", "fcor"], "write a Stan program"),
    **dict.fromkeys(["mvbind", "mvbf"], "give each outcome a model of its own"),
    **dict.fromkeys(["bf", "brmsformula", "lf", "nlf"], "list the formulas: `formula: [y ~ x, sigma ~ x]`"),
    **dict.fromkeys(["frailty", "cluster"], "write `(1 | group)`"),
    "pspline": _OTHER_SMOOTHS,
    "strata": "give the shape a formula of its own: `shape ~ group`",
    "Surv": "write `time | cens(status == 0) ~ ...`, with the condition under which a time is censored in your data",
}
_ARGUMENTS = {"s": ("x", "by", "k", "bs"), "mo": ("x",), "mi": ("x",)}
USUAL_BASIS, LARGEST_BASIS = 10, 100


@dataclass(frozen=True)
class Special:
    """A special variable is a smooth, a monotonic effect, or a predictor with gaps."""

    function: str
    x: str
    by: str | None = None
    size: int | None = None
    """This is a smooth's `k`, if it is given."""


def why_no_value(function: str) -> str | None:
    """Says why a function that only formulas know cannot be worked out inside an expression."""
    if function in _ARGUMENTS:
        return f"`{function}()` is a term of its own, and cannot stand inside another call or on the left"
    if function in ("cens", "trials", "weights", "se"):
        return f"`{function}()` belongs on the left, after a bar: `y | {function}(…) ~ x`"
    return f"formulas do not offer `{function}()`; {_NOT_OFFERED[function]}" if function in _NOT_OFFERED else None


def arguments_of(text: str, names: tuple[str, ...], required: int = 1) -> dict[str, str]:
    """Matches a call's arguments as R does: by name, and the rest in order."""
    function = text.partition("(")[0]
    parts = [part for part in split_arguments(function, text) or [] if part]
    pairs = [re.fullmatch(r"([\w.]+) = (.+)", part, re.DOTALL) for part in parts]
    named = {pair[1]: pair[2] for pair in pairs if pair}
    unnamed = (part for part, pair in zip(parts, pairs, strict=True) if not pair)
    found = named | dict(zip((name for name in names if name not in named), unnamed, strict=False))
    if len(found) < len(parts) or not set(names[:required]) <= found.keys() <= set(names):
        raise UserError(f"In the formula's `{text}`: `{function}()` takes {quoted(names) or 'no arguments'}.")
    return found


def special(variable: str) -> Special | None:
    function = variable.partition("(")[0]
    if function not in _ARGUMENTS or split_arguments(function, variable) is None:
        return None
    given = arguments_of(variable, _ARGUMENTS[function])
    problem = None
    if "by" in given and f"by = {given['by']}" not in variable:
        problem = "a smooth is of one variable. For a curve in each group, write `s(x, by = group)`"
    elif given.get("bs", "tp").strip("\"'") != "tp":
        problem = "the only basis is the thin plate spline, `tp`. For a varying effect, write `(1 | group)`"
    elif given.get("k", "3") not in map(str, range(3, LARGEST_BASIS + 1)):
        problem = f"`k` must be a whole number from 3 to {LARGEST_BASIS}"
    if problem:
        raise UserError(f"In the formula's `{variable}`: {problem}.")
    return Special(function, given["x"], given.get("by"), int(given["k"]) if "k" in given else None)


def special_of(function: str, variable: str) -> Special | None:
    return found if (found := special(variable)) and found.function == function else None


def inside(variable: str) -> list[str]:
    """Returns the expressions that a variable is made of, which for most is the variable itself."""
    return list(filter(None, [found.x, found.by])) if (found := special(variable)) else [variable]
