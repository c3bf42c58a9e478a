"""Finds an outcome's terms at other values of its observations, by running the program on changed data.

This asks nothing more of the compiler, and whatever the program computes from the outcome follows the change.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.observations import Flags, Ints, Layout, OutcomeTerms
from bayesmake.engine.pointwise import PointwiseReader
from bayesmake.engine.runs import ProgramRunner
from bayesmake.program.protocol import LayoutColumn, Total

_MOST_TERMS_A_BRANCH = 3


@dataclass(frozen=True)
class PerturbedOutcome:
    runner: ProgramRunner
    reader: PointwiseReader
    name: str
    draws: Draws
    may_branch: bool = False
    """It is true if other data than the outcome have changed, and may choose other statements."""

    @property
    def found(self) -> OutcomeTerms:
        return self.reader.layout.outcomes[self.name]

    @cached_property
    def _variable(self) -> Floats:
        return np.asarray(self.runner.data.get(self.found.outcome.variable or "", []), float)

    @property
    def is_whole(self) -> bool:
        return any(each.name == self.found.outcome.variable and each.base == "int" for each in self.runner.program.data)

    @cached_property
    def positions(self) -> Ints | None:
        """Returns each term's place in the variable, or a row of places filled up with −1, if that is known."""
        if self.found.is_divided:
            return self.found.positions if self.found.is_traced else None
        if not self.found.outcome.own_log_lik:
            return np.arange(self._variable.size)
        every, terms = np.arange(self._variable.size), self.reader.own_log_lik(self.name).shape[1]
        if terms == every.size:
            return every
        return every.reshape(terms, -1) if self._variable.shape[:1] == (terms,) else None

    @cached_property
    def values(self) -> Floats:
        assert self.positions is not None
        return np.append(self._variable, np.nan)[self.positions]

    def _with(self, chosen: Ints, values: Floats, keeps_summaries: bool) -> ProgramRunner:
        assert self.positions is not None
        runner, changed, name = self.runner, np.append(self._variable, 0), self.found.outcome.variable or ""
        changed[self.positions[chosen]] = values
        changed = changed[:-1].reshape(self._variable.shape)
        data = {**runner.data, name: changed.astype(int) if self.is_whole else changed}
        data = runner.keeping(data, self.reader.layout.summaries) if keeps_summaries else data
        return replace(runner, data=data, lifts_bounds=True)

    def log_liks(self, chosen: Ints, values: Floats, keeps_summaries: bool = True) -> Floats:
        """Returns draw × term once the chosen observations have these values, with −∞ where Stan refuses them."""
        try:
            terms = self._terms(self._with(chosen, values, keeps_summaries))
        except StanError:
            return np.full((self.draws.count, len(self.values)), -np.inf)
        return np.where(np.isnan(terms), -np.inf, terms)

    def of(self, chosen: Ints) -> Callable[[Floats], Floats]:
        """Returns the chosen terms as a function of their observations."""
        return lambda values: self.log_liks(chosen, values)[:, chosen]

    def summed_over(self, choice: str, chosen: Ints) -> Callable[[Floats], Floats]:
        """Does what `of` does, but adds up over the codes of a variable that is shaped like the outcome."""
        assert self.positions is not None
        codes, each = np.asarray(self.runner.data[choice]), []
        for code in np.unique(codes):
            changed = codes.copy()
            changed.flat[self.positions[chosen]] = code
            other = replace(self.runner, data={**self.runner.data, choice: changed})
            each.append(replace(self, runner=other, may_branch=True).of(chosen))
        return lambda values: np.logaddexp.reduce([terms(values) for terms in each])

    def log_density(self, chosen: Ints, values: Floats, keeps_summaries: bool = True, **controls: int) -> Floats:
        try:
            return self._with(chosen, values, keeps_summaries).log_density(self.draws, **controls)
        except StanError:
            return np.full(self.draws.count, -np.inf)

    def summaries_with(self, chosen: Ints, values: Floats) -> Floats:
        return Layout(self._with(chosen, values, keeps_summaries=False), self.draws).summaries

    def total_given(self, data: dict[str, float], summaries: Floats) -> Floats:
        """Returns the real observations' log-likelihood at each draw, with other summaries and single numbers."""
        runner = replace(self.runner, data=self.runner.keeping({**self.runner.data, **data}, summaries))
        output = runner.run(self.draws, walks=1, sums=1, terms=self.reader.layout.terms)
        return output.total(Total.POINTWISE) + output.total(Total.LUMP)

    def mixes_to_one(self) -> Flags:
        """Says whether each term's densities have weights that come to 1, with each value counted once on every path.

        A row counts up to its own length, beyond which it is padding.
        """
        terms, rows = self.reader.layout.terms, self.found.values.reshape(len(self.found.values), -1)
        outputs = (self.runner.run(self.draws, walks=1, terms=terms, log_liks=terms, blanks=mode) for mode in (1, 2))
        weights, counted = (self.found.log_lik(output["log_lik"]) for output in outputs)
        is_each_once = np.isclose(counted[:, :, None], -rows.cumsum(axis=1), rtol=1e-9, atol=1e-6).any(axis=2)
        return np.all((np.abs(weights) < 1e-6) & is_each_once, axis=0)

    def _terms(self, runner: ProgramRunner) -> Floats:
        layout, found, factors = self.reader.layout, self.found, runner.program.factors
        if not found.is_divided:
            output = runner.run(self.draws, writes=[found.outcome.own_log_lik or ""])
            return self.reader.own_log_lik(self.name, output)
        if not self.may_branch and not any(self.name in factor.chosen_by for factor in factors):
            return found.log_lik(runner.run(self.draws, walks=1, terms=layout.terms, log_liks=layout.terms)["log_lik"])
        # Other statements may now run, so the terms are traced to their observations again.
        room = _MOST_TERMS_A_BRANCH * layout.cells
        output = runner.run(self.draws, walks=1, terms=room, log_liks=room, layout_room=room)
        owner = np.full(self._variable.size + 1, -1)
        owner[found.positions.T] = np.arange(len(found.values))
        is_ours = np.array([factor.outcome == self.name for factor in factors])
        result = np.full((self.draws.count, len(found.values)), np.nan)
        for draw in np.flatnonzero(output.total(Total.CELLS) <= room):
            cells = output["layout"][draw].reshape(len(LayoutColumn), -1)[:, : int(output.total(Total.CELLS)[draw])]
            factor, term, position = (
                np.nan_to_num(cells[[LayoutColumn.FACTOR, LayoutColumn.TERM, LayoutColumn.POSITION]]).astype(int) - 1
            )
            kept = np.flatnonzero(is_ours[factor] & (position >= 0) & (owner[position] >= 0))
            kept = kept[np.unique(term[kept], return_index=True)[1]]
            owners = owner[position[kept]]
            result[draw, owners] = np.bincount(owners, output["log_lik"][draw, term[kept]])[owners]
        return result
