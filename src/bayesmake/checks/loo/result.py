"""Summarises the cross-validation of an outcome, and decides which units to refit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bayesmake.base.draws import evenly_spaced
from bayesmake.base.result import Result
from bayesmake.checks.loo.estimates import UnitEstimates, standard_error
from bayesmake.checks.loo.units import Fingerprint, Positions

Method = Literal["psis", "refit", "k-fold"]

_NAMED = 10
_PLOTTED = 1500


class ParetoCounts(Result):
    threshold: float
    good: int
    high: int
    """These lie above the threshold, up to 1."""
    very_high: int
    largest: float


class Influential(Result):
    place: str
    pareto_k: float
    elpd: float
    p_loo: float
    method: Method


class OutcomeLoo(Result):
    outcome: str
    elpd: float
    se: float
    p_loo: float
    n: int
    unit: str
    pareto_k: ParetoCounts
    """They are counted before any repair."""
    mcse: float
    draws: int
    method: Method
    refits: int
    all_refitted: bool = False
    """This tells whether importance sampling is known to have no part in the elpd."""
    repaired: int
    unrepaired: int
    why_unrepaired: str
    own_parameters: list[str]
    """These have an element for each unit."""
    parameters: int
    overfits: bool
    """This tells whether p_loo is so far above the number of parameters that the model must be wrong."""
    influential: list[Influential]
    """These are the units with the highest Pareto k, highest first."""
    fingerprint: Fingerprint

    @property
    def reliable(self) -> bool:
        return not self.unrepaired


class ParetoPlot(Result):
    axis: str
    positions: list[int]
    pareto_k: list[float]


class LooResult(Result):
    outcomes: list[OutcomeLoo]
    plots: list[ParetoPlot]
    skipped: dict[str, str]
    """This says why each outcome that is absent could not be cross-validated."""


@dataclass
class Repair:
    """Records how each unit's elpd was computed, and what stood in the way of refits."""

    methods: list[Method]
    refits: int = 0
    obstacles: list[str] = field(default_factory=list)


def folds(estimates: UnitEstimates, threshold: float, refits: int, own_parameters: bool) -> list[Positions]:
    """Returns the units that each refit leaves out: one if the high Pareto k are few, and a share if they are many.

    Units whose importance sampling is sound stay in every refit, which keeps the folds close to leaving out one.
    Where each has a parameter of its own, it is sound for none: it flatters even where k is low. Dealing the units out
    in rounds spreads each group of a sorted file over the folds. Each round is shuffled, or a file that repeats its
    subjects in order could lose all rows of a subject to one fold.
    """
    doubtful = np.flatnonzero((estimates.pareto_k > threshold) | own_parameters)
    if len(doubtful) > refits == 1:
        return []
    if len(doubtful) <= refits or not refits:
        return list(doubtful[:refits, None])
    rounds = np.tile(np.arange(refits), (-(-len(doubtful) // refits), 1))
    dealt = np.random.default_rng(0).permuted(rounds, axis=1).ravel()[: len(doubtful)]
    return [doubtful[dealt == fold] for fold in range(refits)]


def summarise(
    estimates: UnitEstimates,
    repair: Repair,
    threshold: float,
    places: Callable[[Positions], list[str]],
    *,
    outcome: str,
    unit: str,
    draws: int,
    parameters: int,
    own_parameters: list[str],
    fingerprint: Fingerprint,
) -> OutcomeLoo:
    k, methods = estimates.pareto_k, repair.methods
    refitted = np.array(methods) != "psis"
    unrepaired = int(((k > threshold) & ~refitted).sum())
    method: Method = "k-fold" if "k-fold" in methods else "refit" if "refit" in methods else "psis"
    penalties = estimates.in_sample - estimates.elpd
    p_loo = penalties.sum()
    worst = np.argsort(-k, kind="stable")[:_NAMED]
    return OutcomeLoo(
        outcome=outcome,
        elpd=estimates.elpd.sum(),
        se=standard_error(estimates.elpd),
        p_loo=p_loo,
        n=len(k),
        unit=unit,
        pareto_k=ParetoCounts(
            threshold=threshold,
            good=(k <= threshold).sum(),
            high=((k > threshold) & (k <= 1)).sum(),
            very_high=(k > 1).sum(),
            largest=k.max(),
        ),
        mcse=estimates.mcse,
        draws=draws,
        method=method,
        refits=repair.refits,
        all_refitted=refitted.all(),
        repaired=(refitted & (k > threshold)).sum(),
        unrepaired=unrepaired,
        why_unrepaired=repair.obstacles[0] if unrepaired else "",
        own_parameters=own_parameters,
        parameters=parameters,
        overfits=not own_parameters and p_loo > max(2 * parameters, parameters + 2 * standard_error(penalties)),
        influential=[
            Influential(
                place=place, pareto_k=k[each], elpd=estimates.elpd[each], p_loo=penalties[each], method=methods[each]
            )
            for each, place in zip(worst, places(worst), strict=True)
        ],
        fingerprint=fingerprint,
    )


def pareto_plot(estimates: UnitEstimates, axis: str, positions: Positions) -> ParetoPlot:
    """Picks the Pareto k to plot: of a great many units, the highest and an even spread of the rest."""
    k = estimates.pareto_k
    spread = evenly_spaced(len(k), _PLOTTED)
    plotted = np.union1d(spread, np.argsort(-k, kind="stable")[: _PLOTTED // 5])
    return ParetoPlot(axis=axis, positions=positions[plotted].tolist(), pareto_k=k[plotted].round(4).tolist())
