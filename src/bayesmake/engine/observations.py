"""Reads, from one run of a derived program, which observation each of its terms is about."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayesmake.base.draws import Draws, Floats
from bayesmake.engine.circle import Circle
from bayesmake.engine.cmdstan import EXACT_DIGITS
from bayesmake.engine.runs import ProgramRunner
from bayesmake.program.description import Outcome
from bayesmake.program.protocol import LayoutColumn, Total

Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

_USUAL_ROOM = 200
_TOO_MANY_FOR_CHANCE = 12


def picked(values: Floats, columns: Ints, filler: float = np.nan) -> Floats:
    """Returns draw × the shape of `columns`, where −1 picks the filler. A run of columns is a view: it may be huge."""
    flat = columns.ravel()
    if flat.size and flat[0] >= 0 and np.array_equal(flat, np.arange(flat[0], flat[0] + flat.size)):
        return values[:, flat[0] : flat[0] + flat.size].reshape(len(values), *columns.shape)
    chosen = values[:, columns]
    chosen[:, columns < 0] = filler
    return chosen


@dataclass(frozen=True)
class OutcomeTerms:
    """Statements that are about the same data add up to one observation."""

    outcome: Outcome
    """Its flags are those of the statements that ran."""
    values: Floats
    """Each observation has one, or a row of them, filled up with NaN where some have fewer."""
    positions: Ints
    """Each value has its 0-based, row-major position in the outcome's variable, or −1."""
    trials: Floats | None = None
    terms: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    owners: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """Each of the `terms` belongs to this observation."""
    cells: Ints | None = None
    """These are the columns in which its replicates are written, if they are."""
    expectations: Ints | None = None
    circle: Circle | None = None
    factors: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """Each of the `terms` comes from the statement with this number."""
    is_repeated: bool = False
    """It is true if the same data make several of its observations."""
    spans: Floats | None = None
    """If some values are censored, this has the least and the greatest that each could have been."""

    def as_written(self, drawn: Floats) -> Floats:
        """Stan draws an angle in whichever turn is handiest, which need not be that of the data."""
        return drawn if self.circle is None else self.circle.wrapped(drawn)

    @property
    def is_divided(self) -> bool:
        """Says whether the derived terms serve. One joint density has no parts, though the user's own terms may."""
        return len(self.terms) > (self.outcome.own_log_lik is not None)

    @property
    def is_traced(self) -> bool:
        return bool(((self.positions >= 0) | np.isnan(self.values)).all())

    def log_lik(self, terms: Floats) -> Floats:
        if len(self.terms) == len(self.values):
            return picked(terms, self.terms)
        order = np.argsort(self.owners, kind="stable")
        starts = np.searchsorted(self.owners[order], np.arange(len(self.values)))
        return np.add.reduceat(terms[:, self.terms[order]], starts, axis=1)


