"""Lists the outcome distributions and links that a formula may use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from bayesmake.base.draws import Floats
from bayesmake.base.errors import UserError

Curve = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Link:
    name: str
    stan: str
    """This is Stan text for the mean, with `{}` for the linear predictor."""
    of_mean: Curve
    mean: Curve
    slope: Curve
    """This is the derivative of the mean by the linear predictor."""
    width: float | None = None
    """This is the sd of the default priors on the link's scale, or None if that scale has the outcome's units."""


LINKS = {
    link.name: link
    for link in [
        Link("identity", "{}", np.positive, np.positive, np.ones_like),
        Link("inverse", "inv({})", np.reciprocal, np.reciprocal, lambda eta: -(eta**-2.0)),
        Link("sqrt", "square({})", np.sqrt, np.square, lambda eta: 2 * eta),
        Link("log", "exp({})", np.log, np.exp, np.exp, 1.5),
        Link("logit", "inv_logit({})", logit, expit, lambda eta: expit(eta) * expit(-eta), 2.5),
        Link("probit", "Phi({})", ndtri, ndtr, lambda eta: np.exp(-(eta**2) / 2) / (2 * np.pi) ** 0.5, 1.5),
        Link(
            "cloglog",
            "inv_cloglog({})",
            lambda mean: np.log(-np.log1p(-mean)),
            lambda eta: -np.expm1(-np.exp(eta)),
            lambda eta: np.exp(eta - np.exp(eta)),
            1.5,
        ),
        Link(
            "cauchit",
            "0.5 + atan({}) / pi()",
            lambda mean: np.tan(np.pi * (mean - 0.5)),
            lambda eta: 0.5 + np.arctan(eta) / np.pi,
            lambda eta: 1 / (np.pi * (1 + eta**2)),
            2.5,
        ),
    ]
}


@dataclass(frozen=True)
class Auxiliary:
    name: str
    meaning: str
    prior: str
    """In this default, `{}` stands for 2.5 times the outcome's sd."""
    lower: float = 0


@dataclass(frozen=True)
class Family:
    name: str
    links: tuple[str, ...]
    """The default comes first."""
    declaration: str
    density: str
    glm: str | None
    """This is Stan's faster density for the default link, with `{}` for the offsets."""
    variance: Curve
    """Gives an observation's variance from its mean, up to a factor. It is positive just where the mean is possible."""
    auxiliaries: tuple[Auxiliary, ...] = ()

    @property
    def is_discrete(self) -> bool:
        return " int<" in self.declaration

    @property
    def is_proportion(self) -> bool:
        return self.variance is _proportion_variance


def _proportion_variance(mean: Floats) -> Floats:
    return mean * (1 - mean)


_REAL = ("identity", "log", "inverse")
_COUNT = ("log", "identity", "sqrt")
_PROPORTION = ("logit", "probit", "cloglog", "cauchit", "log")

FAMILIES = {
    family.name: family
    for family in [
        Family(
            "gaussian",
            _REAL,
            "vector[N]",
            "normal(mu, sigma)",
            "normal_id_glm(X, {}, beta, sigma)",
            np.ones_like,
            (Auxiliary("sigma", "residual sd", "normal(0, {})"),),
        ),
        Family(
            "student",
            _REAL,
            "vector[N]",
            "student_t(nu, mu, sigma)",
            None,
            np.ones_like,
            (
                Auxiliary("sigma", "residual scale", "normal(0, {})"),
                Auxiliary("nu", "degrees of freedom", "lognormal(1, 2)", lower=1),
            ),
        ),
        Family(
            "bernoulli",
            _PROPORTION,
            "array[N] int<lower=0, upper=1>",
            "bernoulli(mu)",
            "bernoulli_logit_glm(X, {}, beta)",
            _proportion_variance,
        ),
        Family(
            "binomial",
            _PROPORTION,
            "array[N] int<lower=0>",
            "binomial(trials, mu)",
            "binomial_logit_glm(trials, X, {}, beta)",
            _proportion_variance,
        ),
        Family("poisson", _COUNT, "array[N] int<lower=0>", "poisson(mu)", "poisson_log_glm(X, {}, beta)", np.positive),
        Family(
            "negative_binomial",
            _COUNT,
            "array[N] int<lower=0>",
            "neg_binomial_2(mu, shape)",
            "neg_binomial_2_log_glm(X, {}, beta, shape)",
            np.positive,
            (Auxiliary("shape", "the variance is mean + mean² / shape", "lognormal(1, 2)"),),
        ),
        Family(
            "gamma",
            ("log", "inverse", "identity"),
            "vector<lower=0>[N]",
            "gamma(shape, shape ./ mu)",
            None,
            lambda mean: mean * np.abs(mean),
            (Auxiliary("shape", "the variance is mean² / shape", "lognormal(1, 2)"),),
        ),
        Family(
            "beta",
            _PROPORTION[:-1],
            "vector<lower=0, upper=1>[N]",
            "beta_proportion(mu, phi)",
            None,
            _proportion_variance,
            (Auxiliary("phi", "the variance is mean × (1 − mean) / (1 + phi)", "lognormal(2, 2)"),),
        ),
    ]
}


def family_and_link(family: str | None, link: str | None, has_trials: bool) -> tuple[Family, Link]:
    chosen = FAMILIES[family or "gaussian"]
    if link is not None and link not in chosen.links:
        offered = ", ".join(f"`{name}`" for name in chosen.links)
        raise UserError(f"`link: {link}` does not go with the {chosen.name} family. Write one of {offered}.")
    if has_trials and chosen.name != "binomial":
        raise UserError(f"The formula's outcome has trials, but the family is {chosen.name}. Write `family: binomial`.")
    if chosen.name == "binomial" and not has_trials:
        chosen = FAMILIES["bernoulli"]  # R reads `glm(y ~ x, binomial)` so.
    return chosen, LINKS[link or chosen.links[0]]


def ratio_name(family: Family, link: Link) -> str | None:
    """Returns what the exponential of a coefficient is called, if it means anything."""
    if link.name == "log":
        return "risk ratio" if family.is_proportion else "rate ratio" if family.is_discrete else "mean ratio"
    if link.name == "cloglog" and family.is_discrete:
        return "hazard ratio"
    return "odds ratio" if link.name == "logit" else None
