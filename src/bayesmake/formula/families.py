"""Lists the outcome distributions that a formula may use."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.errors import UserError
from bayesmake.formula.links import LINKS, Curve, Link

Values = Literal["real", "positive", "proportion", "count", "binary", "successes", "ordered", "unordered"]


@dataclass(frozen=True)
class Auxiliary:
    """An auxiliary is a parameter of the family beside its mean."""

    name: str
    meaning: str
    prior: str
    """In this default, `{sd}` is 2.5 sd(y), `{w}` the mean's width, and `{p}` the log of the outcome's precision."""
    link: str = "log"
    """A formula for it has this link."""
    lower: float = 0
    upper: float = np.inf

    @property
    def is_chance_of_zero(self) -> bool:
        return self.link == "logit"


@dataclass(frozen=True)
class Family:
    name: str
    values: Values
    links: tuple[str, ...]
    """The default comes first."""
    distribution: str
    arguments: tuple[str, ...]
    auxiliaries: tuple[Auxiliary, ...] = ()
    glm: str | None = None
    """This is Stan's faster density for the default link, with `{}` for the offsets."""
    derived: tuple[tuple[str, str], ...] = ()
    """These arguments are worked out for each row, from the mean and the auxiliaries."""
    is_of_logs: bool = False
    """If true, the linear predictor is the mean of the outcome's logarithm."""

    @property
    def is_discrete(self) -> bool:
        return self.values not in ("real", "positive", "proportion")

    @property
    def is_proportion(self) -> bool:
        return self.values not in ("real", "positive", "count")

    @property
    def has_categories(self) -> bool:
        return self.values in ("ordered", "unordered")

    @property
    def zeros(self) -> str | None:
        """Returns the auxiliary that gives zero a probability of its own: `zi` or `hu`."""
        return next((each.name for each in self.auxiliaries if each.is_chance_of_zero), None)

    @property
    def variance(self) -> Curve:
        """Gives a row's variance from its mean, up to a factor. It is positive just where the mean is possible."""
        if self.values == "real" or self.is_of_logs:
            return np.ones_like
        if self.is_proportion:
            return _proportion_variance
        return np.positive if self.is_discrete else _square_with_sign


def _proportion_variance(mean: Floats) -> Floats:
    return mean * (1 - mean)


def _square_with_sign(mean: Floats) -> Floats:
    return mean * np.abs(mean)


_REAL = ("identity", "log", "inverse")
_COUNT = ("log", "identity", "sqrt")
_PROPORTION = ("logit", "probit", "cloglog", "cauchit", "log")

_POISSON = Family("poisson", "count", _COUNT, "poisson", ("mu",), glm="poisson_log_glm(X, {}, beta)")
_NEGATIVE_BINOMIAL = Family(
    "negative_binomial",
    "count",
    _COUNT,
    "neg_binomial_2",
    ("mu", "shape"),
    (Auxiliary("shape", "the variance is mean + mean² / shape", "lognormal(1, 2)"),),
    "neg_binomial_2_log_glm(X, {}, beta, shape)",
)
_GAMMA = Family(
    "gamma",
    "positive",
    ("log", "inverse", "identity"),
    "gamma",
    ("shape", "rate"),
    (Auxiliary("shape", "the variance is mean² / shape", "lognormal(1, 2)"),),
    derived=(("rate", "shape ./ mu"),),
)
_LOGNORMAL = Family(
    "lognormal",
    "positive",
    ("identity",),
    "lognormal",
    ("mu", "sigma"),
    (Auxiliary("sigma", "residual sd of the logarithm", "normal(0, {w})"),),
    is_of_logs=True,
)
_ZI = Auxiliary("zi", "the chance of an extra zero", "beta(1, 1)", "logit", upper=1)
_HU = Auxiliary("hu", "the chance of a zero", "beta(1, 1)", "logit", upper=1)


