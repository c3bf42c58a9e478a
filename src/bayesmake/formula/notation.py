"""Reads a prior in Stan's notation, as the row of numbers by which stan/formula/prior.stan knows it."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesmake.base.wording import suggestion
from bayesmake.data.expression import evaluate
from bayesmake.data.operators import single
from bayesmake.data.syntax import parse
from bayesmake.data.value import BadValue, Floats
from bayesmake.formula.terms import split_arguments

LKJ = ("lkj", "lkj_corr", "lkj_corr_cholesky")


@dataclass(frozen=True)
class Prior:
    row: tuple[float, ...]
    """The row has the distribution's number in prior.stan, and then its arguments."""
    centre: float
    width: float
    """The centre and width give a rough normal approximation, which only guides the sampler."""
    lower: float = -math.inf
    upper: float = math.inf
    text: str = ""

    @property
    def padded(self) -> list[float]:
        return [*self.row, 0, 0][:4]

    def within(self, lower: float, upper: float = math.inf) -> "Prior":
        cut = replace(self, lower=max(self.lower, lower), upper=min(self.upper, upper))
        if cut.lower >= cut.upper:
            raise BadValue(f"it allows no value between {lower:g} and {upper:g}")
        return cut


def normal(mu: float, sigma: float) -> Prior:
    return Prior((1, mu, sigma), mu, sigma)


def _gamma(alpha: float, beta: float) -> Prior:
    return Prior((5, alpha, beta), alpha / beta, alpha**0.5 / beta, lower=0)


# Each has Stan's names for its arguments, of which all but the locations and bounds are positive.
_DISTRIBUTIONS: dict[str, tuple[tuple[str, ...], Callable[..., Prior]]] = {
    "normal": (("mu", "sigma"), normal),
    "std_normal": ((), lambda: normal(0, 1)),
    "student_t": (("nu", "mu", "sigma"), lambda nu, mu, sigma: Prior((2, nu, mu, sigma), mu, 2 * sigma)),
    "cauchy": (("mu", "sigma"), lambda mu, sigma: Prior((2, 1, mu, sigma), mu, 3 * sigma)),
    "double_exponential": (("mu", "sigma"), lambda mu, sigma: Prior((3, mu, sigma), mu, 2 * sigma)),
    "logistic": (("mu", "sigma"), lambda mu, sigma: Prior((4, mu, sigma), mu, 2 * sigma)),
    "exponential": (("beta",), lambda beta: _gamma(1, beta)),
    "gamma": (("alpha", "beta"), _gamma),
    "inv_gamma": (("alpha", "beta"), lambda a, b: Prior((6, a, b), b / a, 2 * b / a**1.5, lower=0)),
    "lognormal": (
        ("mu", "sigma"),
        lambda mu, sigma: Prior((7, mu, sigma), math.exp(mu), math.exp(mu + sigma) * sigma, 0),
    ),
    "beta": (("alpha", "beta"), lambda a, b: Prior((8, a, b), a / (a + b), 0.5 / (a + b + 1) ** 0.5, 0, 1)),
    "uniform": (("lower", "upper"), lambda a, b: Prior((9, a, b), (a + b) / 2, (b - a) / 3, a, b)),
}


def as_data(
    name: str, priors: Sequence[Prior], units: Floats | float = 1.0, sampled: str = ""
) -> dict[str, np.ndarray]:
    """Returns the priors as the program takes them, with the bounds of what is sampled in these units."""
    lower, upper = np.reshape([(each.lower, each.upper) for each in priors], (-1, 2)).T / units
    rows = np.reshape([each.padded for each in priors], (-1, 4)).astype(float)
    return {f"{name}_prior": rows, f"{sampled or name}_lower": lower, f"{sampled or name}_upper": upper}


def read_prior(text: str) -> Prior:
    """Reads a prior such as `normal(0, 1)`, or a truncated one such as `normal(0, 1) T[0, ]`."""
    name, arguments, bounds = _parts(text)
    if name in LKJ:
        raise BadValue(f"`{name}` is a prior for correlations, under `cor`")
    if name not in _DISTRIBUTIONS:
        if (whole := name.lower().removeprefix("half").strip("_")) in _DISTRIBUTIONS and whole != name.lower():
            raise BadValue(f"write `{whole}`: a prior is cut at zero for a parameter that must be positive")
        raise BadValue(f"there is no prior `{name}`. {suggestion(name, _DISTRIBUTIONS)}")
    parameters, make = _DISTRIBUTIONS[name]
    if len(arguments) != len(parameters):
        raise BadValue(f"write `{name}({', '.join(parameters)})`, with a number for each")
    for argument, value in zip(parameters, arguments, strict=True):
        if value <= 0 and argument not in ("mu", "lower", "upper"):
            raise BadValue(f"the `{argument}` of `{name}({', '.join(parameters)})` must be above 0")
    try:
        prior = replace(make(*arguments), text=text.strip().rstrip(";"))
    except (OverflowError, ZeroDivisionError):
        raise BadValue("its numbers are too extreme to compute with") from None
    if prior.lower >= prior.upper:
        raise BadValue("the lower bound must come first")
    lower, upper = (
        _number(bound) if bound.strip() else sign * math.inf for bound, sign in zip(bounds, (-1, 1), strict=True)
    )
    return prior.within(lower, upper)


def read_unbounded(text: str) -> Prior:
    prior = read_prior(text)
    if math.isfinite(prior.lower) or math.isfinite(prior.upper):
        raise BadValue("thresholds take a prior with no bounds, such as `normal(0, 5)`")
    return prior


def read_dirichlet(text: str, count: int) -> Floats:
    name, arguments, bounds = _parts(re.sub(r"\(\s*c(\(.*\))\s*\)", r"\1", text[:500]))
    if name != "dirichlet" or len(arguments) not in (1, count) or min(arguments) <= 0 or any(bounds):
        raise BadValue(f"shares take `dirichlet(alpha)`, with one number above 0, or one for each of the {count} steps")
    return np.resize(arguments, count)


def read_lkj(text: str) -> float:
    name, arguments, bounds = _parts(text)
    if name not in LKJ or len(arguments) != 1 or arguments[0] <= 0 or any(bounds):
        raise BadValue(
            "correlations take `lkj_corr(eta)`, with eta above 0; the larger it is, the nearer they are to 0"
        )
    return arguments[0]


def _parts(text: str) -> tuple[str, list[float], tuple[str, str]]:
    found = re.fullmatch(r"(\w+)\s*(\(.*\))(?:\s*T\[([^,]*),([^,]*)\])?;?", text.strip()[:500])
    arguments = found and split_arguments(found[1], found[1] + found[2])
    if not found or arguments is None:
        raise BadValue("write a distribution as Stan does, such as `normal(0, 1)`")
    return found[1], [] if arguments == [""] else list(map(_number, arguments)), (found[3] or "", found[4] or "")


def _number(text: str) -> float:
    try:
        number = single(evaluate(parse(text), {}), "an argument")
    except BadValue:
        number = math.nan
    if not math.isfinite(number):
        raise BadValue(f"`{text.strip()}` must be a finite number")
    return float(number)
