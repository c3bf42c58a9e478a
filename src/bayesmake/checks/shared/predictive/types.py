"""What the predictive checks take in, and the plot-ready pieces that they store."""

from collections.abc import Callable
from dataclasses import dataclass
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
"""As many as an axis can name. More are put in order of size, and go unnamed."""
_MOST_SHARES = 4


@dataclass(frozen=True)
class Observations:
    """One outcome, or one component of a multivariate outcome: a number for each term."""

    name: str
    support: Support
    values: Floats
    trials: Floats | None = None
    levels: list[str] | None = None
    """The user's names for the categories, in the order of their codes."""
    places: Callable[[list[int]], list[str]] = lambda terms: [f"observation {term + 1}" for term in terms]
    """Where these terms are in the user's file."""
    circle: Circle | None = None
    """The turn that the values are written in, if they are angles."""

    @property
    def is_numeric(self) -> bool:
        return self.support in NUMERIC

    @property
    def first_code(self) -> int:
        return 0 if self.support == "binary" else 1

    def categories(self, *simulated: np.ndarray) -> list[str]:
        """The name of each category, up to the highest that is named, observed or simulated."""
        named = self.levels or []
        highest = 1 if self.support == "binary" else max(int(codes.max()) for codes in (self.values, *simulated))
        return [*named, *map(str, range(self.first_code + len(named), highest + 1))]

    def commonest(self, most: int) -> list[int]:
        """The codes of the categories that were observed most often, in their own order."""
        counts = np.bincount(self.values.astype(int), minlength=self.first_code + len(self.categories()))
        return sorted((np.argsort(-counts[self.first_code :], kind="stable")[:most] + self.first_code).tolist())


@dataclass(frozen=True)
class Measure:
    """A number for each term whose mean means something: the value itself, or whether it is some category."""

    label: str
    category: str = ""
    code: int | None = None

    def of_values(self, values: Floats) -> Floats:
        return values if self.code is None else (values == self.code).astype(float)

    def of_expected(self, expected: Floats) -> Floats:
        """From draw × term, or from draw × term × category probabilities."""
        if expected.ndim == 2:
            return expected
        return expected @ np.arange(1.0, expected.shape[2] + 1) if self.code is None else expected[..., self.code - 1]


def measures(observed: Observations) -> list[Measure]:
    """What to average. The codes of unordered categories have no mean, so the commonest have their shares."""
    name, categories = observed.name, [] if observed.is_numeric else observed.categories()
    if observed.support == "binary":
        return [Measure(f"Share with {name} = {categories[1]}", categories[1])]
    if observed.support == "categorical":
        if len(categories) == 2:
            return [Measure(f"Share with {name} = {categories[1]}", categories[1], 2)]
        return [Measure(f"Share of {name}", categories[code - 1], code) for code in observed.commonest(_MOST_SHARES)]
    if observed.trials is not None:
        return [Measure(f"{name} as a share of trials")]
    return [Measure(f"{name} (mean category)" if observed.support == "ordinal" else name)]


class Spread(Result):
    """A median and central 95%."""

    lower: float
    median: float
    upper: float

    @classmethod
    def of(cls, draws: Floats) -> Self:
        lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975])
        return cls(lower=lower, median=median, upper=upper)


class Band(Result):
    """The median, and the central 50% and 95%, of simulated values at each point."""

    lowest: Numbers
    low: Numbers
    median: Numbers
    high: Numbers
    highest: Numbers

    @classmethod
    def of(cls, simulated: Floats) -> Self:
        """From draw × point."""
        quantiles = np.quantile(simulated, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
        return cls(**dict(zip(cls.model_fields, quantiles, strict=True)))


class Axis(Result):
    """The points along a column or dimension."""

    name: str
    at: Numbers
    labels: list[str] | None = None
    """The name of each point, if they are levels and not numbers."""
    is_date: bool = False
    """Whether `at` counts days from 1970."""
