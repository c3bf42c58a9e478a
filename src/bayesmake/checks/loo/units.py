"""Defines the units that are left out, and tells whether two models predict the very same thing."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result

OBSERVATION = "observation"

Positions = NDArray[np.intp]
Scale = Literal[
    "probability",
    "probability given each row's first event",
    "density",
    "partly censored density",
    "joint density of a choice and its time",
]


@dataclass(frozen=True)
class Units:
    """Gathers the terms of an outcome's likelihood into units, both in the order of the user's file."""

    name: str
    terms: Positions
    """These are the terms that count, unit after unit."""
    starts: Positions
    """Each unit starts at this position among them."""

    @classmethod
    def gather(cls, name: str, terms: Positions, members: Positions) -> "Units":
        """Groups terms that are in file order. `members` numbers each one's unit by its first appearance."""
        order = np.argsort(members, kind="stable")
        return cls(name, terms[order], np.flatnonzero(np.diff(members[order], prepend=-1)))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> Positions:
        return np.diff(self.starts, append=len(self.terms))

    def only(self, chosen: Positions) -> "Units":
        """Returns the units with these ascending numbers."""
        members = np.repeat(np.arange(len(self)), self.sizes)
        kept = np.isin(members, chosen)
        return Units.gather(self.name, self.terms[kept], members[kept])

    def summed(self, log_lik: Floats) -> Floats:
        """Sums a draw × term array to draw × unit."""
        taken = log_lik[:, self.terms]
        return taken if len(self) == len(self.terms) else np.add.reduceat(taken, self.starts, axis=1)


class Fingerprint(Result):
    """Two elpd can be compared only if all of this is the same."""

    observations: int
    rows: str
    values: str
    scale: Scale
    units: str
    censored: str = ""
    """This is a digest of the rows that have a probability among densities, or the probability of a tail."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """Drops a field that version 0.1.0 stored."""
        return {key: value for key, value in stored.items() if key != "unverified"}

    def difference(self, other: "Fingerprint") -> str:
        """Returns a clause that says why this cannot be ranked with the other, or "" if it can."""
        if self.observations != other.observations:
            return f"it predicts {self.observations:,} observations, not {other.observations:,}"
        if self.rows != other.rows:
            return "it uses other rows of the file"
        if self.scale != other.scale:
            return f"its likelihood is a {self.scale}, not a {other.scale}"
        if self.censored != other.censored:
            return "other observations are censored in it"
        if self.values != other.values:
            return "its outcome has other values, or is on another scale"
        return "it leaves out another unit" if self.units != other.units else ""


def fingerprint(
    units: Units, rows: Positions, values: Floats, scale: Scale, censored: Positions | None = None
) -> Fingerprint:
    """Identifies what is predicted. `rows` and `values` are in the order of `units.terms`; `censored` picks some."""
    order = np.argsort(rows, kind="stable")
    # A probability does not change when levels are renumbered, as from 0 and 1 to 1 and 2. A density does.
    seen = np.unique(values, return_inverse=True)[1] if scale == "probability" else values.astype(np.float32) + 0.0
    return Fingerprint(
        observations=len(rows),
        rows=_digest(rows[order]),
        values=_digest(seen[order]),
        scale=scale,
        censored=_digest(np.sort(rows[censored])) if censored is not None and len(censored) else "",
        units=_digest(np.concatenate([units.starts, rows])),
    )


def _digest(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values, dtype="<f8")).hexdigest()[:16]
