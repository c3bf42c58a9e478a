"""Computes Pareto-smoothed importance weights that leave out one term at a time."""

from collections.abc import Iterator

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp, softmax

from bayesmake.base.draws import Floats

_CELLS_PER_BLOCK = 500_000
_FEWEST_DRAWS = 25
_FLAT = 1e-6
_HARMLESS_VARIANCE = 1e-3
_DOUBTFUL_K = 0.5


def k_threshold(draws: int) -> float:
    """Returns the largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / float(np.log10(max(draws, 2))), 0.7)


def column_blocks(draws: int, terms: int) -> Iterator[slice]:
    """Cuts the terms into slices that are small enough to work on in memory."""
    width = max(_CELLS_PER_BLOCK // draws, 1)
    return (slice(start, min(start + width, terms)) for start in range(0, terms, width))


def smoothed(log_lik: Floats) -> tuple[Floats, Floats]:
    """Returns draw × term log weights, normalised for each term, that make the draws stand for a fit without it.

    Each term's Pareto k follows. It is never NaN: zero if the weights have no tail, and infinite if they are useless.
    """
    by_term = np.array(log_lik.T, dtype=float, order="C")
    terms, draws = by_term.shape
    finite = np.isfinite(by_term).all(axis=1)
    by_term[~finite] = 0
    log_weights, pareto_k = -by_term, np.full(terms, np.nan)

    # ArviZ raises on a tail with no spread, as on the first trial of a learning model.
    shortest_tail = min(draws // 5, int(3 * np.sqrt(draws)))
    has_tail = (by_term <= by_term.min(axis=1, keepdims=True) + _FLAT).sum(axis=1) < shortest_tail
    if draws >= _FEWEST_DRAWS and has_tail.any():
        with np.errstate(all="ignore"):
            log_weights[has_tail], pareto_k[has_tail] = array_stats.psislw(by_term[has_tail])

    if (unfitted := ~np.isfinite(pareto_k) | np.isnan(log_weights).any(axis=1)).any():
        raw = -by_term[unfitted]
        log_weights[unfitted] = raw - logsumexp(raw, axis=1, keepdims=True)
        # No Pareto fits tied weights, which are harmless, or weights of which a few draws hold everything.
        pareto_k[unfitted] = np.where(log_weights[unfitted].max(axis=1) < np.log(min(10 / draws, 0.1)), 0, np.inf)
    # A term that barely depends on the parameters can have a tail of any shape, and of no consequence.
    doubtful = np.flatnonzero(pareto_k > _DOUBTFUL_K)
    spread = (draws * softmax(-by_term[doubtful], axis=1)).var(axis=1)
    pareto_k[doubtful[spread < _HARMLESS_VARIANCE]] = 0
    pareto_k[~finite] = np.inf
    return log_weights.T, pareto_k
