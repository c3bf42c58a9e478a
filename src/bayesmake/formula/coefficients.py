"""Relates a formula's coefficients as its program samples them to the centred ones that have the priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, Floats, declared_name

SAMPLED, CENTRED = "beta_raw", "beta_centred"
_ESTIMATES = {SAMPLED: "beta", "sd_raw": "sds", "partial": "cors", "sigma_raw": "sigma", "cuts_centred": "cuts"}
_NORMAL, _FLAT = 1, (9, 0, 1, 0)
"""These are a kind of prior and a whole prior, as the program takes them."""


def reported_column(column: str) -> str:
    """Returns the column of the estimate that a hidden parameter stands for."""
    name = declared_name(column)
    return column.replace(name, _ESTIMATES.get(name, name), 1)


@dataclass(frozen=True)
class Coefficients:
    data: Mapping[str, np.ndarray]

    def centred(self, draws: Draws) -> Floats:
        return draws[CENTRED].reshape(draws.count, -1)

    def sampled(self, centred: Floats) -> Floats:
        raw = self.raw(np.linalg.solve(self.data["centring"], centred.T).T)
        return raw.clip(self.data["beta_raw_lower"], self.data["beta_raw_upper"])

    def raw(self, beta: Floats) -> Floats:
        """Gives the sampled values behind the reported ones, which lie along the last axis."""
        return np.linalg.solve(self.data["beta_spread"], (beta - self.data["beta_guess"])[..., None])[..., 0]

    @property
    def units(self) -> Floats:
        """Gives the size of each coefficient when the sampled one is 1."""
        return self.data["beta_spread"].diagonal()

    def normal_priors(self) -> dict[int, tuple[float, float]]:
        """Gives the mean and sd, by position, of those priors that are normal."""
        return {at: (mean, sd) for at, (kind, mean, sd, _) in enumerate(self.data["beta_prior"]) if kind == _NORMAL}

    def with_flat_priors(self, positions: list[int]) -> dict[str, Any]:
        """Gives the changes to the data that free these coefficients."""
        priors = self.data["beta_prior"].copy()
        priors[positions] = _FLAT
        return {"beta_prior": priors}
