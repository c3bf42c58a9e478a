"""Sets an observed outcome against one predictor."""

import numpy as np
import pandas as pd

from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.groups import as_numbers, grouped
from bayesmake.checks.shared.predictive.types import Axis, Numbers, Observations, measures

_MOST_POINTS = 800


class Scatter(Result):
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
        plotted = plottable(known, y[known])
        result.x, result.y = x[plotted].tolist(), y[plotted].tolist()
    elif observed.support != "ordinal":
        result.sizes = groups.sums(np.ones(len(y))).tolist()
    if groups.axis.labels is None and len(chosen) == 1 and len(known) > 2 and np.ptp(x[known]) and np.ptp(y[known]):
        result.correlation = float(pd.Series(x[known]).rank().corr(pd.Series(y[known]).rank()))
    return result


def plottable(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns as many of the terms as a plot can show, with the two extremes among them."""
    if len(terms) <= _MOST_POINTS:
        return terms
    drawn = np.random.default_rng(0).choice(len(terms), _MOST_POINTS - 2, replace=False)
    return terms[np.union1d(drawn, [values.argmin(), values.argmax()])]
