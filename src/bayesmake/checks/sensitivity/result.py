"""Finds what each estimate owes to the priors, and whether a prior and the data disagree."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import softmax

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.sensitivity.weight import Priors, shares

POWERS = (0.99, 1.01)

Reading = Literal["ok", "prior-data conflict", "strong prior, weak likelihood"]


class Sensitivity(Result):
    variable: str
    prior: float
    likelihood: float
    """These say how far the posterior moves as the prior or likelihood is raised to a power (Kallioinen et al., 2024).

    Neither supports a diagnosis: group effects absorb the likelihood's scaling, and any informative prior moves both.
    """
    diagnosis: Reading
    pull: float
    """This is the slope of the posterior mean, in posterior sds, per doubling of the prior's power."""
    prior_share: float | None = None
    """The priors give this share of its posterior precision."""
    prior_share_mcse: float | None = None
    conflict: float | None = None
    """The data lie this far above its own prior, in sds of that distance. It is None if no such prior was tested."""

    @property
    def least_share(self) -> float:
        """Returns the share that Monte Carlo error cannot explain."""
        return (self.prior_share or 0) - 3 * (self.prior_share_mcse or 0)


class SensitivityResult(Result):
    scalars: list[Sensitivity]
    flat_prior: bool
    hierarchical: bool = False
    unexamined: int = 0
    limit: float | None = None
    """A larger `conflict` raises the alarm. It is None in results from 0.1.0, whose diagnoses must not be shown."""
    untested: list[str] = []
    """The priors of these variables could not be tested for a conflict."""
    too_tight: list[str] = []
    """The data narrow the priors of these estimates too little for a conflict to be ruled out."""
    structural: list[str] = []
    """The distribution of these variables is taken as the structure of the model."""
    own_prior: str | None = None
    """This quantity of the user's stood for the log prior."""


def sensitivity(
    names: list[str], values: Floats, log_prior: Floats, log_lik: Floats, priors: Priors, columns: Mapping[str, int]
) -> SensitivityResult:
    """Diagnoses each scalar that varies in chain × draw × scalar `values`. The log densities are chain × draw.

    `columns` says which of the parameters in `priors` a name stands for.
    """
    by_scalar = np.moveaxis(values, -1, 0)
    usable = np.isfinite(by_scalar).all(axis=(1, 2)) & (by_scalar != by_scalar[:, :1, :1]).any(axis=(1, 2))
    by_scalar = by_scalar[usable]
    deviations = by_scalar - by_scalar.mean(axis=(1, 2), keepdims=True)
    pulls = np.log(2) * (deviations * (log_prior - log_prior.mean())).mean(axis=(1, 2)) / by_scalar.std(axis=(1, 2))
    scalars = []
    for name, prior, likelihood, pull, share, mcse in zip(
        np.array(names, dtype=object)[usable],
        _sensitivities(by_scalar, log_prior),
        _sensitivities(by_scalar, log_lik),
        pulls,
        *shares(by_scalar.reshape(-1, log_prior.size).T, priors),
        strict=True,
    ):
        conflict = priors.conflicts.get(columns.get(name, -1))
        numbers = {"prior": prior, "likelihood": likelihood, "prior_share": share, "prior_share_mcse": mcse}
        found = Sensitivity(variable=name, diagnosis="ok", pull=pull, conflict=conflict, **numbers)
        # A conflict comes first, since it inflates the share: the model widens its scales to absorb it.
        if abs(conflict or 0) > priors.limit:
            found.diagnosis = "prior-data conflict"
        elif found.least_share > 0.5:
            found.diagnosis = "strong prior, weak likelihood"
        scalars.append(found)
    return SensitivityResult(
        scalars=scalars,
        flat_prior=_is_flat(log_prior),
        limit=priors.limit,
        untested=priors.untested,
        too_tight=[name for name, column in columns.items() if column in priors.too_tight],
    )


def _is_flat(log_density: Floats) -> bool:
    return bool(np.ptp(log_density) < 1e-9)


def _sensitivities(by_scalar: Floats, log_density: Floats) -> Floats:
    if _is_flat(log_density) or not len(by_scalar):
        return np.zeros(len(by_scalar))
    lower, upper = (np.broadcast_to(_weights(log_density, power), by_scalar.shape) for power in POWERS)
    return array_stats.power_scale_sense(by_scalar, lower, upper, *POWERS)


def _weights(log_density: Floats, power: float) -> Floats:
    # ArviZ refuses to smooth a tail of ties, which needs no smoothing.
    with suppress(ValueError), np.errstate(all="ignore"):
        weights = np.exp(array_stats.power_scale_lw(log_density, alpha=power, axis=(0, 1)))
        if np.isfinite(weights).all():
            return weights
    return softmax((power - 1) * log_density)