def _with_zeros(kind: str, plain: Family, chance: Auxiliary) -> Family:
    """Its density is a function of the program's own, which stan/formula/zeros.stan.jinja writes."""
    name = f"{kind}_{plain.name}"
    arguments, auxiliaries = (*plain.arguments, chance.name), (*plain.auxiliaries, chance)
    return replace(
        plain,
        name=name,
        links=plain.links[:1],
        distribution=name,
        arguments=arguments,
        auxiliaries=auxiliaries,
        glm=None,
    )


FAMILIES = {
    family.name: family
    for family in [
        Family(
            "gaussian",
            "real",
            _REAL,
            "normal",
            ("mu", "sigma"),
            (Auxiliary("sigma", "residual sd", "normal(0, {sd})"),),
            "normal_id_glm(X, {}, beta, sigma)",
        ),
        Family(
            "student",
            "real",
            _REAL,
            "student_t",
            ("nu", "mu", "sigma"),
            (
                Auxiliary("sigma", "residual scale", "normal(0, {sd})"),
                Auxiliary("nu", "degrees of freedom", "lognormal(1, 2)", "logm1", lower=1),
            ),
        ),
        Family("bernoulli", "binary", _PROPORTION, "bernoulli", ("mu",), glm="bernoulli_logit_glm(X, {}, beta)"),
        Family(
            "binomial",
            "successes",
            _PROPORTION,
            "binomial",
            ("trials", "mu"),
            glm="binomial_logit_glm(trials, X, {}, beta)",
        ),
        Family(
            "beta_binomial",
            "successes",
            _PROPORTION[:-1],
            "beta_binomial",
            ("trials", "a", "b"),
            (Auxiliary("phi", "two trials of a row have the correlation 1 / (1 + phi)", "lognormal(2, 2)"),),
            derived=(("a", "mu .* phi"), ("b", "(1 - mu) .* phi")),
        ),
        _POISSON,
        _NEGATIVE_BINOMIAL,
        _GAMMA,
        _LOGNORMAL,
        Family(
            "weibull",
            "positive",
            ("log",),
            "weibull",
            ("shape", "scale"),
            (Auxiliary("shape", "above 1, the hazard rises with time", "lognormal(0.5, 1)"),),
            derived=(("scale", "mu ./ tgamma(1 + 1 ./ shape)"),),
        ),
        Family(
            "beta",
            "proportion",
            _PROPORTION[:-1],
            "beta_proportion",
            ("mu", "phi"),
            (Auxiliary("phi", "the variance is mean × (1 − mean) / (1 + phi)", "lognormal({p}, 1.5)"),),
        ),
        Family("cumulative", "ordered", ("logit", "probit"), "ordered_logistic", ("mu", "cuts")),
        Family("categorical", "unordered", ("logit",), "categorical_logit", ("mu",)),
        *(_with_zeros("zero_inflated", plain, _ZI) for plain in (_POISSON, _NEGATIVE_BINOMIAL)),
        *(_with_zeros("hurdle", plain, _HU) for plain in (_POISSON, _NEGATIVE_BINOMIAL, _GAMMA, _LOGNORMAL)),
    ]
}


def without_zeros(family: Family) -> Family:
    return FAMILIES[family.name.removeprefix("zero_inflated_").removeprefix("hurdle_")]


def family_and_link(family: str | None, link: str | None, has_trials: bool) -> tuple[Family, Link]:
    chosen = FAMILIES[family or "gaussian"]
    if link is not None and link not in chosen.links:
        offered = ", ".join(f"`{name}`" for name in chosen.links)
        raise UserError(f"`link: {link}` does not go with the {chosen.name} family. Write one of {offered}.")
    if has_trials and chosen.values != "successes":
        raise UserError(f"The formula's outcome has trials, but the family is {chosen.name}. Write `family: binomial`.")
    if chosen.name == "binomial" and not has_trials:
        chosen = FAMILIES["bernoulli"]  # R reads `glm(y ~ x, binomial)` so.
    if chosen.values == "successes" and not has_trials:
        raise UserError(f"The {chosen.name} family needs the trials. Write `successes | trials(n) ~ ...`.")
    if chosen.values == "ordered" and link == "probit":
        chosen = replace(chosen, distribution="ordered_probit")
    return chosen, LINKS[link or chosen.links[0]]
