"""Defines the summaries by which a dataset is set against simulated ones."""

from collections.abc import Callable, Mapping

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.checks.shared.predictive.tails import Statistic, statistic
from bayesmake.checks.shared.predictive.types import Observations
from bayesmake.checks.shared.psis import column_blocks

MEAN, SD, LEAST, GREATEST, ZEROS, VALUE = "mean", "standard deviation", "minimum", "maximum", "share of zeros", "value"
_MOST_CATEGORIES = 8

Summariser = Callable[[Floats], Floats]
"""It maps dataset × term to a number for each dataset."""


def statistics(observed: Observations, simulated: Floats, sides: Mapping[str, int] = {}) -> list[Statistic]:
    """Compares each summary with its simulated values. `sides` names those that are surprising on one side only."""
    found = []
    for name, (summary, step) in _summaries(observed, simulated).items():
        drawn = np.concatenate([summary(simulated[rows]) for rows in column_blocks(*simulated.shape[::-1])])
        found.append(statistic(name, float(summary(observed.values[None])[0]), drawn, step, sides.get(name, 0)))
    return found


def _summaries(observed: Observations, simulated: Floats) -> dict[str, tuple[Summariser, float]]:
    """Returns each summary, with the step between its possible values if it is discrete."""
    size = len(observed.values)

    def share_of(code: int) -> tuple[Summariser, float]:
        return lambda rows: (rows == code).mean(axis=1), 1 / size

    if not observed.is_numeric:
        labels, first = observed.categories(simulated), observed.first_code
        chosen = [first + 1] if len(labels) == 2 else observed.commonest(_MOST_CATEGORIES)
        return {f"share with {observed.name} = {labels[code - first]}": share_of(code) for code in chosen}
    step = float(observed.support == "count")
    if size == 1:
        return {VALUE: (lambda rows: rows[:, 0], step)}
    summaries: dict[str, tuple[Summariser, float]] = {
        MEAN: (lambda rows: rows.mean(axis=1), step / size),
        SD: (lambda rows: rows.std(axis=1, ddof=1), 0),
        LEAST: (lambda rows: rows.min(axis=1), step),
        GREATEST: (lambda rows: rows.max(axis=1), step),
    }
    if observed.support == "count" or np.count_nonzero(observed.values == 0) > max(size / 10, 2):
        summaries[ZEROS] = share_of(0)
    return summaries
