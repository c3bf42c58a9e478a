"""Describes each variable's distribution, and each outcome against each predictor."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.groups import as_numbers, grouped, is_number_line
from bayesmake.checks.shared.predictive.shapes import Histogram, histogram
from bayesmake.checks.shared.predictive.types import MOST_LEVELS, Axis, Numbers, Observations, measures

MOST_PANELS = 12
_MOST_POINTS = 800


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


class Scatter(Result):
    """Holds an observed outcome against one predictor."""

    axis: Axis
    label: str
    means: dict[str, Numbers]
    """Each point of the axis has a mean, by category if the outcome has several."""
    sizes: Numbers = []
    """These count the observations behind each mean, if the means are shares of them."""
    x: Numbers = []
    y: Numbers = []
    """`x` and `y` are a sample of the observations, unless those are categories."""
    correlation: float | None = None
    """This is the rank correlation, or None where either variable has no order."""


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


def scatter(observed: Observations, name: str, column: pd.Series) -> Scatter:
    chosen = measures(observed)
    groups = grouped(name, column).in_order_of(observed.values[None], chosen[0], observed.trials)
    result = Scatter(
        axis=groups.axis,
        label=chosen[0].label,
        means={each.category: groups.means(observed.values[None], each, observed.trials)[0] for each in chosen},
    )
    x = as_numbers(column) if groups.axis.labels is None else groups.codes.astype(float)
    y = observed.values if observed.trials is None else observed.values / np.maximum(observed.trials, 1)
    known = np.flatnonzero(groups.codes < len(groups.axis.at))
    if observed.is_numeric:
        plotted = sample(known, y[known])
        result.x, result.y = x[plotted].tolist(), y[plotted].tolist()
    elif observed.support != "ordinal":
        result.sizes = groups.sums(np.ones(len(y))).tolist()
    if groups.axis.labels is None and len(chosen) == 1 and len(known) > 2 and np.ptp(x[known]) and np.ptp(y[known]):
        result.correlation = float(pd.Series(x[known]).rank().corr(pd.Series(y[known]).rank()))
    return result


def sample(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns as many of the terms as a plot can show, with the two extremes among them."""
    if len(terms) <= _MOST_POINTS:
        return terms
    drawn = np.random.default_rng(0).choice(len(terms), _MOST_POINTS - 2, replace=False)
    return terms[np.union1d(drawn, [values.argmin(), values.argmax()])]