class Layout:
    """Holds a row for each number that the likelihood is about."""

    def __init__(self, runner: ProgramRunner, draws: Draws) -> None:
        program, self.runner = runner.program, runner
        self.draw = Draws(draws.columns, draws.values[:1, :1])
        room = sum(np.size(runner.data[variable]) for variable in program.simulated) + _USUAL_ROOM
        needed = {"layout_room": room, "summary_room": _USUAL_ROOM * program.has_summaries}
        while True:
            output = runner.run(self.draw, EXACT_DIGITS, (), walks=1, **needed)
            totals = np.nan_to_num(output["totals"][0]).astype(int)
            found = {"layout_room": totals[Total.CELLS], "summary_room": totals[Total.SUMMARIES]}
            if all(found[key] <= needed[key] for key in needed):
                break
            needed = {key: max(found[key], needed[key]) for key in needed}
        self.complaints = output.generated.complaints
        self.terms, self.cells = int(totals[Total.TERMS]), int(totals[Total.CELLS])
        self.summaries = np.array(output["found_summaries"][0, : totals[Total.SUMMARIES]])
        self.bounds = dict(zip(program.simulated, output["bounds"][0].reshape(-1, 2), strict=True))
        self._turns = output["turns"][0]
        self._rows = output["layout"][0].reshape(len(LayoutColumn), -1)[:, : self.cells]
        self._factors = self._rows[LayoutColumn.FACTOR].astype(np.intp) - 1
        has_expected = np.array([factor.has_expected for factor in program.factors], bool)[self._factors]
        is_category = np.array([f.support in ("ordinal", "categorical") for f in program.factors], bool)[self._factors]
        self._widths = np.where(has_expected & is_category, self._rows[LayoutColumn.SIZE], 1).astype(np.intp)
        self.expectations = int(self._widths.sum())

    @cached_property
    def outcomes(self) -> dict[str, OutcomeTerms]:
        found = {outcome.name: self._observations(outcome) for outcome in self.runner.program.outcomes}
        return {name: observations for name, observations in found.items() if observations}

    def _observations(self, outcome: Outcome) -> OutcomeTerms | None:
        factors = self.runner.program.factors
        numbers = [number for number, factor in enumerate(factors) if factor.outcome == outcome.name]
        cells = np.flatnonzero(np.isin(self._factors, numbers))
        ran = [factors[number] for number in np.unique(self._factors[cells])]
        variable = np.asarray(self.runner.data[outcome.variable], float).ravel() if outcome.variable else np.empty(0)
        if not ran or not all(factor.has_log_lik for factor in ran):
            is_unused = bool(numbers) and not ran and not self.complaints
            has_nothing = not variable.size and not outcome.own_log_lik
            whole = OutcomeTerms(outcome.made_of([]), variable, np.arange(variable.size))
            return None if is_unused or has_nothing else whole
        values, positions = self._checked(cells, variable)
        is_expanded = len(ran) == 1 and ran[0].is_of_copy and np.bincount(positions + 1)[1:].max(initial=0) > 1
        if is_expanded:
            outcome, positions = outcome.model_copy(update={"variable": None}), np.full_like(positions, -1)
        numbered = self._rows[LayoutColumn.TERM, cells].astype(np.intp) - 1
        terms, firsts, term_of = np.unique(numbered, return_index=True, return_inverse=True)
        owners, distinct = _owners(term_of, positions)
        grid = _grid(owners[term_of][distinct], np.flatnonzero(distinct))
        is_plain = bool(distinct.all())
        if not is_plain and not self._share_their_draws(cells, positions):
            ran = [factor.model_copy(update={"has_replicate": False, "has_expected": False}) for factor in ran]
        outcome = outcome.made_of(ran)
        if outcome.has_conditionals:
            places = cells[grid[0]]
            outcome, means = outcome.model_copy(update={"support": "continuous"}), self._expectations(places, outcome)
            return OutcomeTerms(outcome, values[grid[0]], positions[grid[0]], cells=places, expectations=means)
        if grid.shape[1] > 1:
            outcome = outcome.model_copy(update={"support": "multivariate"})
        grid = grid if outcome.support == "multivariate" else grid[:, 0]
        places = np.where(grid < 0, -1, cells[grid])
        is_tried = not outcome.failed_to_draw
        has_trials = is_plain and all(factor.has_trials for factor in ran)
        turn = self._turns[self._factors[cells]].min() if len(self._turns) and grid.ndim == 1 else 0
        return OutcomeTerms(
            outcome,
            np.where(grid < 0, np.nan, values[grid]),
            np.where(grid < 0, -1, positions[grid]),
            self._rows[LayoutColumn.SIZE, cells] if has_trials else None,
            terms,
            owners,
            places if is_tried and all(factor.has_replicate for factor in ran) else None,
            self._expectations(places, outcome) if is_tried and all(factor.has_expected for factor in ran) else None,
            Circle.of(values, turn, *self.bounds.get(outcome.name, ())) if turn > 0 else None,
            self._factors[cells[firsts]],
            bool(is_expanded) or _has_each_twice(values[positions < 0]),
            self._spans(cells, values) if is_plain and outcome.has_replicate else None,
        )

    def _spans(self, cells: Ints, values: Floats) -> Floats | None:
        sides = np.array([each.censoring or "" for each in self.runner.program.factors])[self._factors[cells]]
        if (sides == "").all():
            return None
        upper = np.where(sides == "interval", self._rows[LayoutColumn.SIZE, cells], values)
        return np.column_stack([np.where(sides == "left", -np.inf, values), np.where(sides == "right", np.inf, upper)])

    def _share_their_draws(self, cells: Ints, positions: Ints) -> bool:
        """Tells whether the statements about each observation ran once each, in one pass of one probed loop."""
        factors = self._factors[cells]
        probes = np.array([each.probe or 0 for each in self.runner.program.factors])[factors]
        kinds = [len(np.unique(np.column_stack([positions, each]), axis=0)) for each in (factors, probes)]
        return bool(probes.all()) and kinds == [len(cells), len(np.unique(positions))]

    def _checked(self, cells: Ints, variable: Floats) -> tuple[Floats, Ints]:
        """A copy that the program has since overwritten no longer is the element that it was copied from."""
        values = self._rows[LayoutColumn.VALUE, cells]
        positions = np.nan_to_num(self._rows[LayoutColumn.POSITION, cells]).clip(0, variable.size).astype(np.intp) - 1
        exact = np.append(variable, np.nan)[positions]
        agrees = np.isclose(values, exact, rtol=1e-6, atol=1e-9 * np.abs(values[np.isfinite(values)]).max(initial=1))
        return np.where(agrees, exact, values), np.where(agrees, positions, -1)

    def _expectations(self, places: Ints, outcome: Outcome) -> Ints:
        starts = np.cumsum(self._widths) - self._widths
        if outcome.support not in ("ordinal", "categorical"):
            return np.where(places < 0, -1, starts[places])
        categories = np.arange(self._widths[places].max())
        return np.where(categories < self._widths[places, None], starts[places, None] + categories, -1)


def _has_each_twice(untraced: Floats) -> bool:
    """Values with no place in the data show only by their multiplicity that they are stated again."""
    counts = np.unique(untraced, return_counts=True)[1]
    return len(counts) >= _TOO_MANY_FOR_CHANCE and bool(np.gcd.reduce(counts) > 1)


def _owners(term_of: Ints, positions: Ints) -> tuple[Ints, Flags]:
    """Returns each term's observation, joining terms that share data, and whether each cell is its datum's first."""
    count, known = int(term_of.max()) + 1, np.flatnonzero(positions >= 0)
    _, first, same = np.unique(positions[known], return_index=True, return_inverse=True)
    distinct = positions < 0
    distinct[known[first]] = True
    if distinct.all():
        return np.arange(count), distinct
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(known)), (term_of[known], term_of[known[first[same]]])), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1].astype(np.intp), distinct


def _grid(rows: Ints, members: Ints) -> Ints:
    """Lists each row's members in order, filled up with −1."""
    order, sizes = np.argsort(rows, kind="stable"), np.bincount(rows)
    grid = np.full((len(sizes), sizes.max()), -1, np.intp)
    grid[np.arange(sizes.max()) < sizes[:, None]] = members[order]
    return grid
