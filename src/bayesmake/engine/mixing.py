"""Computes R-hat and effective sample sizes (Vehtari et al. 2021) for thousands of scalars at once.

ArviZ computes these one scalar at a time, which is too slow for a verdict after every attempt.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayesmake.base.draws import Floats

_CELLS_IN_BLOCK = 200_000
_FIRST_LAGS = 12
# The diagonal of a correlation matrix is 1 only up to rounding.
_ROUNDING = 32 * np.finfo(float).eps


@dataclass(frozen=True)
class Mixing:
    """Each field has a value for each scalar. The statistics are NaN where it is constant or not finite."""

    r_hat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    finite: NDArray[np.bool_]


def blocks(values: Floats) -> Iterator[tuple[slice, Floats]]:
    """Turns chain × draw × scalar into scalar × chain × draw, in pieces that fit the processor's cache."""
    width = max(_CELLS_IN_BLOCK // (values.shape[0] * values.shape[1]), 1)
    for start in range(0, values.shape[2], width):
        part = slice(start, start + width)
        yield part, np.ascontiguousarray(np.ascontiguousarray(values[:, :, part]).transpose(2, 0, 1))


def varies(block: Floats) -> NDArray[np.bool_]:
    low, high = block.min(axis=(1, 2)), block.max(axis=(1, 2))
    with np.errstate(all="ignore"):
        return high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high))


def mixing(values: Floats) -> Mixing:
    """Takes draws laid out as chain × draw × scalar."""
    statistics = np.full((3, values.shape[2]), np.nan)
    finite = np.empty(values.shape[2], dtype=bool)
    for part, block in blocks(values):
        finite[part] = np.isfinite(block).all(axis=(1, 2))
        if (usable := varies(block)).any():
            with np.errstate(all="ignore"):
                statistics[:, part][:, usable] = _statistics(block[usable])
    return Mixing(statistics[0], statistics[1], statistics[2], finite)


def ess_of_mean(block: Floats) -> Floats:
    """Takes draws laid out as scalar × chain × draw."""
    with np.errstate(all="ignore"):
        return _ess(_split(block))


def _statistics(block: Floats) -> tuple[Floats, Floats, Floats]:
    halves = _split(block)
    flat = halves.reshape(len(block), -1)
    order = flat.argsort(axis=1)
    order += _row_starts(flat)
    ordered = flat.take(order)
    whole = ordered if flat.size == block.size else np.sort(block.reshape(len(block), -1), axis=1)
    low, median, high = (sorted_quantile(whole, probability)[:, None] for probability in (0.05, 0.5, 0.95))
    scores = _normal_scores(ordered, order).reshape(halves.shape)
    # Distances from the median fall and then rise, so a merging sort orders them in one pass.
    distances = np.abs(ordered - median)
    outward = distances.argsort(axis=1, kind="stable")
    outward += _row_starts(flat)
    folded = _normal_scores(distances.take(outward), order.take(outward)).reshape(halves.shape)
    tails = [_ess((flat <= bound).reshape(halves.shape).astype(float)) for bound in (low, high)]
    return np.fmax(_r_hat(scores), _r_hat(folded)), _ess(scores), np.fmin(*tails)


def sorted_quantile(ordered: Floats, probability: float) -> Floats:
    """Interpolates in each sorted row, as R and NumPy do by default."""
    below, share = divmod((ordered.shape[1] - 1) * probability, 1)
    low, high = ordered[:, int(below)], ordered[:, min(int(below) + 1, ordered.shape[1] - 1)]
    return np.where(low == high, low, (1 - share) * low + share * high)


def _row_starts(rows: Floats) -> NDArray[np.intp]:
    return np.arange(0, rows.size, rows.shape[1])[:, None]


def _split(block: Floats) -> Floats:
    scalars, chains, length = block.shape
    if length % 2:
        block = np.delete(block, length // 2, axis=2)
    return block.reshape(scalars, 2 * chains, length // 2)


def _normal_scores(ordered: Floats, places: NDArray[np.intp]) -> Floats:
    """Scores each rank in sorted rows, and puts the scores at the draws' flat places. Ties share a mean rank."""
    count = ordered.shape[1]
    table = _scores_by_half_rank(count)
    scores = np.empty(ordered.shape)
    scores[:] = table[::2]
    # Ties are few (a draw repeats when a proposal is refused), so only their runs are visited.
    repeats = np.zeros(ordered.shape, dtype=bool)
    np.equal(ordered[:, 1:], ordered[:, :-1], out=repeats[:, :-1])
    tied = np.flatnonzero(repeats)
    if len(tied):
        starts = np.flatnonzero(np.diff(tied, prepend=-2) > 1)
        lengths = np.diff(starts, append=len(tied))
        shared = np.repeat(table[2 * (tied[starts] % count) + lengths], lengths)
        scores.ravel()[tied] = scores.ravel()[tied + 1] = shared
    placed = np.empty(ordered.size)
    placed[places.ravel()] = scores.ravel()
    return placed


@lru_cache(maxsize=8)
def _scores_by_half_rank(count: int) -> Floats:
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


def _r_hat(halves: Floats) -> Floats:
    length = halves.shape[2]
    means = halves.mean(axis=2)
    centred = halves - means[:, :, None]
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length)


def _ess(halves: Floats) -> Floats:
    _, chains, length = halves.shape
    means = halves.mean(axis=2)
    centred = halves - means[:, :, None]
    between = means.var(axis=1, ddof=1)
    # Most scalars forget their past within a few draws; only the others need every lag.
    lags = range(min(_FIRST_LAGS, length))
    products = np.stack([np.vecdot(centred[:, :, lag:], centred[:, :, : length - lag]) for lag in lags], axis=2)
    time, settled = _autocorrelation_time(products.mean(axis=1) / length, between, length)
    if not settled.all():
        size = 1 << (2 * length - 1).bit_length()
        spectrum = np.fft.rfft(centred[~settled], size)
        covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), size)[:, :length] / length
        time[~settled], _ = _autocorrelation_time(covariance, between[~settled], length)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))


def _autocorrelation_time(covariance: Floats, between: Floats, length: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Sums Geyer's initial monotone sequence, and says whether it ended within the given lags."""
    variance = covariance[:, :1]
    correlation = 1 - (variance * length / (length - 1) - covariance) / (variance + between[:, None])
    correlation[:, 0] = 1
    last = max((length - 4) // 2, 1)
    count = min(covariance.shape[1] // 2, last + 1)
    pairs = correlation[:, : 2 * count : 2] + correlation[:, 1 : 2 * count : 2]
    ends = ~(pairs > 0)
    ends[:, last:] = True
    end, rows = ends.argmax(axis=1), np.arange(len(pairs))
    total = np.where(np.arange(count) < end[:, None], np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1)
    even = correlation[rows, 2 * end]
    time = 2 * total - 1 + np.where((even > 0) | (pairs[rows, end] >= 0), even, 0)
    return np.where(np.isnan(pairs[:, 0]), np.nan, time), ends.any(axis=1)
