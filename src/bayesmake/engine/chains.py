"""Runs the chains of one attempt."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayesmake.base import cores
from bayesmake.base.draws import Draws, declared_name
from bayesmake.base.errors import UserError
from bayesmake.config.sampler import Plan, SamplerSettings
from bayesmake.engine.cmdstan import Instance, StanError
from bayesmake.engine.failures import CannotStart
from bayesmake.engine.retries import first_plan
from bayesmake.engine.sampler import Chain, ChainRunner, Inits, as_draws
from bayesmake.engine.starts import check_inits, mirrored, unconstrained_size
from bayesmake.engine.warmup import staged_chain
from bayesmake.program.description import Program

Share = Callable[[float], None]
"""It is told how much of the work is done, from 0 to 1."""

MOST_VALUES = 1_000_000_000
_STARTS, _PARTS_OF_WARMUP, _PARTS = 5, 10, 100
"""A chain has a hundred random streams: ten for each start that it tries, and the rest for lengthening it."""


class Sampler:
    def __init__(self, instance: Instance, settings: SamplerSettings, program: Program) -> None:
        check_inits(settings, program)
        self.instance, self.settings, self.program = instance, settings, program
        self.parameters = program.parameter_names
        # Stan takes up a run again only from JSON, which is written here for real values alone.
        self.can_resume = all(declaration.base == "real" for declaration in program.parameters)

    @cached_property
    def start(self) -> Draws:
        """Returns where the first chain starts."""
        try:
            return ChainRunner(self.instance, 1).starting_point(self.settings.inits)
        except StanError as error:
            if not isinstance(self.settings.inits, dict):
                raise
            raise StanError(f"Stan could not start from the values under `sampler.inits`. {error}") from None

    @cached_property
    def dimension(self) -> int:
        return unconstrained_size(self.start, self.program)

    @cached_property
    def first_plan(self) -> Plan:
        plan = first_plan(self.settings, self.dimension, self.can_resume)
        if not self.can_hold(plan):
            largest = max(self.start.positions, key=lambda variable: self.start.positions[variable].size)
            raise UserError(
                f"{plan.chains * plan.draws:,} draws of {len(self.start.columns):,} values are more than the limit of "
                f"{MOST_VALUES:,} numbers. The largest variable is `{largest}`: if it is a transformed parameter, "
                "declare it in the model block instead. Otherwise lower `sampler.draws`."
            )
        return plan

    def draws_of(self, chains: list[Chain], warmup: bool = False) -> Draws:
        """Leaves out replicates and pointwise terms that the user wrote as transformed parameters."""
        draws = as_draws(chains[0].columns, [chain.warmup if warmup else chain.rows for chain in chains])
        kept = self.parameters | {declaration.name for declaration in self.program.transformed}
        return draws if kept.issuperset(map(declared_name, self.start.positions)) else draws.only(kept)

    def can_hold(self, plan: Plan) -> bool:
        return plan.chains * plan.draws * len(self.start.columns) <= MOST_VALUES

    def chain(self, plan: Plan, number: int, threads: int, progress: Share) -> Chain:
        """Unless it was stranded, a chain starts at the same point in every attempt, so no retry loses a mode."""
        if not self.dimension:
            row = self.start.values[0]
            return Chain(self.start.columns, row.repeat(plan.draws, axis=0), row[:0], 0.0, np.empty(0))
        runner = ChainRunner(self.instance, number, self.parameters, threads, plan.restarts.count(number) * _PARTS)

        def tell(iterations: int) -> None:
            progress(iterations / (plan.warmup + plan.draws * plan.thin))

        inits = self._inits(plan, number)
        for start in range(_STARTS if plan.tuning == "staged" else 0):
            # A start can be finite, and yet so far out that no step is accepted. Another is drawn, as Stan would for
            # one that is not finite. A stage can also end on a value that is rounded onto its bound.
            with suppress(CannotStart):
                fresh = replace(runner, first_part=runner.first_part + start * _PARTS_OF_WARMUP)
                return staged_chain(fresh, plan, plan.inits if start else inits, self.dimension, tell)
        if inits is not plan.inits:
            with suppress(CannotStart):
                return runner.sample(plan, 0, inits, tell)
        return runner.sample(plan, 0, plan.inits, tell)

    def _inits(self, plan: Plan, number: int) -> Inits:
        if number % 2 or number in plan.restarts or isinstance(plan.inits, float):
            return plan.inits
        partner = self.start if number == 2 else ChainRunner(self.instance, number - 1).starting_point(plan.inits)
        return mirrored(partner, self.program) | (plan.inits or {}) or None

    def chains(self, plan: Plan, progress: Share = lambda share: None) -> list[Chain]:
        return self._each(plan, progress, partial(self.chain, plan))

    def lengthened(self, plan: Plan, chains: list[Chain], attempt: int, progress: Share) -> list[Chain] | None:
        """Returns None where Stan cannot take up the last draws."""

        def go_on(number: int, threads: int, tell: Share) -> Chain:
            runner, chain = ChainRunner(self.instance, number, self.parameters, threads), chains[number - 1]
            more = (plan.draws - len(chain.rows)) * plan.thin
            return runner.lengthen(plan, _STARTS * _PARTS_OF_WARMUP + attempt, chain, lambda done: tell(done / more))

        if plan.warmup and self.can_resume:
            with suppress(CannotStart):
                return self._each(plan, progress, go_on)
        return None

    def _each(self, plan: Plan, progress: Share, run: Callable[[int, int, Share], Chain]) -> list[Chain]:
        threads = max(cores.count() // plan.chains, 1) if self.program.threaded else 1
        shares = [0.0] * plan.chains

        def one(number: int) -> Chain:
            def tell(share: float) -> None:
                shares[number - 1] = share
                progress(sum(shares) / len(shares))

            chain = run(number, threads, tell)
            tell(1)
            return chain

        return cores.in_parallel(one, range(1, plan.chains + 1))
