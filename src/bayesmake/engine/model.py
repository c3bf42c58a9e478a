"""Gives the checks all that they ask of a compiled derived program with its data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.engine.circle import Circle
from bayesmake.engine.cmdstan import Generated, Instance, StanError
from bayesmake.engine.forward import Simulated, simulated
from bayesmake.engine.newdata import layout_for_prediction
from bayesmake.engine.observations import Ints, Layout
from bayesmake.engine.perturbed import PerturbedOutcome
from bayesmake.engine.pointwise import Pointwise, PointwiseReader
from bayesmake.engine.runs import ProgramRunner
from bayesmake.engine.search import Search, search_for
from bayesmake.engine.selfcheck import SelfCheck, self_check
from bayesmake.program.description import Outcome, Program
from bayesmake.program.protocol import Likelihood, Total

Mode = Literal["posterior", "prior", "likelihood"]


@dataclass(frozen=True)
class Observed:
    values: Floats
    """There is one for each term, or they are term × K if multivariate."""
    positions: Ints
    """Each value has its position in the outcome's variable, or −1 if that is unknown."""
    trials: Floats | None
    grouped: bool
    """It is true if the user's own log-likelihood has other terms than these, and is the only one."""
    circle: Circle | None = None
    spans: Floats | None = None
    """If some values are censored, this has the least and the greatest that each could have been."""

    @property
    def index(self) -> Ints:
        """Returns the position of each term's first value."""
        return self.positions if self.positions.ndim == 1 else self.positions[:, 0]


