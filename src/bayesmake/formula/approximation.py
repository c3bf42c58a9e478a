"""Iterates weighted least squares as R's `glm` does, to tell the sampler roughly where the coefficients lie."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bayesmake.data.value import Floats
from bayesmake.formula.families import Family
from bayesmake.formula.links import Link

_MOST_STEPS = 12
_MOST_HALVINGS = 30


@dataclass(frozen=True)
class LinearProblem:
    """A problem is a plain generalised linear model that resembles one linear predictor of the real one."""

    family: Family
    link: Link
    matrix: Floats
    offsets: Floats
    means: Floats
    """This is the outcome on the scale of the family's mean: as a share of the trials, if there are any."""
    weights: Floats
    has_dispersion: bool = False

    @property
    def typical_mean(self) -> float:
        """Returns the outcome's mean, moved off the edge of what is possible if every observation lies there."""
        pad = 0.5 * self.family.is_discrete
        return float((self.means @ self.weights + pad) / (self.weights.sum() + 2 * pad))

    def sd_of(self, values: Floats) -> float:
        """Returns the sd over the rows that count, or 0 if it is undefined."""
        values, weights = values[self.weights > 0], self.weights[self.weights > 0]
        with np.errstate(all="ignore"):
            variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
        return float(np.sqrt(variance)) if np.isfinite(variance) else 0.0

    def fitted(self, prior_rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Returns the coefficients and the root of their precision."""
        guess, root = np.linalg.solve(prior_rows, targets), prior_rows
        for better, root in islice(self.steps(prior_rows, targets, guess), _MOST_STEPS):
            moved, guess = np.linalg.norm(root @ (better - guess)), better
            if moved < 0.1:
                break
        return guess, root

    def steps(self, prior_rows: Floats, targets: Floats, start: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yields ever better coefficients, each with the triangular root of their precision.

        The priors enter as extra rows: `prior_rows @ beta` is near `targets`, give or take 1.
        """
        means, typical, beta = self.means, self.typical_mean, start
        mean = (means + typical) / 2
        with np.errstate(all="ignore"):
            eta = self.link.of_mean(
                mean if self.link.name == "identity" else np.where(mean / typical > 0.1, mean, typical / 10)
            )
        while True:
            with np.errstate(all="ignore"):
                mean = self.link.mean(eta)
                variance = self.family.variance(mean)
                # A row whose mean has been rounded to 0 or 1 has nothing more to say.
                precision = np.where(variance > 0, np.sqrt(self.weights) / np.sqrt(variance), 0)
                residuals = precision * (means - mean)
                dispersion = np.sqrt(np.mean(residuals**2)) if self.has_dispersion else 1
                weights = precision * self.link.slope(eta) / (dispersion or 1)
                working = weights * (eta - self.offsets) + residuals / (dispersion or 1)
                rows = np.block([[self.matrix * weights[:, None], working[:, None]], [prior_rows, targets[:, None]]])
            root = np.linalg.qr(rows, mode="r")[: len(beta)]
            if not np.isfinite(root).all() or not root.diagonal().all():
                return
            proposal = np.linalg.solve(root[:, :-1], root[:, -1])
            for _ in range(_MOST_HALVINGS):
                eta = self.offsets + self.matrix @ proposal
                if self._is_possible(eta):
                    break
                proposal = (proposal + beta) / 2
            beta = proposal
            yield beta, root[:, :-1]

    def _is_possible(self, eta: Floats) -> bool:
        with np.errstate(all="ignore"):
            variance = self.family.variance(self.link.mean(eta))
        return bool(np.isfinite(variance).all() and (variance >= 0).all())


def sampling_basis(
    problem: LinearProblem, prior_rows: Floats, targets: Floats, bounded: np.ndarray
) -> tuple[Floats, Floats]:
    """Returns a guess and a spread, such that `beta = guess + spread @ raw` leaves `raw` about standard normal.

    A bounded coefficient is a plain multiple of its own raw value, which can then carry the bounds.
    """
    guess, root = problem.fitted(prior_rows, targets)
    order, free = np.argsort(bounded, kind="stable"), int((~bounded).sum())
    root = np.linalg.qr(root[:, order], mode="r")
    root *= np.sign(root.diagonal())[:, None]
    root[free:, free:] = np.diag(1 / np.linalg.norm(np.linalg.inv(root[free:, free:]), axis=1))
    back = np.argsort(order)
    spread = np.linalg.inv(root)[back][:, back]
    guess = guess - spread[:, bounded] @ (guess[bounded] / spread.diagonal()[bounded])
    return np.where(bounded, 0, guess), spread
