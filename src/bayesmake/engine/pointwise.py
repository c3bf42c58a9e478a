"""Reads replicates, expected values and log-likelihood terms, whether derived or the user's own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import UserError
from bayesmake.engine.observations import Ints, Layout, OutcomeTerms, picked
from bayesmake.engine.runs import Output

_DIGITS = 10
"""These are enough for any count, and quicker to write than all 17."""
_MOST_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Pointwise:
    """Each is draw × term, or None if it was not asked for or cannot be had."""

    log_lik: Floats | None = None
    replicate: Floats | None = None
    """It is draw × term × K if multivariate."""
    expected: Floats | None = None
    """It is shaped like the replicates, but holds probabilities as draw × term × category for categories."""
    complaint: str | None = None


class PointwiseReader:
    def __init__(self, layout: Layout) -> None:
        self.layout, self._runner = layout, layout.runner
        self._misshapen: set[str] = set()
        """The user's own replicates of these outcomes have been seen not to have their shape."""

    @cached_property
    def _sample(self) -> Output:
        """Runs the user's log-likelihoods at one draw, without the replicates, which may make Stan give up on it."""
        own = [outcome.own_log_lik for outcome in self._runner.program.outcomes if outcome.own_log_lik]
        terms = self.layout.terms
        return self._runner.run(self.layout.draw, writes=own, walks=terms > 0, terms=terms, log_liks=terms)

    def _matched(self, quantity: str, found: OutcomeTerms, like: Ints, run: Output) -> Ints | None:
        """Finds which of a quantity's elements, in row-major order, goes with each of `like`, if that is plain."""
        shape, variable = run.own(quantity).shape[1:], found.outcome.variable
        declared = np.shape(self._runner.data[variable]) if variable else None
        if shape == declared and like.shape == found.positions.shape and (found.positions >= 0).any():
            return found.positions
        is_alike = shape == like.shape or (like.size == 1 and np.prod(shape) == 1)
        return np.arange(like.size).reshape(like.shape) if is_alike else None

    def own_replicates(self, name: str, run: Output) -> Ints | None:
        found = self.layout.outcomes[name]
        return self._matched(found.outcome.own_replicate or "", found, found.positions, run)

    def _own_terms(self, name: str) -> Ints | None:
        found = self.layout.outcomes[name]
        own = found.outcome.own_log_lik
        return self._matched(own, found, np.arange(len(found.values)), self._sample) if own else None

    def is_grouped(self, name: str) -> bool:
        return self.uses_own_log_lik(name) and self._own_terms(name) is None

    def uses_own_log_lik(self, name: str) -> bool:
        """Derived terms come first, since a copy of the model block can drift from it, or lack its constants."""
        found = self.layout.outcomes[name]
        return found.outcome.own_log_lik is not None and not found.is_divided

    def _own_and_derived(self, name: str) -> tuple[Floats, Floats]:
        return self.own_log_lik(name)[0], self.layout.outcomes[name].log_lik(self._sample["log_lik"])[0]

    def own_log_lik_agrees(self, name: str) -> bool:
        own, derived = self._own_and_derived(name)
        return _are_close(own.sum(keepdims=True), derived.sum(keepdims=True))

    def own_groups(self, name: str) -> Ints | None:
        """Finds the element of the user's own log-likelihood that each observation is added to, if they are sums."""
        found = self.layout.outcomes[name]
        if not (found.outcome.own_log_lik and found.is_divided) or self._own_terms(name) is not None:
            return None
        own, derived = self._own_and_derived(name)
        running = np.cumsum(derived)
        order = np.argsort(running)
        ends = order[np.searchsorted(running[order], np.cumsum(own) - 1e-7).clip(max=len(order) - 1)]
        candidates = [np.searchsorted(ends, np.arange(len(derived)))]
        if found.is_traced and found.positions.ndim == 1:
            shape = np.shape(self._runner.data[found.outcome.variable or ""])
            codes = [self._runner.data[each.name] for each in self._runner.program.data if each.base == "int"]
            candidates += [np.ravel(each)[found.positions] - 1 for each in codes if np.shape(each) == shape]
            candidates += np.unravel_index(found.positions, shape) if shape else []
        for members in candidates:
            is_in_range = members.min() >= 0 and members.max() < len(own)
            if is_in_range and _are_close(own, np.bincount(members, derived, len(own))):
                return members
        return None

    def own_log_lik(self, name: str, output: Output | None = None) -> Floats:
        """Reads the user's terms from a run, or else from the one draw that the layout was made with."""
        return _own(output or self._sample, self.layout.outcomes[name].outcome.own_log_lik or "", self._own_terms(name))

    def read(self, draws: Draws, log_lik: bool, replicate: bool, expected: bool) -> dict[str, Pointwise]:
        layout, writes = self.layout, []
        controls: dict[str, int] = {}
        for name, found in layout.outcomes.items():
            if log_lik and found.outcome.own_log_lik and self.uses_own_log_lik(name):
                writes.append(found.outcome.own_log_lik)
            elif log_lik and len(found.terms):
                controls |= {"terms": layout.terms, "log_liks": layout.terms}
            if replicate and found.outcome.own_replicate and name not in self._misshapen:
                writes.append(found.outcome.own_replicate)
            elif replicate and found.cells is not None:
                controls["replicates"] = layout.cells
            if expected and found.outcome.own_expected:
                writes.append(found.outcome.own_expected)
            elif expected and found.expectations is not None:
                controls["expectations"] = layout.expectations
        if not writes and not controls:
            return dict.fromkeys(layout.outcomes, Pointwise())
        steady_cells = 0 if replicate else layout.terms * log_lik + layout.expectations * expected
        output = self._runner.run(draws, _DIGITS, writes, steady_cells, walks=bool(controls), **controls)
        written = (name for name, found in layout.outcomes.items() if found.outcome.own_replicate in writes)
        if misshapen := {name for name in written if self.own_replicates(name, output) is None} - self._misshapen:
            self._misshapen |= misshapen
            return self.read(draws, log_lik, replicate, expected)
        return {
            name: Pointwise(
                self._log_lik(output, name) if log_lik else None,
                self._replicate(output, name) if replicate else None,
                self._expected(output, found) if expected else None,
                next(iter(output.generated.complaints), None),
            )
            for name, found in layout.outcomes.items()
        }

    def averages(self, name: str, draws: Draws, bins: Ints, weights: Floats) -> Floats:
        found, count = self.layout.outcomes[name], int(bins.max()) + 1
        if found.expectations is None or found.outcome.own_expected or found.circle:
            return self._averages_here(found, draws, bins, weights)
        # Stan adds them up, since writing out every row of every draw would take ten times as long.
        places, total = found.expectations.reshape(len(bins), -1), self.layout.expectations
        terms, parts = np.nonzero((places >= 0) & (bins[:, None] >= 0))
        sums, shares, width = np.zeros(total, int), np.zeros(total), places.shape[1]
        sums[places[terms, parts]], shares[places[terms, parts]] = bins[terms] * width + parts + 1, weights[terms]
        output = self._runner.run(
            draws,
            steady_cells=total // 4,
            walks=1,
            expectations=total,
            averages=count * width,
            bins=sums,
            weights=shares,
        )
        return np.array(output["expected"]).reshape(draws.count, count, width)

    def _averages_here(self, found: OutcomeTerms, draws: Draws, bins: Ints, weights: Floats) -> Floats:
        terms, parts = np.flatnonzero(bins >= 0), []
        matrix = csr_array((weights[terms], (bins[terms], terms)), shape=(bins.max() + 1, len(bins)))
        for block in np.array_split(
            draws.pooled, min(draws.count * len(bins) // _MOST_VALUES_AT_ONCE + 1, draws.count)
        ):
            values = self.read(Draws(draws.columns, block[None]), False, False, True)[found.outcome.name].expected
            assert values is not None
            if circle := found.circle:
                turns = np.angle(matrix @ np.exp(2j * np.pi * values.T / circle.turn)).T / (2 * np.pi)
                parts.append(circle.wrapped(turns * circle.turn)[..., None])
            else:
                parts.append(np.stack([matrix @ each for each in np.atleast_3d(values)]))
        return np.concatenate(parts)

    def _expected(self, output: Output, found: OutcomeTerms) -> Floats | None:
        if own := found.outcome.own_expected:
            if (elements := self._matched(own, found, found.positions, output)) is None:
                raise UserError(f"`{own}` must have one element for each observation of `{found.outcome.name}`.")
            return _own(output, own, elements)
        filler = np.nan if found.outcome.support == "multivariate" else 0
        return None if found.expectations is None else picked(output["expected"], found.expectations, filler)

    def _log_lik(self, output: Output, name: str) -> Floats | None:
        found = self.layout.outcomes[name]
        if self.uses_own_log_lik(name):
            return self.own_log_lik(name, output)
        return found.log_lik(output["log_lik"]) if len(found.terms) else None

    def _replicate(self, output: Output, name: str) -> Floats | None:
        found = self.layout.outcomes[name]
        if found.outcome.own_replicate and name not in self._misshapen:
            return found.as_written(_own(output, found.outcome.own_replicate, self.own_replicates(name, output)))
        return None if found.cells is None else found.as_written(picked(output["replicate"], found.cells))


def _are_close(own: Floats, derived: Floats) -> bool:
    return bool(np.allclose(own, derived, rtol=1e-8, atol=1e-6))


def _own(output: Output, quantity: str, elements: Ints | None) -> Floats:
    values = output.own(quantity)
    values = values.reshape(len(values), -1)
    return values if elements is None else picked(values, elements)
