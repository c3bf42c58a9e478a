"""Lists the links between a linear predictor and the parameter that it describes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from bayesmake.base.draws import Floats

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
        Link("logm1", "1 + exp({})", lambda mean: np.log(mean - 1), lambda eta: 1 + np.exp(eta), np.exp, 1.5),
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
