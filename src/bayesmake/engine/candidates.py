"""Chooses the values at which to try observations, each with a weight that turns its likelihood into its chance."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from bayesmake.base.draws import Floats

MOST_PATTERNS = 256
_LONGEST_GAP = 8
_INNER_CELLS, _TAIL_CELLS, _GROWTH = 64, 36, 1.3
_EXACT_TOLERANCE, _GRID_TOLERANCE = 1e-3, 0.02
_LARGEST_BIAS, _LARGEST_SCATTER = 0.01, 0.05


@dataclass(frozen=True)
class Candidates:
    values: Floats
    """The axes are candidate × observation, and then those of a row."""
    weights: Floats
    """The axes are candidate × observation."""
    widths: Floats | None = None
    """On a grid, each candidate is the middle of a cell this wide. A value with a probability of its own has 0."""
    is_given_start: bool = False

    @property
    def is_a_sample(self) -> bool:
        return self.widths is None and not np.isin(self.weights, (0, 1)).all()

    def come_to_one(self, masses: Floats) -> np.ndarray:
        """Tells, for each draw of draw × observation, whether the chances add up to 1 within their error."""
        errors = masses - 1
        if self.is_a_sample:
            return (np.abs(errors.mean(axis=1)) < _LARGEST_BIAS) & (np.abs(errors).mean(axis=1) < _LARGEST_SCATTER)
        return (np.abs(errors) < (_EXACT_TOLERANCE if self.widths is None else _GRID_TOLERANCE)).all(axis=1)


def patterns(rows: Floats, levels: Floats, is_given_start: bool, seed: int = 0) -> Candidates:
    """Returns every row of these levels if there are few, and otherwise the likeliest with a sample of the rest.

    Rows grow a cell at a time and are thinned by priority sampling, so a weighted sum over them is unbiased. With
    `is_given_start`, a row keeps its cells up to the first that is not the usual code, as a capture history does.
    That code is 0, or in codes without one the commonest.
    """
    table = rows.reshape(len(rows), -1)
    count, width = table.shape
    is_there, codes = ~np.isnan(table), np.searchsorted(levels, np.nan_to_num(table)).clip(max=len(levels) - 1)
    usual = 0 if levels[0] == 0 else int(np.bincount(codes[is_there]).argmax())
    is_marked = (codes != usual) & is_there
    is_kept = ~is_there | (is_given_start & (np.cumsum(is_marked, axis=1) - is_marked == 0))
    guide, random = _guide(codes, usual, len(levels)), np.random.default_rng(seed)
    grown, states = np.zeros((count, 1, 0), np.int16), np.zeros((count, 1), int)
    chances, weights = np.ones((2, count, 1))
    for column in range(width):
        own = np.arange(len(levels)) == codes[:, column, None, None]
        steps = np.where(is_kept[:, column, None, None], own, guide[column][states])
        weights = (weights[..., None] * (steps > 0)).reshape(count, -1)
        chances = (chances[..., None] * steps).reshape(count, -1)
        priorities = chances * weights / (1 - random.random(chances.shape))
        order = np.argsort(-priorities, axis=1)
        bar = np.take_along_axis(priorities, order[:, MOST_PATTERNS : MOST_PATTERNS + 1], 1).sum(axis=1, keepdims=True)
        order = order[:, : min(MOST_PATTERNS, (priorities > 0).sum(axis=1).max())]
        chances, weights = (np.take_along_axis(each, order, 1) for each in (chances, weights))
        weights = np.maximum(weights, np.divide(bar, chances, out=np.zeros_like(chances), where=chances > 0))
        parents, added = np.divmod(order, len(levels))
        grown = np.concatenate([np.take_along_axis(grown, parents[..., None], 1), added[..., None].astype(np.int16)], 2)
        states = _next(np.take_along_axis(states, parents, 1), added, usual)
    likeliest_first = np.argsort(-chances, axis=1)
    grown, weights = (
        np.take_along_axis(grown, likeliest_first[..., None], 1),
        np.take_along_axis(weights, likeliest_first, 1),
    )
    values = np.where(weights.T[..., None] > 0, levels[grown.swapaxes(0, 1)], np.nan_to_num(table))
    return Candidates(values.reshape(-1, *rows.shape), weights.T, is_given_start=is_given_start)


def _next(states: np.ndarray, codes: np.ndarray, usual: int) -> np.ndarray:
    """A state holds the last code that was not the usual one, and how long ago that was. It is 0 before any."""
    can_age = (states > 0) & (states % _LONGEST_GAP < _LONGEST_GAP - 1)
    return np.where(codes == usual, states + can_age, (codes + 1) * _LONGEST_GAP)


def _guide(codes: np.ndarray, usual: int, levels: int) -> Floats:
    """Returns column × state × level: rough chances of the next code, from the data. They only steer the sample."""
    counts, states = np.zeros(((levels + 1) * _LONGEST_GAP, levels)), np.zeros(len(codes), int)
    for column in codes.T:
        np.add.at(counts, (states, column), 1)
        states = _next(states, column, usual)
    shares = np.array([np.bincount(column, minlength=levels) + 1 / levels for column in codes.T]) / (len(codes) + 1)
    mixed = counts + 2 * shares[:, None]
    return 0.97 * mixed / mixed.sum(axis=2, keepdims=True) + 0.03 / levels


def grids(sample: Floats, bounds: Iterable[float]) -> list[Candidates]:
    """Returns one grid, weighted for each range that a density may be meant to hold on.

    Ties at an end of the data, or at zero, may have a probability of their own, as with a limit of detection.
    """
    least, greatest = sample.min(), sample.max()
    piles = [each for each in {least, 0.0, greatest} if (sample == each).sum() > 1]
    ends = {float(each) for each in (*bounds, *piles, 0, 1) if np.isfinite(each)}
    lows, highs = ([end for end in ends if side * end >= (side * sample).max()] for side in (-1, 1))
    shares = np.linspace(0, 1, _INNER_CELLS + 1)
    ranks = [0, *expit((2 * shares - 1) * np.log(len(sample))), 1]
    tail = np.cumsum(_GROWTH ** np.arange(_TAIL_CELLS)) * (greatest - least) / _INNER_CELLS / 4
    inner = [*np.quantile(sample, ranks), *(least + shares[1:-1] * (greatest - least))]
    edges = np.unique(
        [*inner, *(least - tail), *(greatest + tail), *np.clip([*lows, *highs], least - tail[-1], greatest + tail[-1])]
    )
    middles, widths = np.append((edges[1:] + edges[:-1]) / 2, piles), np.append(np.diff(edges), [0] * len(piles))
    shape, found = (len(middles), len(sample)), []
    for low, high, has_piles in product([-np.inf, *lows], [np.inf, *highs], {False, bool(piles)}):
        weights = np.where(widths > 0, widths * (middles > low) * (middles < high), has_piles)
        found.append(
            Candidates(np.broadcast_to(middles[:, None], shape), np.broadcast_to(weights[:, None], shape), widths)
        )
    return found
