"""Reads what follows the outcome's `|`: its trials, censoring, truncation, weights and standard errors."""

import re
from dataclasses import dataclass, field

from bayesmake.base.wording import listed
from bayesmake.formula.calls import arguments_of
from bayesmake.formula.families import FAMILIES, Family
from bayesmake.formula.terms import Formula, split_arguments, split_sum

MOST_CASES = 20_000
"""Whole weights that add up to no more than this are written out as that many rows."""

_ARGUMENTS = {
    "trials": ("x",),
    "cens": ("x", "y2"),
    "trunc": ("lb", "ub"),
    "weights": ("x",),
    "se": ("x", "sigma"),
    "mi": (),
}
_WITH_TAILS = ("gaussian", "student", "gamma", "lognormal", "weibull")
_FAMILIES = {
    "cens": _WITH_TAILS,
    "trunc": (*_WITH_TAILS, "poisson", "negative_binomial"),
    "se": ("gaussian", "student"),
}
_APART = [("trunc", "cens"), ("trunc", "weights")]
_INSTEAD = {"rate": "Add `offset(log(exposure))` on the right.", "subset": "Use the dataset's `where`."}


@dataclass(frozen=True)
class Additions:
    """Each is held as the text of an expression."""

    trials: str | None = None
    censoring: str | None = None
    interval_end: str | None = None
    limits: dict[str, str] = field(default_factory=dict)
    """This has `lower`, `upper` or both."""
    weights: str | None = None
    errors: str | None = None
    has_sigma: bool = True
    """It is false if the standard errors are all the noise that there is."""
    has_gaps: bool = False


def additions_of(formula: Formula, family: Family) -> Additions:
    given: dict[str, dict[str, str]] = {}
    for part in split_sum(formula.addition) if formula.addition is not None else []:
        function = re.split(r"\W", part)[0]
        if function not in _ARGUMENTS or split_arguments(function, part) is None:
            offered = listed([f"{name}()" for name in _ARGUMENTS], len(_ARGUMENTS), code=True)
            raise formula.error(
                f"`{part}` cannot follow the outcome's `|`. Only {offered} can. {_INSTEAD.get(function, '')}".strip(
                    ". "
                )
            )
        if function in given:
            raise formula.error(f"`{function}()` is given twice")
        if family.name not in _FAMILIES.get(function, FAMILIES):
            suited = listed(_FAMILIES[function], len(FAMILIES))
            raise formula.error(f"`{function}()` does not go with the {family.name} family, only with {suited}")
        given[function] = arguments_of(part, _ARGUMENTS[function], required=function != "trunc")
    for first, second in _APART:
        if first in given and second in given:
            raise formula.error(f"`{first}()` cannot be combined with `{second}()`")
    if given.get("trunc") == {}:
        raise formula.error("`trunc()` needs a limit, as in `trunc(lb = 0)` or `trunc(ub = 100)`")
    if (sigma := given.get("se", {}).get("sigma", "F")) not in ("TRUE", "T", "FALSE", "F"):
        raise formula.error("the `sigma` of `se()` is `TRUE` or `FALSE`")

    def argument(function: str, name: str = "x") -> str | None:
        return given.get(function, {}).get(name)

    limits = {"lower": argument("trunc", "lb"), "upper": argument("trunc", "ub")}
    return Additions(
        trials=argument("trials"),
        censoring=argument("cens"),
        interval_end=argument("cens", "y2"),
        limits={side: limit for side, limit in limits.items() if limit and limit.lstrip("-") != "Inf"},
        weights=argument("weights"),
        errors=argument("se"),
        has_sigma="se" not in given or sigma.startswith("T"),
        has_gaps="mi" in given,
    )
