"""Judges whether draws can be trusted. The words for each problem are in `checks/diagnose/advice.py`."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bayesmake.base.draws import Draws, Floats, declared_name, variable_of
from bayesmake.engine.mixing import Mixing, mixing
from bayesmake.engine.verdicts import Kind, Problem, Statistics
from bayesmake.program.description import Program

LOG_DENSITY = "lp__"
R_HAT_WARNS, R_HAT_FAILS = 1.01, 1.05
ESS_PER_CHAIN_WARNS, ESS_PER_CHAIN_FAILS = 100, 10
DIVERGENT_SHARE_FAILS = 0.01
SATURATED_SHARE_WARNS = 0.01
E_BFMI_WARNS = 0.3
# The allowance for chance: among the elements of large variables, this share may have an R-hat up to this value.
LARGE_VARIABLE, CHANCE_SHARE, CHANCE_R_HAT = 20, 0.01, 1.02
_MOST_NAMED = 8


def belong_to(columns: list[str], declared: Collection[str]) -> NDArray[np.bool_]:
    return np.array([declared_name(column) in declared for column in columns], dtype=bool)


def worst(
    kind: Kind, fails: bool, columns: list[str], concerned: NDArray[np.bool_], values: Floats, lowest: bool = False
) -> list[Problem]:
    """Makes one problem that names the scalars with the highest, or lowest, values, if any is concerned."""
    found = np.flatnonzero(concerned)
    if not len(found):
        return []
    found = found[np.argsort(values[found] * (1 if lowest else -1), kind="stable")]
    named = [columns[position] for position in found[:_MOST_NAMED]]
    return [Problem(kind=kind, fails=fails, columns=named, count=len(found), value=values[found[0]])]


def judged(draws: Draws, mixed: Mixing, program: Program, max_treedepth: int) -> tuple[Statistics, list[Problem]]:
    """Applies the thresholds to every column of the draws, whose mixing is given, and to the log density."""
    sampled = belong_to(draws.columns, program.parameter_names)
    problems = _not_finite(draws, mixed, sampled)
    columns, statistics = draws.columns, np.array([mixed.r_hat, mixed.ess_bulk, mixed.ess_tail])
    divergences, hits, e_bfmi = 0, 0, None
    if was_sampled(draws):
        density = mixing(draws.stats[LOG_DENSITY][:, :, None])
        columns = [*columns, LOG_DENSITY]
        statistics = np.hstack([statistics, [density.r_hat, density.ess_bulk, density.ess_tail]])
        divergences = int(draws.stats["divergent__"].sum())
        hits = int((draws.stats["treedepth__"] >= max_treedepth).sum())
        e_bfmi = _e_bfmi(draws.stats["energy__"])
        problems += _of_sampler(draws, sampled, divergences, hits, e_bfmi)
    r_hat, bulk, tail = statistics
    chains = len(draws.values)
    excused = _by_chance(columns, r_hat) & (bulk >= ESS_PER_CHAIN_WARNS * chains)
    problems += worst("r_hat", (r_hat >= R_HAT_FAILS).any(), columns, (r_hat >= R_HAT_WARNS) & ~excused, r_hat)
    sizes: dict[Kind, Floats] = {"ess_bulk": bulk, "ess_tail": tail}
    for kind, ess in sizes.items():
        fails = bool((ess < ESS_PER_CHAIN_FAILS * chains).any())
        problems += worst(kind, fails, columns, ess < ESS_PER_CHAIN_WARNS * chains, ess, lowest=True)
    worst_values = Statistics(
        r_hat=_extreme(np.fmax, r_hat),
        ess_bulk=_extreme(np.fmin, bulk),
        ess_tail=_extreme(np.fmin, tail),
        divergences=divergences,
        treedepth_hits=hits,
        e_bfmi=None if e_bfmi is None else _extreme(np.fmin, e_bfmi),
        excused=int(excused.sum()),
    )
    return worst_values, problems


def was_sampled(draws: Draws) -> bool:
    """A program without parameters only simulates."""
    return "energy__" in draws.stats


def _extreme(pick: np.ufunc, values: Floats) -> float | None:
    found = pick.reduce(values, initial=np.nan)
    return None if np.isnan(found) else float(found)


def _not_finite(draws: Draws, mixed: Mixing, sampled: NDArray[np.bool_]) -> list[Problem]:
    share = np.zeros(len(draws.columns))
    share[~mixed.finite] = 1 - np.isfinite(draws.pooled[:, ~mixed.finite]).mean(axis=0)
    return worst("not_finite", bool((sampled & ~mixed.finite).any()), draws.columns, ~mixed.finite, share)


def _e_bfmi(energy: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return (np.diff(energy, axis=1) ** 2).sum(axis=1) / (energy.var(axis=1) * energy.shape[1])


def _of_sampler(draws: Draws, sampled: NDArray[np.bool_], divergences: int, hits: int, e_bfmi: Floats) -> list[Problem]:
    problems = []
    if frozen := sum(bool((chain.min(axis=0) == chain.max(axis=0))[sampled].all()) for chain in draws.values):
        problems.append(Problem(kind="frozen", fails=True, count=frozen))
    if divergences:
        share = divergences / draws.count
        fails = share >= DIVERGENT_SHARE_FAILS
        problems.append(Problem(kind="divergences", fails=fails, count=divergences, value=share))
    if hits > SATURATED_SHARE_WARNS * draws.count:
        problems.append(Problem(kind="treedepth", count=hits, value=hits / draws.count))
    if low := int((e_bfmi < E_BFMI_WARNS).sum()):
        problems.append(Problem(kind="e_bfmi", count=low, value=np.nanmin(e_bfmi)))
    if len(draws.values) == 1:
        problems.append(Problem(kind="one_chain", count=1))
    return problems


def _by_chance(columns: list[str], r_hat: Floats) -> NDArray[np.bool_]:
    """Finds the narrow misses that so many healthy scalars would show. A lone scale or intercept is never one."""
    variables = [variable_of(column) for column in columns]
    sizes = Counter(variables)
    crowd = np.array([sizes[variable] >= LARGE_VARIABLE for variable in variables], dtype=bool) & ~np.isnan(r_hat)
    missed = crowd & (r_hat >= R_HAT_WARNS)
    return missed & (r_hat < CHANCE_R_HAT) & (missed.sum() <= CHANCE_SHARE * crowd.sum())
