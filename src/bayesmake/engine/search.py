"""Draws the outcomes that the derived program cannot, by finding their terms at many values in turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.engine.candidates import MOST_PATTERNS, Candidates, grids, patterns
from bayesmake.engine.perturbed import PerturbedOutcome

LogTerms = Callable[[Floats], Floats]
"""It maps a value for each observation to draw × observation log terms, with −∞ where a value is impossible."""

MOST_CELLS = 50_000
_FEW = 8
_MOST_PRIORITIES = 30_000_000
_LARGEST_CELL = 0.2
"""A grid is too coarse for a density that puts more than this in one cell."""


@dataclass(frozen=True)
class Search:
    outcome: PerturbedOutcome
    candidates: Candidates

    @np.errstate(all="ignore")
    def drawn(self, draws: Draws, seed: int) -> Floats:
        """Returns a replicate for each draw. It is NaN where the chances that were found do not come to 1."""
        tried, random = self.candidates, np.random.default_rng(seed)
        terms = replace(self.outcome, draws=draws).of(np.arange(len(self.outcome.values)))
        masses, largest = np.zeros((2, draws.count, tried.weights.shape[1]))
        picked, is_refused = np.zeros(masses.shape, int), np.zeros(draws.count, bool)
        least, most = np.nanquantile(self.outcome.values, [0, 0.9])
        for number in np.flatnonzero(tried.weights.any(axis=1)).tolist():
            chances = _chances(terms, tried, number)
            masses += chances
            picked[random.random(masses.shape) * masses < chances] = number
            if tried.widths is not None and tried.widths[number]:
                largest = np.maximum(largest, chances)
                # Stan refuses a whole run for one row's sake, which among the data would hide the others' mass.
                is_refused |= ~chances.any(axis=1) & (least < tried.values[number, 0] < most)
        values = tried.values[picked, np.arange(masses.shape[1])] + 0 * self.outcome.values
        if tried.widths is not None:
            values += tried.widths[picked] * (random.random(masses.shape) - 0.5)
        is_whole = (
            (masses > 0).all(axis=1) & ~is_refused if _is_given_a_choice(self.outcome) else tried.come_to_one(masses)
        )
        values[~is_whole | (largest > _LARGEST_CELL * masses).any(axis=1)] = np.nan
        return values


def _chances(terms: LogTerms, tried: Candidates, number: int) -> Floats:
    return np.where(tried.weights[number] > 0, tried.weights[number] * np.exp(terms(tried.values[number])), 0)


def _is_given_a_choice(outcome: PerturbedOutcome) -> bool:
    """A Wiener density comes to the chance of the response, so its times are drawn given that response."""
    return all(outcome.runner.program.factors[each].distribution == "wiener" for each in outcome.found.factors)


@np.errstate(all="ignore")
def search_for(outcome: PerturbedOutcome) -> Search | None:
    """Returns None unless the terms stand alone, and make a distribution at the outcome's own draws."""
    found = outcome.found
    if not (found.is_divided and found.is_traced and found.values.size <= MOST_CELLS) or found.is_repeated:
        return None
    every = np.arange(len(found.values))
    if outcome.is_whole:
        tried, _ = summing_to_one(outcome.of(every), outcome.values, outcome.levels)
        return (
            Search(outcome, tried) if tried and all(_stand_alone(outcome, each) for each in tried.values[:2]) else None
        )
    if found.values.ndim > 1 or not np.ptp(found.values):
        return None
    # A density often starts at a place that differs by row, so values are only raised.
    if not _stand_alone(outcome, np.maximum(found.values, np.random.default_rng(0).permutation(found.values))):
        return None
    options = grids(outcome.values, outcome.reader.layout.bounds.get(outcome.name, ()))
    if _is_given_a_choice(outcome):
        return Search(outcome, options[0])
    densities = np.exp([outcome.of(every)(values) for values in options[0].values])
    masses = [np.where(each.weights[:, None] > 0, densities * each.weights[:, None], 0).sum(axis=0) for each in options]
    best = np.argmin([np.nan_to_num(np.abs(each - 1).mean(), nan=np.inf) for each in masses])
    return Search(outcome, options[best]) if options[best].come_to_one(masses[best]).all() else None


def _stand_alone(outcome: PerturbedOutcome, others: Floats) -> bool:
    """Tells whether the terms stay as they are when other observations change, so that all can be tried at once."""
    every = np.arange(len(others))
    half = np.random.default_rng(0).permutation(every) % 2 == 0
    return all(
        np.allclose(outcome.log_liks(every[each], others[each])[:, ~each], outcome.unchanged[:, ~each], rtol=1e-9)
        for each in (half, ~half)
    )


@np.errstate(all="ignore")
def summing_to_one(terms: LogTerms, values: Floats, levels: Floats) -> tuple[Candidates | None, Floats | None]:
    """Returns the whole numbers, or rows of them, over which each term adds up to 1.

    If there are none, it also gives each term's sum at the first draw, where that is exact.
    """
    if len(levels) > MOST_PATTERNS or len(values) * MOST_PATTERNS * len(levels) > _MOST_PRIORITIES:
        return None, None
    free = patterns(values, levels, is_given_start=False)
    for tried in chain([free], _with_some_cells_given(values, levels)):
        masses = _chances(terms, tried, 0)
        for number in range(1, len(tried.values)):
            if masses.mean() > 1.5 or (number > _FEW and not masses.any()):
                break
            masses += _chances(terms, tried, number)
        if tried.come_to_one(masses).all():
            return tried, masses[0]
    if free.is_a_sample:
        return None, None
    return None, np.sum([_chances(terms, free, number)[0] for number in range(len(free.values))], axis=0)


def _with_some_cells_given(rows: Floats, levels: Floats) -> Iterator[Candidates]:
    """A row may be taken as given up to its first event, or its lowest code may mark a visit that was not made."""
    if rows.ndim > 1:
        yield patterns(rows, levels, is_given_start=True)
    if rows.ndim > 1 and len(levels) > 2 and (is_missing := rows == levels[0]).any():
        tried = patterns(np.where(is_missing, np.nan, rows), levels[1:], is_given_start=False)
        yield replace(tried, values=np.where(is_missing, rows, tried.values))
