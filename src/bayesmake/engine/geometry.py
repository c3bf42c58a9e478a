"""Finds shapes of a posterior that no sampler setting cures, so that a luckier attempt must not hide them."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bayesmake.base.draws import Draws, Floats
from bayesmake.engine.convergence import LOG_DENSITY, R_HAT_FAILS, belong_to, worst
from bayesmake.engine.mixing import mixing
from bayesmake.engine.verdicts import Problem
from bayesmake.program.description import Program

FUNNEL_CORRELATION = 0.7
UNVISITED_SHARE = 0.05
RUNAWAY_RANGE = 1e8
MARKED_RANK = 0.25
"""Divergences gather at one end of a variable when their median rank is within this of that end."""
_FEWEST_TO_PLACE = 2
STRANDED_GAP, STRANDED_GAP_PER_PARAMETER = 100, 20
_MOST_SUSPECTS = 50
_MOST_IN_MATRIX = 500
_RIDGE_INFLATION = 25
_MOST_ON_RIDGE = 3
_LEAST_DATA_SHARE = 0.05


def ranks(pooled: Floats) -> Floats:
    """Ranks each column from 0 to 1."""
    return (pooled.argsort(axis=0, kind="stable").argsort(axis=0) + 0.5) / len(pooled)


def runaway(parameters: Draws, r_hat: Floats, program: Program) -> list[Problem]:
    """Finds parameters with no proper prior that drift over many orders of magnitude."""
    flat = belong_to(parameters.columns, program.improper)
    with np.errstate(all="ignore"):
        spread = np.ptp(parameters.pooled, axis=0)
    # A chain may also spread evenly up to the largest number there is, and so seem to mix.
    drifts = ((spread > RUNAWAY_RANGE) & (r_hat >= R_HAT_FAILS)) | (spread > 1e100)
    return worst("improper", True, parameters.columns, flat & drifts, spread)


def modes(parameters: Draws, r_hat: Floats) -> list[Problem]:
    """Finds parameters for which two chains have each settled, but in different places."""
    suspects = np.argsort(-np.nan_to_num(r_hat))[:_MOST_SUSPECTS]
    suspects = suspects[r_hat[suspects] >= R_HAT_FAILS]
    apart = np.zeros(len(r_hat), dtype=bool)
    if len(suspects):
        values = parameters.values[:, :, suspects]
        chains, length, _ = values.shape
        # A chain that is still on its way shows it in its log density, whatever one parameter does.
        alone = mixing(np.dstack([values, parameters.stats[LOG_DENSITY]]).transpose(1, 0, 2).reshape(1, length, -1))
        steady = ((alone.r_hat < 1.1) & (alone.ess_bulk > min(30, length / 10))).reshape(chains, -1)
        settled = steady[:, :-1] & steady[:, -1:]
        low, high = np.quantile(values, [0.1, 0.9], axis=1)
        for one, other in combinations(range(chains), 2):
            apart[suspects] |= settled[one] & settled[other] & ((low[one] > high[other]) | (low[other] > high[one]))
    return worst("modes", True, parameters.columns, apart, r_hat)


def stranded(parameters: Draws) -> list[Problem]:
    """Finds chains that never came near the others' density. It is asked only if they have not settled in a mode."""
    density = parameters.stats[LOG_DENSITY]
    gaps = density.min(axis=1).max() - density.max(axis=1)
    far = np.flatnonzero(gaps > max(STRANDED_GAP, STRANDED_GAP_PER_PARAMETER * len(parameters.columns)))
    return [Problem(kind="stranded", fails=True, chains=(far + 1).tolist(), value=gaps[far].min())] if len(far) else []


def funnel(parameters: Draws, program: Program) -> list[Problem]:
    """Finds a parameter that sets the log density, as a scale does when it squeezes the others into a neck.

    This is asked only of draws with divergences or a low E-BFMI.
    """
    if len(parameters.columns) < 2:
        return []
    few = parameters.thinned(1000)
    density = ranks(few.stats[LOG_DENSITY].reshape(-1, 1))[:, 0] - 0.5
    correlation = density @ (ranks(few.pooled) - 0.5) / (density @ density)
    # Near a Gaussian, the log density has a variance of half the dimension. A neck adds to that.
    is_wide = np.var(parameters.stats[LOG_DENSITY]) > len(parameters.columns)
    strength = np.abs(correlation)
    found = (strength >= FUNNEL_CORRELATION) & is_wide
    if parameters.stats["divergent__"].sum() >= _FEWEST_TO_PLACE:
        # Chains that turn back at the neck show less of it. Where they turned, in a prior's own scale, is enough.
        parents = {parent for named in program.prior_parents.values() for parent in named}
        at_peak = np.sign(correlation) * (_divergent_ranks(parameters) - 0.5) >= 0.5 - MARKED_RANK
        found |= belong_to(parameters.columns, parents) & at_peak & (strength >= FUNNEL_CORRELATION / 2)
    return worst("funnel", False, parameters.columns, found & (strength == strength[found].max(initial=0)), strength)


