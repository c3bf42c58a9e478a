"""Tests whether new rows can be predicted, by passing off some of the fitted rows as new."""

from typing import Literal

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import Interrupted, NotApplicable, UserError
from bayesmake.checks.shared.predictive.rows import Predictor, Rows
from bayesmake.checks.shared.predictive.terms import require_a_generator
from bayesmake.data.value import Integers
from bayesmake.program.description import Outcome

RowDependence = Literal["alone", "together", "series"]
"""Each row is predicted by itself; the rows cannot be taken apart to tell; or a row reads those before it."""

_Agreement = Literal["same", "fewer", "other", "untried"]
"""With `fewer`, some rows have lost their terms, as the first of a series does, and the rest are the same."""

_MOST_ROWS = 500
_SINGLE_ROWS = 3
_SHORT_STRETCH = 4


class RowProbe:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, draws = predictor, predictor.fit.draws
        self._draw = Draws(draws.columns, draws.values[:1, -1:])
        self._fitted = predictor.fitted
        self._values: dict[Rows, dict[str, list[Floats | None]]] = {}
        self._copies: dict[tuple[Rows, int, bytes], Rows | None] = {}

    def dependence(self, outcome: Outcome) -> RowDependence:
        """Tells how a row's prediction depends on other rows. Raises if it would differ from the one in the fit."""
        require_a_generator(outcome)
        count, random = self._fitted.count(outcome), np.random.default_rng(0)
        order = random.permutation(count)

        def tried(*subsets: Integers) -> set[_Agreement]:
            return {self._agreement(self._fitted, outcome, subset) for subset in subsets if 0 < len(subset) < count}

        third = count // 3
        spans = [(third + 1, third), (2 * third + 1, third), (count // 2 + 1, _SHORT_STRETCH)]
        stretches = [np.arange(count)[start:][: min(length, _MOST_ROWS)] for start, length in spans]
        program = self._predictor.fit.program
        is_doubtful = program.pools_rows
        is_derived = {factor.has_replicate for factor in program.factors if factor.outcome == outcome.name}
        if is_doubtful and outcome.own_replicate and is_derived != {True}:
            raise self._refusal(outcome)
        if outcome.variable in outcome.conditions_on:
            later = tried(*stretches)
            # A series with a long memory is predicted as it was only from its start.
            starts = (np.arange(min(count // 2, _MOST_ROWS)), np.arange(count - 1))
            if (later - {"untried"} and "other" not in later) or not (is_doubtful or "other" in tried(*starts)):
                return "series"
            raise self._refusal(outcome)

        single = tried(*order[:_SINGLE_ROWS, None])
        if "other" in single:
            raise self._refusal(outcome)
        some = self._with_every_group(order, min(count // 2, _MOST_ROWS), outcome)
        shuffled = self._agreement(self._fitted, outcome, some)
        if shuffled == "same" and "fewer" not in single:
            return "alone"
        in_order = (tried(*stretches) - {"untried"}) or (tried(np.sort(some)) - {"untried"})
        if "other" in in_order or (not in_order and (is_doubtful or shuffled == "other")):
            raise self._refusal(outcome)
        return "series" if shuffled in ("other", "fewer") else "together"

    def confirm(self, new: Rows, outcome: Outcome) -> None:
        """Refuses new rows that clash as fitted ones never did, as when a predictor is stored once for each group."""
        # A formula draws the effects of new groups at random, so that two predictions of one row differ.
        can_try = self._predictor.job.settings.model.formula is None and new.bound.passes is None
        if can_try and self._agreement(new, outcome, np.arange(new.count(outcome) - 1)[::-1]) == "other":
            raise self._refusal(outcome)

    def _refusal(self, outcome: Outcome) -> NotApplicable:
        name = self._fitted.bound.labels.of_outcome(outcome.name)
        return NotApplicable(
            f"What the model computes for one row of `{name}` depends on the "
            "other rows, or on the row's position, in a way that cannot be kept as it was in training. Give a position "
            "or a rank as a column of the file, and compute other summaries of the data in `transformed data`."
        )

    def _with_every_group(self, order: Integers, size: int, outcome: Outcome) -> Integers:
        # A program may count the rows of each group, and refuse data in which one has none.
        columns, chosen = self._predictor.columns, np.arange(len(order)) < size
        table = columns.own.table
        if table is not None and self._fitted.anchor(outcome) in self._fitted.bound.layouts:
            for name in columns.coded(self._predictor.fit.program).intersection(table.columns):
                chosen |= ~table[name].iloc[order].duplicated().to_numpy()
        return order[chosen]

    def _agreement(self, source: Rows, outcome: Outcome, positions: Integers) -> _Agreement:
        before = source.keys(outcome)
        copy = self._copy(source, outcome, positions) if len(positions) and before is not None else None
        if before is None or copy is None:
            return "untried"
        after = copy.keys(outcome, positions)
        if after is None:
            return "untried" if outcome.name in copy.observed else "fewer"
        _, here, there = np.intersect1d(after, before, return_indices=True)
        here, there = here[after[here] >= 0], there[after[here] >= 0]
        (old_means, old_terms), (means, terms) = self._pointwise(source, outcome), self._pointwise(copy, outcome)
        # The stand-ins of an absent outcome need not be the same twice, and a formula's new rows have no weights.
        has_terms = not (source.bound.absent or source.bound.labels.is_of_formula)
        pairs = [(old_means, means), *[(old_terms, terms)] * has_terms]
        compared = [(old[there], new[here]) for old, new in pairs if old is not None and new is not None]
        if not compared:
            return "untried"
        # A solver of differential equations gives only a few digits that are the same at any output times.
        for old, new in compared:
            slack = 1e-5 * np.abs(old[np.isfinite(old)]).max(initial=0)
            if old.shape != new.shape or not np.allclose(old, new, rtol=1e-4, atol=slack, equal_nan=True):
                return "other"
        # A formula's row has several terms only if a weight repeats it, which a new row's does not.
        counted = before[before % Rows.WIDTH == 0] if source.bound.labels.is_of_formula else before
        return "same" if len(here) >= np.isin(counted // Rows.WIDTH, positions).sum() else "fewer"

    def _copy(self, source: Rows, outcome: Outcome, positions: Integers) -> Rows | None:
        key = (source, source.count(outcome), positions.tobytes())
        if key not in self._copies:
            try:
                self._copies[key] = self._predictor.on(source.copy(outcome, positions), self._draw)
            except (NotApplicable, UserError, Interrupted):  # An index out of range inside `[a, b]` aborts Stan.
                self._copies[key] = None
        return self._copies[key]

    def _pointwise(self, rows: Rows, outcome: Outcome) -> list[Floats | None]:
        """Returns each term's expected value and log-likelihood, at one draw."""
        if rows not in self._values:
            draw = rows.draws if rows.draws.count == 1 else self._draw
            self._values[rows] = {
                name: [
                    None if values is None else values[0]
                    for values in (made.expected, None if rows.observed[name].grouped else made.log_lik)
                ]
                for name, made in rows.model.pointwise(draw, log_lik=True, expected=True).items()
            }
        return self._values[rows][outcome.name]