class Model:
    """Draws may have more columns than the parameters. Results are pooled over chains."""

    def __init__(self, program: Program, data: Mapping[str, Any], seed: int, scratch: Path) -> None:
        self.program, self.data, self.seed, self.scratch = program, data, seed, scratch
        self._runner = ProgramRunner(program, data, seed, scratch)
        self._known: PointwiseReader | None = None
        self._searches: dict[str, Search | None] = {}

    def _reader(self, draws: Draws) -> PointwiseReader:
        if self._known is None:
            self._known = PointwiseReader(Layout(self._runner, draws))
        return self._known

    @cached_property
    def _prior_runner(self) -> ProgramRunner:
        hints = {name: np.zeros(np.shape(self.data[name])) for name in self.program.likelihood_hints}
        return replace(self._runner, data={**self.data, **hints}) if hints else self._runner

    def _require_prior(self) -> None:
        if self.program.no_prior:
            raise NotApplicable(f"The prior is not known apart from the likelihood: {self.program.no_prior}.")

    def instance(self, mode: Mode = "posterior", held_out: Mapping[str, NDArray[np.bool_]] | None = None) -> Instance:
        """Prepares a run of the sampler or optimiser. `held_out` marks terms of `observed`, which must come first."""
        if mode != "posterior":
            self._require_prior()
        prior = mode != "likelihood"
        if mode == "prior":
            return self._prior_runner.instance(likelihood=Likelihood.NONE)
        if not held_out:
            return self._runner.instance(prior=prior)
        assert self._known is not None, "terms can be held out only once they are known"
        layout = self._known.layout
        mask = np.ones(layout.terms, int)
        for name, left_out in held_out.items():
            found = layout.outcomes[name]
            if not len(found.terms):
                why = f"Observations of `{name}` cannot be left out: the model block has no term for each."
                raise NotApplicable(why)
            mask[found.terms] = ~np.asarray(left_out, bool)[found.owners]
        return self._runner.instance(mask=mask, prior=prior, likelihood=Likelihood.MASKED)

    def observed(self, draws: Draws) -> dict[str, Observed]:
        reader = self._reader(draws)
        return {
            name: Observed(each.values, each.positions, each.trials, reader.is_grouped(name), each.circle, each.spans)
            for name, each in reader.layout.outcomes.items()
        }

    def own_groups(self, name: str, draws: Draws) -> Ints | None:
        """Returns, for each term, the element of the user's own log-likelihood that sums it with others."""
        return self._reader(draws).own_groups(name)

    def pointwise(
        self, draws: Draws, log_lik: bool = False, replicate: bool = False, expected: bool = False
    ) -> dict[str, Pointwise]:
        made = self._reader(draws).read(draws, log_lik, replicate, expected)
        lacking = [name for name, each in made.items() if replicate and each.replicate is None]
        return made | {
            name: replace(made[name], replicate=each) for name, each in self._searched(lacking, draws).items()
        }

    def _searched(self, names: list[str], draws: Draws) -> dict[str, Floats]:
        reader, found = self._reader(draws), {}
        for number, name in enumerate(names):
            outcome = reader.layout.outcomes[name].outcome
            if name not in self._searches and outcome.may_be_searched and not outcome.failed_to_draw:
                self._searches[name] = search_for(self.perturbed(name, reader.layout.draw))
            if search := self._searches.get(name):
                found[name] = search.drawn(draws, self.seed + number)
        return found

    def expected_averages(self, name: str, draws: Draws, bins: Ints, weights: Floats) -> Floats:
        """Returns draw × bin × category or component. Each term is weighted into one bin, or with −1 into none."""
        return self._reader(draws).averages(name, draws, bins, weights)

    def without(self, quantities: Collection[str | None]) -> "Model":
        """Puts derived replicates and terms, or none, in the place of these quantities of the user's own."""
        fields = ("own_replicate", "own_log_lik")
        return self.with_outcomes(
            [
                each.model_copy(update={own: None for own in fields if getattr(each, own) in quantities})
                for each in self.program.outcomes
            ]
        )

    def with_outcomes(self, outcomes: list[Outcome]) -> "Model":
        if outcomes == self.program.outcomes:
            return self
        return Model(self.program.model_copy(update={"outcomes": outcomes}), self.data, self.seed, self.scratch)

    def perturbed(self, name: str, draws: Draws) -> PerturbedOutcome:
        return PerturbedOutcome(self._runner, self._reader(draws), name, draws)

    def allows(self, draws: Draws) -> bool:
        try:
            return bool(np.isfinite(self._runner.log_density(draws)).all())
        except StanError:
            return False

    def log_prior(self, draws: Draws, top_level: bool = False) -> Floats:
        """`top_level` leaves out the terms of `Program.group_level`. The user's own `lprior` is taken as it is."""
        if own := self.program.own_log_prior:
            return self._runner.run(draws, writes=[own])[f"own_{own}"].sum(axis=1)
        self._require_prior()
        output = self._runner.run(draws, walks=1, sums=1)
        return output.total(Total.TOP_PRIOR) + (0 if top_level else output.total(Total.GROUP_PRIOR))

    def prior_slope(self, draws: Draws) -> tuple[Floats, Floats]:
        """Returns the log prior on the unconstrained scale, up to a constant, and its gradient."""
        self._require_prior()
        return self._prior_runner.prior_slope(draws)

    def total_log_lik(self, draws: Draws) -> Floats:
        if not self.program.no_prior:
            terms = self._reader(draws).layout.terms
            # Only totals are written, which costs a fraction of writing each term.
            output = self._runner.run(draws, steady_cells=terms // 4, walks=1, sums=1, terms=terms)
            return output["totals"][:, [Total.POINTWISE, Total.LUMP, Total.GIVEN]].sum(axis=1)
        if not self.program.outcomes or not all(outcome.own_log_lik for outcome in self.program.outcomes):
            self._require_prior()
        parts = [found.log_lik for found in self.pointwise(draws, log_lik=True).values()]
        return np.sum([part.sum(axis=1) for part in parts if part is not None], axis=0)

    def generated(self, draws: Draws) -> Generated:
        """Returns the user's generated quantities, except replicates and pointwise terms."""
        return self._own(draws, [variable.name for variable in self.program.generated])

    def transformed(self, draws: Draws) -> Draws:
        return self._own(draws, [variable.name for variable in self.program.transformed]).draws

    def _own(self, draws: Draws, quantities: list[str]) -> Generated:
        if not quantities:
            return Generated(Draws([], draws.values[:, :, :0]), [])
        return self._runner.run(draws, writes=quantities).as_declared()

    def simulate(self, draws: Draws) -> list[Simulated]:
        """Simulates a dataset for each draw, in which an outcome that feeds later ones has its simulated value."""
        layout = self._reader(draws).layout
        lacking = [
            name for name, each in layout.outcomes.items() if each.cells is None and not self.program.no_simulation
        ]
        return simulated(layout, draws, self._searched(lacking, draws))

    def on_new_data(self, data: Mapping[str, Any], draws: Draws) -> "Model":
        """Makes the model of other rows, which keeps the training data's summaries. `draws` are the training fit's."""
        layout = layout_for_prediction(self._reader(draws).layout, data, draws)
        model = Model(layout.runner.program, layout.runner.data, self.seed, self.scratch)
        # A search takes its range from observed values, and new rows have only stand-ins.
        model._known, model._searches = PointwiseReader(layout), dict.fromkeys(layout.outcomes)
        return model

    def self_check(self, draws: Draws) -> SelfCheck:
        return self_check(self._runner, lambda: self._reader(draws), draws)
