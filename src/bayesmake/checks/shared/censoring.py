"""Censors simulated values as the real ones were, or fills in the real ones.

Spans are row × the least and the greatest value that each could have been. They are equal for one that is known.
"""

import numpy as np

from bayesmake.base.draws import Floats


def kaplan_meier(times: Floats, is_censored: np.ndarray, at: Floats) -> Floats:
    """Returns the estimated chance of outlasting each time. At a tie, events come before censoring."""
    order = np.lexsort((is_censored, times))
    steps = np.cumprod(1 - ~is_censored[order] / np.arange(len(times), 0, -1))
    return np.append(1, steps)[np.searchsorted(times[order], at, side="right")]


def follow_up(times: Floats, is_censored: np.ndarray, count: int, seed: int) -> Floats:
    """Returns draw × row times at which each row is censored.

    A row that had its event was followed for at least that long. How much longer is drawn from the Kaplan–Meier
    estimate of the time to censoring.
    """
    ends = np.unique(times[is_censored])
    left = kaplan_meier(times, ~is_censored, ends)
    reached = np.append(1, left)[np.searchsorted(ends, times)]
    levels = reached * np.random.default_rng(seed).random((count, len(times)))
    return np.where(is_censored, times, np.append(ends, np.inf)[np.searchsorted(-left, -levels)])


def is_only_on_the_right(spans: Floats) -> bool:
    lower, upper = spans.T
    return bool(((lower == upper) | np.isposinf(upper)).all())


def completed(spans: Floats, replicates: Floats, seed: int) -> Floats:
    """Returns for each row one of its replicates that lies within its span, or else the nearer end."""
    lower, upper = spans.T
    distances = np.maximum(lower - replicates, replicates - upper)
    ranks = np.where(distances <= 0, -np.random.default_rng(seed).random(replicates.shape), distances)
    return replicates[ranks.argmin(axis=0), np.arange(len(spans))].clip(lower, upper)


def as_recorded(values: Floats, like: Floats, seed: int) -> Floats:
    """Returns the spans in which these values would be recorded by a study that gave the spans `like`.

    Each row's limits are drawn without regard to its new value. An interval is one of a run of equal ones.
    """
    lower, upper = like.T
    is_right, is_left = np.isposinf(upper), np.isneginf(lower)
    recorded = np.select([is_left, is_right], [upper, lower], like.mean(axis=1))
    end = follow_up(recorded, is_right, 1, seed)[0]
    start = np.minimum(-follow_up(-recorded, is_left, 1, seed + 1)[0], end)
    spans = np.column_stack([values, values])
    between = (lower < upper) & ~is_right & ~is_left
    widths = (upper - lower)[between]
    first = lower[between] + widths * np.floor((values - lower)[between] / widths)
    spans[between] = np.column_stack([first, first + widths])
    spans = spans.clip(start[:, None], end[:, None])
    spans[values > end, 1], spans[values > end, 0] = np.inf, end[values > end]
    spans[values < start, 0], spans[values < start, 1] = -np.inf, start[values < start]
    return spans