def unvisited(earlier: Draws, last: Draws) -> list[Problem]:
    """Finds parameters for which an earlier attempt stayed where the density is as high, but the last never went."""
    plausible = earlier.stats[LOG_DENSITY].ravel() >= np.quantile(last.stats[LOG_DENSITY], 0.01)
    outside = (earlier.pooled < last.pooled.min(axis=0)) | (earlier.pooled > last.pooled.max(axis=0))
    share = (outside & plausible[:, None]).mean(axis=0)
    return worst("unvisited", False, last.columns, share >= UNVISITED_SHARE, share)


def divergence_sites(parameters: Draws) -> dict[str, float]:
    """Maps the columns at one end of which divergences gather, most marked first, to those draws' median rank."""
    place = _divergent_ranks(parameters)
    marked = np.argsort(-np.abs(place - 0.5), kind="stable")[:4]
    return {parameters.columns[position]: float(place[position]) for position in marked}


def _divergent_ranks(parameters: Draws) -> Floats:
    centres = np.median(parameters.pooled[parameters.stats["divergent__"].ravel() > 0], axis=0)
    return ((parameters.pooled < centres).mean(axis=0) + (parameters.pooled <= centres).mean(axis=0)) / 2


def _inflation(pooled: Floats) -> Floats:
    """Divides each column's variance by its variance given the others. It gives 1 where that cannot be told."""
    found = np.ones(pooled.shape[1])
    with np.errstate(all="ignore"):
        spread = pooled.std(axis=0)
    usable = np.isfinite(spread) & (spread > 0)
    if 2 <= usable.sum() <= min(_MOST_IN_MATRIX, len(pooled) // 4):
        correlation = np.asarray(np.corrcoef(pooled[:, usable], rowvar=False))
        found[usable] = np.diag(np.linalg.inv(correlation + 1e-12 * np.eye(len(correlation))))
    return found


def is_correlated(parameters: Draws, program: Program) -> bool:
    """Says whether a dense metric would repay its cost."""
    free = _elementwise(parameters.columns, program)
    return bool(_inflation(parameters.thinned(4000).pooled[:, free]).max(initial=1) > _RIDGE_INFLATION)


def _elementwise(columns: list[str], program: Program) -> NDArray[np.bool_]:
    """Marks the columns of parameters whose elements are not tied together, as those of a simplex are."""
    return belong_to(columns, {each.name for each in program.parameters if each.is_elementwise})


def unidentified(parameters: Draws, program: Program, log_lik: Callable[[Draws], Floats]) -> list[Problem]:
    """Finds a few parameters that lie on a narrow ridge along which the likelihood is flat.

    A dense metric samples such a ridge with ease, so nothing else would show it. An uncentred predictor makes a ridge
    too, but the likelihood curves along that one. Group effects under an intercept make a flat one by design, and are
    told apart by their number.
    """
    free = _elementwise(parameters.columns, program)
    positive = {each.name for each in program.parameters if each.lower == "0" and each.upper is None}
    logged = free & belong_to(parameters.columns, positive)
    thinned = parameters.thinned(4000)
    few = thinned.pooled
    # A product of positive parameters is a straight ridge in their logarithms.
    with np.errstate(all="ignore"):
        scaled = np.where(logged, np.log(few), few)[:, free]
    ridge = np.flatnonzero(_inflation(scaled) > _RIDGE_INFLATION)
    if not len(ridge) or not np.isfinite(scaled).all():
        return []
    centred = scaled - scaled.mean(axis=0)
    # Each suspect moves one standard deviation, and the others follow as they do in the posterior.
    steps = (centred[:, ridge] / centred[:, ridge].std(axis=0)).T @ centred / len(centred)
    moved = scaled.mean(axis=0) + np.vstack([np.zeros(scaled.shape[1]), steps, -steps])
    moved[:, logged[free]] = np.exp(moved[:, logged[free]])
    points = np.tile(few[thinned.stats[LOG_DENSITY].argmax()], (len(moved), 1))
    points[:, free] = moved.clip(few[:, free].min(axis=0), few[:, free].max(axis=0))
    heights = log_lik(Draws(parameters.columns, points[None]))
    # The curvature is the data's share of what is known along the ridge; the prior has the rest.
    share = np.ones(len(parameters.columns))
    share[np.flatnonzero(free)[ridge]] = np.abs(2 * heights[0] - heights[1:].reshape(2, -1).sum(axis=0))
    flat = share < _LEAST_DATA_SHARE
    found = flat & (2 <= flat.sum() <= _MOST_ON_RIDGE)
    return worst("unidentified", False, parameters.columns, found, share, lowest=True)
