"""Defines the `formula:` and `family:` of a model, as users of R write them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

_NOT_OFFERED = (
    *("skew_normal", "shifted_lognormal", "exgaussian", "wiener", "exponential", "frechet", "gen_extreme_value"),
    *("inverse.gaussian", "von_mises", "asym_laplace", "geometric", "cox", "sratio", "cratio", "acat", "multinomial"),
    *("dirichlet", "logistic_normal", "hurdle_cumulative", "zero_inflated_binomial", "zero_inflated_beta_binomial"),
    *("zero_inflated_beta", "zero_one_inflated_beta", "xbeta", "mixture"),
)
"""These are the other families of brms."""


def _as_we_spell_it(family: Any) -> Any:
    if not isinstance(family, str):
        return family
    name, _, arguments = family.lower().replace("negbinomial", "negative_binomial").partition("(")
    if name.strip() in _NOT_OFFERED:
        raise ValueError(f"formulas do not offer brms's `{name.strip()}` family; write a Stan program for it")
    if arguments.strip(" )"):
        raise ValueError(f"write `family: {name.strip()}`, and give any link under `link:`")
    return name.strip()


def _rejoined(formulas: Any) -> Any:
    """YAML cuts `[y ~ s(x, by = g), sigma ~ g]` at every comma, those within parentheses too."""
    if not isinstance(formulas, list):
        return formulas
    whole: list[str] = []
    for piece in map(str, formulas):
        bare = re.sub(r"""`[^`]*`|"[^"]*"|'[^']*'""", "", whole[-1]) if whole else ""
        if bare.count("(") > bare.count(")"):
            whole[-1] += f", {piece}"
        else:
            whole.append(piece)
    if not whole:
        raise ValueError("write one formula, or a list of them: `[y ~ x, sigma ~ x]`")
    return whole


Formulas = Annotated[str | list[str], BeforeValidator(_rejoined)]
Family = Annotated[
    Literal[
        "gaussian", "student", "bernoulli", "binomial", "beta_binomial", "poisson", "negative_binomial", "gamma",
        "lognormal", "weibull", "beta", "cumulative", "categorical", "zero_inflated_poisson",
        "zero_inflated_negative_binomial", "hurdle_poisson", "hurdle_negative_binomial", "hurdle_gamma",
        "hurdle_lognormal",
    ],
    BeforeValidator(_as_we_spell_it),
]  # fmt: skip
