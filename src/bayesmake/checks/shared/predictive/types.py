"""Defines what the predictive checks take in, and the pieces that they store for their figures."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.engine.circle import Circle

Support = Literal["continuous", "count", "binary", "ordinal", "categorical"]
Numbers = Annotated[list[float], BeforeValidator(lambda values: np.asarray(values, dtype=float).tolist())]

NUMERIC = ("continuous", "count")
MOST_LEVELS = 30
"""An axis can name this many levels. More are put in order of size, and go unnamed."""
_MOST_SHARES = 4


@dataclass(frozen=True)
class Observations:
    """Holds a number for each term of one outcome, or of one component of a multivariate outcome."""

    name: str
    support: Support
    values: Floats
    trials: Floats | None = None
    levels: list[str] | None = None
    """These are the user's names for the categories, in the order of their codes."""
    places: Callable[[list[int]], list[str]] = lambda terms: [f"observation {term + 1}" for term in terms]
    """This says where given terms are in the user's file."""
    circle: Circle | None = None
    """If the values are angles, this is the turn that they are written in."""
    spans: Floats | None = None
    """If some values are censored, this has the least and the greatest that each could have been."""

    def only(self, kept: np.ndarray) -> "Observations":
        return replace(
            self,
            values=self.values[kept],
            trials=None if self.trials is None else self.trials[kept],
            spans=None if self.spans is None else self.spans[kept],
            places=lambda terms: self.places(kept[terms].tolist()),
        )

    @property
    def is_numeric(self) -> bool:
        return self.support in NUMERIC

    @property
    def first_code(self) -> int:
        return 0 if self.support == "binary" else 1

    def categories(self, *simulated: np.ndarray) -> list[str]:
        """Returns the name of each category, up to the highest that is named, observed or simulated."""
        named = self.levels or []
        highest = 1 if self.support == "binary" else max(int(codes.max()) for codes in (self.values, *simulated))
        return [*named, *map(str, range(self.first_code + len(named), highest + 1))]

    def modelled_categories(self, count: int | None) -> list[str]:
        """Names the categories of which the model gives `count` probabilities. Other outcomes have none."""
        return self.categories(np.array([count or 1]))[:count] if self.support in ("ordinal", "categorical") else []

    def commonest(self, most: int) -> list[int]:
        """Returns the codes of the categories that were observed most often, in their own order."""
        counts = np.bincount(self.values.astype(int), minlength=self.first_code + len(self.categories()))
        return sorted((np.argsort(-counts[self.first_code :], kind="stable")[:most] + self.first_code).tolist())


@dataclass(frozen=True)
class Measure:
    """Gives each term a number that can be averaged: the value itself, or whether it is some category."""

    label: str
    category: str = ""
    code: int | None = None
    ordered: tuple[str, ...] = ()
    """These are the categories of an ordinal outcome."""

    def of_values(self, values: Floats) -> Floats:
        if self.ordered:
            return scored(values, self.ordered)
        return values if self.code is None else (values == self.code).astype(float)

    def of_expected(self, expected: Floats) -> Floats:
        """Returns the measure's expected value, from draw × term means or draw × term × category probabilities."""
        if expected.ndim == 2:
            return expected
        if self.code is None:
            return expected @ scored(np.arange(1.0, expected.shape[2] + 1), self.ordered)
        return expected[..., self.code - 1]


def scored(codes: Floats, categories: Sequence[str]) -> Floats:
    """Gives ordinal codes the numbers that their categories are named by. Other categories count from 1."""
    if not (categories and all(re.fullmatch(r"-?\d+(\.\d+)?", each) for each in categories)):
        return codes
    # A category above those that are named goes by its code.
    named = np.interp(codes, np.arange(len(categories)) + 1, list(map(float, categories)))
    return np.where(codes > len(categories), codes, named)


def measures(observed: Observations) -> list[Measure]:
    """Returns what to average. Codes of unordered categories have no mean, so the commonest give their shares."""
    name, categories = observed.name, [] if observed.is_numeric else observed.categories()
    if observed.support == "binary":
        return [Measure(f"Share with {name} = {categories[1]}", categories[1])]
    if observed.support == "categorical":
        if len(categories) == 2:
            return [Measure(f"Share with {name} = {categories[1]}", categories[1], 2)]
        return [Measure(f"Share of {name}", categories[code - 1], code) for code in observed.commonest(_MOST_SHARES)]
    if observed.trials is not None:
        return [Measure(f"{name} as a share of trials")]
    if observed.support == "ordinal":
        return [Measure(f"{name} (mean category)", ordered=tuple(categories))]
    return [Measure(name)]


class Spread(Result):
    """Holds a median and a central 95% interval."""

    lower: float
    median: float
    upper: float

    @classmethod
    def of(cls, draws: Floats) -> Self:
        lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975])
        return cls(lower=lower, median=median, upper=upper)


class Band(Result):
    """Holds the median, and the central 50% and 95% intervals, of simulated values at each point."""

    lowest: Numbers
    low: Numbers
    median: Numbers
    high: Numbers
    highest: Numbers

    @classmethod
    def of(cls, simulated: Floats) -> Self:
        """Summarises a draw × point array."""
        quantiles = np.quantile(simulated, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
        return cls(**dict(zip(cls.model_fields, quantiles, strict=True)))


class Axis(Result):
    name: str
    at: Numbers
    labels: list[str] | None = None
    """These name the points, if they are levels and not numbers."""
    is_date: bool = False
    """This tells whether `at` counts days from 1970."""
