"""Describes each variable's distribution, and each outcome against each predictor."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.groups import as_numbers, grouped, is_number_line
from bayesmake.checks.shared.predictive.scatter import Scatter, scatter
from bayesmake.checks.shared.predictive.shapes import Histogram, histogram
from bayesmake.checks.shared.predictive.types import MOST_LEVELS, Axis, Numbers, Observations

MOST_PANELS = 12


class VariableSummary(Result):
    name: str
    is_outcome: bool
    known: int
    missing: int
    """This counts in the rows that were read, before any was dropped."""
    distinct: int
    axis: Axis
    """It has the commonest levels or, for numbers, the minimum, median and maximum."""
    counts: Numbers = []
    mean: float | None = None
    sd: float | None = None
    histogram: Histogram | None = None
    """It counts the values, or the sizes of the levels if those are too many to name."""


class Relations(Result):
    outcome: str
    size: int
    scatters: list[Scatter]
    left_out: int = 0


class DataLook(Result):
    variables: list[VariableSummary]
    relations: list[Relations]
    left_out: int = 0


def describe(name: str, column: pd.Series, is_outcome: bool = False, missing: int = 0) -> VariableSummary:
    known = column.dropna()
    distinct = known.nunique()
    common = {"name": name, "is_outcome": is_outcome, "known": len(known), "missing": missing, "distinct": distinct}
    if not is_number_line(known):
        groups = grouped(name, known)
        counts = groups.sums(np.ones(len(known)))
        kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
        labels = [(groups.axis.labels or [])[level] for level in kept]
        return VariableSummary(
            **common,
            axis=Axis(name=name, at=np.arange(len(kept)), labels=labels),
            counts=counts[kept],
            histogram=histogram(counts, step=1, trimmed=0) if len(kept) < len(counts) else None,
        )
    numbers = as_numbers(known)
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        return VariableSummary(**common, axis=Axis(name=name, at=[np.nan] * 3))
    return VariableSummary(
        **common,
        axis=Axis(name=name, at=np.quantile(finite, [0, 0.5, 1]), is_date=known.dtype.kind == "M"),
        mean=finite.mean(),
        sd=finite.std(ddof=1) if len(finite) > 1 else None,
        histogram=histogram(finite, step=float(np.all(finite % 1 == 0)), trimmed=0),
    )


def relations(observed: Observations, predictors: Mapping[str, pd.Series]) -> Relations:
    """Sets an outcome against predictors that have a value for each term. Of too many, the most correlated stay."""
    every = [scatter(observed, name, column) for name, column in predictors.items()]
    strongest = sorted(range(len(every)), key=lambda position: -abs(every[position].correlation or 1))[:MOST_PANELS]
    return Relations(
        outcome=observed.name,
        size=len(observed.values),
        scatters=[every[position] for position in sorted(strongest)],
        left_out=len(every) - len(strongest),
    )
