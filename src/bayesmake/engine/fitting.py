"""Samples until the draws can be trusted, or until it is plain that no setting will make them so."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesmake.base.draws import Draws
from bayesmake.config.sampler import Plan, SamplerSettings
from bayesmake.engine import geometry
from bayesmake.engine.chains import Sampler
from bayesmake.engine.cmdstan import Instance
from bayesmake.engine.convergence import belong_to, judged, was_sampled
from bayesmake.engine.mixing import mixing
from bayesmake.engine.retries import next_plan
from bayesmake.engine.sampler import Chain
from bayesmake.engine.verdicts import Attempt, Problem, Verdict, verdict_of
from bayesmake.program.description import Program

_LASTING = ("improper", "modes", "funnel", "unvisited", "unidentified")


@dataclass(frozen=True)
class Fitted:
    draws: Draws
    """They hold the parameters and transformed parameters, with the sampler's statistics."""
    warmup: Draws | None
    attempts: list[Attempt]

    @property
    def lasting(self) -> list[Problem]:
        """Returns what any attempt showed of the posterior's shape, which counts against the last attempt too."""
        seen = (each for attempt in self.attempts for each in attempt.problems if each.kind in _LASTING)
        return list({each.kind: each for each in seen}.values())

    @property
    def verdict(self) -> Verdict:
        return verdict_of([*self.attempts[-1].problems, *self.lasting])


def refit(instance: Instance, settings: SamplerSettings, program: Program) -> Draws:
    sampler = Sampler(instance, settings, program)
    return sampler.draws_of(sampler.chains(sampler.first_plan))


def fit(
    instance: Instance,
    settings: SamplerSettings,
    program: Program,
    progress: Callable[[str], None] = lambda text: None,
    first: list[Chain] | None = None,
) -> Fitted:
    """`first` holds the chains of the first attempt, if they were run elsewhere."""
    sampler = Sampler(instance, settings, program)
    attempts: list[Attempt] = []
    earlier: list[Draws] = []

    def tell(share: float) -> None:
        progress(f"attempt {len(attempts) + 1} · {share:.0%}" if attempts else f"{share:.0%}")

    plan, continued = sampler.first_plan, False
    chains = first or sampler.chains(plan, tell)
    while True:
        draws = sampler.draws_of(chains)
        parameters = draws.only(sampler.parameters)
        attempt, least_ess = _examine(draws, program, plan, continued)
        attempts.append(attempt)
        following = next_plan(settings, attempts, least_ess, partial(geometry.is_correlated, parameters, program))
        if following is None or not was_sampled(draws) or not sampler.can_hold(following):
            break
        longer = None
        if following.draws > plan.draws:
            longer = sampler.lengthened(following, chains, len(attempts), tell)
        if longer is None:
            earlier.append(parameters.thinned(1000))
        plan, continued, chains = following, longer is not None, longer or sampler.chains(following, tell)
    last = attempts[-1]
    if last.verdict == "pass":
        last.problems += [each for before in earlier for each in geometry.unvisited(before, parameters)][:1]
    last.verdict = verdict_of(last.problems)
    return Fitted(draws, sampler.draws_of(chains, warmup=True) if len(chains[0].warmup) else None, attempts)


def _examine(draws: Draws, program: Program, plan: Plan, continued: bool) -> tuple[Attempt, float]:
    """Also returns the least bulk effective sample size of the program's own variables."""
    mixed = mixing(draws.values)
    statistics, problems = judged(draws, mixed, program, plan.max_treedepth)
    if problems and was_sampled(draws):
        names = program.parameter_names
        parameters, r_hat = draws.only(names), mixed.r_hat[belong_to(draws.columns, names)]
        rough = any(problem.kind in ("divergences", "e_bfmi") for problem in problems)
        shape = geometry.runaway(parameters, r_hat, program) or geometry.modes(parameters, r_hat)
        problems[:0] = shape or geometry.stranded(parameters) or (geometry.funnel(parameters, program) if rough else [])
    verdict = verdict_of(problems)
    attempt = Attempt(settings=plan, continued=continued, verdict=verdict, statistics=statistics, problems=problems)
    return attempt, float(np.fmin.reduce(mixed.ess_bulk, initial=np.inf))
