"""Handles angles, for which a value and that value plus a full turn are one and the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesmake.base.draws import Floats

_SLACK = 0.01
"""This is a share of the turn. Data that were rounded may hold 3.142, or 6.3."""


@dataclass(frozen=True)
class Circle:
    """An outcome's angles are written in one turn: from −π, from 0, or from 0 to 24 hours."""

    start: float
    turn: float

    @classmethod
    def of(cls, angles: Floats, turn: float, lower: float = np.nan, upper: float = np.nan) -> Self:
        """The declared bounds decide. Without them it is the usual turn whose ends are farthest from the data."""
        least, greatest = np.nanmin(angles), np.nanmax(angles)
        centred = (least + greatest - turn) / 2
        for starts in ([lower, upper - turn], [-turn / 2, 0.0]):
            if fitting := [s for s in starts if s - _SLACK * turn <= least and greatest <= s + (1 + _SLACK) * turn]:
                return cls(float(min(fitting, key=lambda start: abs(start - centred))), turn)
        return cls(float(centred), turn)

    def wrapped(self, angles: Floats, is_rounded: bool = False) -> Floats:
        is_inside = np.abs((angles - self.start) / self.turn - 0.5) <= 0.5 + _SLACK * is_rounded
        return np.where(is_inside, angles, self.start + (angles - self.start) % self.turn)

    def mean(self, angles: Floats) -> Floats:
        radians = 2 * np.pi / self.turn
        return self.wrapped(np.arctan2(np.sin(angles * radians).mean(0), np.cos(angles * radians).mean(0)) / radians)

    def near(self, angles: Floats, centre: Floats) -> Floats:
        """Brings each angle within half a turn of the centre, where means and quantiles have their usual meaning."""
        return angles - self.turn * np.round((angles - centre) / self.turn)
