"""Finds an outcome's terms at other values of its observations, by running the program on changed data.

This asks nothing more of the compiler, and whatever the program computes from the outcome follows the change.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesmake.base.draws import Draws, Floats, evenly_spaced
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.observations import Flags, Ints, Layout, OutcomeTerms
from bayesmake.engine.pointwise import PointwiseReader
from bayesmake.engine.runs import ProgramRunner
from bayesmake.program.protocol import Total

TRIED_SINGLY = 4


@dataclass(frozen=True)
class PerturbedOutcome:
    runner: ProgramRunner
    reader: PointwiseReader
    name: str
    draws: Draws

    @property
    def found(self) -> OutcomeTerms:
        return self.reader.layout.outcomes[self.name]

    @cached_property
    def _variable(self) -> Floats:
        return np.asarray(self.runner.data.get(self.found.outcome.variable or "", []), float)

    @property
    def is_whole(self) -> bool:
        """Rows of 0 and 1 are often declared as a matrix, for the sake of arithmetic with them."""
        if self.found.values.ndim > 1 and self._variable.size and np.isin(self._variable, (0, 1)).all():
            return True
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

    @cached_property
    def levels(self) -> Floats:
        """Returns the whole numbers that an observation may be: those that are declared, or some beyond the data."""
        lower, upper = self.reader.layout.bounds.get(self.name, (np.nan, np.nan))
        least, greatest = np.nanmin(self.values), np.nanmax(self.values)
        beyond = greatest if greatest <= 1 else 1.5 * greatest + 8
        return np.arange(lower if np.isfinite(lower) else min(least, 1), int(np.fmin(upper, beyond)) + 1)

    def _with(self, chosen: Ints, values: Floats, keeps_summaries: bool) -> ProgramRunner:
        assert self.positions is not None
        runner, changed, name = self.runner, np.append(self._variable, 0), self.found.outcome.variable or ""
        changed[self.positions[chosen]] = np.nan_to_num(values)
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
            each.append(replace(self, runner=other).of(chosen))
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

    def changed(self, term: int, among: Ints) -> tuple[Floats, Floats] | None:
        """Returns another value for one observation, and the change that this makes to every term."""
        values = np.nan_to_num(self.values[among])
        distances = np.abs(values - np.nan_to_num(self.values[term])).reshape(len(values), -1).sum(axis=1)
        nearest = np.argsort(distances)[np.sum(distances == 0) :]
        for other in nearest[[len(nearest) // 2, 0]] if len(nearest) else ():
            change = self.log_liks(np.array([term]), values[[other]]) - self.unchanged
            if np.isfinite(change[:, among]).all():
                return values[[other]], np.nan_to_num(change)
        return None

    @cached_property
    def unchanged(self) -> Floats:
        return self.log_liks(np.arange(0), self.values[:0])

    def mutual_pair(self, among: Ints) -> tuple[int, int] | None:
        """Looks for two observations that are each given the other. Such terms are not the factors of a density."""
        for term in among[evenly_spaced(len(among), TRIED_SINGLY)] if self.positions is not None else ():
            if changed := self.changed(term, among):
                effects = np.abs(changed[1]).max(axis=0)
                effects[term] = 0
                back = self.changed(int(effects.argmax()), among) if effects.max() > 1e-9 else None
                if back and np.abs(back[1][:, term]).max() > 1e-9:
                    return int(term), int(effects.argmax())
        return None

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
        layout, found, gathered = self.reader.layout, self.found, runner.program.gathered
        if not found.is_divided:
            output = runner.run(self.draws, writes=[found.outcome.own_log_lik or ""])
            return self.reader.own_log_lik(self.name, output)
        if self.name not in gathered:
            return found.log_lik(runner.run(self.draws, walks=1, terms=layout.terms, log_liks=layout.terms)["log_lik"])
        count = len(found.values)
        owners = np.full(self._variable.size + 2, count + 1)
        owners[found.positions.T + 1] = np.arange(count) + 1
        owners[0] = count + 1
        output = runner.run(self.draws, walks=1, gathers=gathered.index(self.name) + 1, owners=owners)
        terms, statements = output["gathered"].reshape(self.draws.count, -1, 2)[:, :count].transpose(2, 0, 1)
        return np.where(statements > 0, terms, np.nan)
