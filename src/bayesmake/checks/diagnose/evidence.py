"""Picks the few draws and counts from which the figures of a fit's diagnosis are made."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from bayesmake.base.draws import Draws, Floats, evenly_spaced, variable_of
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.shapes import bandwidth, densities
from bayesmake.engine.convergence import LOG_DENSITY
from bayesmake.engine.geometry import ranks
from bayesmake.engine.mixing import Mixing
from bayesmake.engine.verdicts import Diagnostics, Problem

MOST_TRACES, MOST_RANKED, MOST_CHAINS, MOST_ROWS = 8, 4, 8, 8
_TRACE_POINTS, _GRID, _RANK_BINS, _CLOUD_POINTS, _DIVERGENT_POINTS = 200, 60, 20, 800, 300
_LARGEST_DRAWN = 1e150


class Trace(Result):
    name: str
    values: list[list[float]]
    """They are chain × thinned draw."""
    at: list[float]
    densities: list[list[float]]
    """Each chain has one, estimated from all its draws."""


class RankCounts(Result):
    name: str
    shares: list[list[float]]
    """They are chain × bin of rank among the draws of all chains."""


class Cloud(Result):
    """Holds a scatter plot of two variables, the horizontal one first."""

    names: tuple[str, str]
    logged: tuple[bool, bool]
    ordinary: list[list[float]]
    divergent: list[list[float]]


class MixingRow(Result):
    name: str
    r_hat: float
    ess_bulk: float
    ess_tail: float


class Diagnosis(Result):
    diagnostics: Diagnostics
    simulated: bool
    """The program has no parameters."""
    varying: int
    constant: int
    """`varying` and `constant` count the reported scalars that do, and do not, change from draw to draw."""
    rows: list[MixingRow]
    """These are the scalars that mix worst."""
    iterations: list[int]
    """These number the points of each trace, from 1."""
    traces: list[Trace]
    ranks: list[RankCounts]
    clouds: list[Cloud]


def in_reported_terms(problem: Problem, draws: Draws, reported: list[int]) -> Problem:
    """Replaces each variable that only serves the sampler with the reported one that follows it most closely."""
    visible = [draws.columns[position] for position in reported]
    hidden = set(problem.columns) - {*visible, LOG_DENSITY}
    if not hidden or not visible:
        return problem
    few = draws.thinned(400)
    others = ranks(few.pooled[:, reported]) - 0.5
    others[:, np.ptp(few.pooled[:, reported], axis=0) == 0] = 0
    closest = {column: visible[np.abs(ranks(_values(few, column).ravel()) @ others).argmax()] for column in hidden}
    columns = list(dict.fromkeys(closest.get(column, column) for column in problem.columns))
    count = max(problem.count - len(problem.columns), 0) + len(columns)
    return problem.model_copy(update={"columns": columns, "count": count})


def worst_first(mixed: Mixing, eligible: list[int]) -> list[int]:
    """Sorts the varying columns by effective sample size. R-hat counts as the size at which it would be typical."""
    typical = 4 / np.fmax(mixed.r_hat - 1, 1e-9)
    size = np.fmin(np.fmin(mixed.ess_bulk, mixed.ess_tail), typical)
    return sorted((position for position in eligible if not np.isnan(mixed.r_hat[position])), key=size.__getitem__)


def to_trace(draws: Draws, reported: list[int], worst: list[int], troubled: list[str]) -> list[str]:
    """Chooses the columns to trace: those with problems, then those of small variables, then the worst mixing."""
    in_order, columns = ([draws.columns[position] for position in part] for part in (reported, worst))
    sizes = Counter(map(variable_of, columns))
    small = [column for column in in_order if 0 < sizes[variable_of(column)] <= 3]
    varying = set(columns)
    wanted = [column for column in dict.fromkeys([*troubled[:MOST_RANKED], *small, *columns]) if column in varying]
    chosen = set(wanted[:MOST_TRACES])
    return [column for column in in_order if column in chosen]


def trace_iterations(draws: Draws) -> list[int]:
    return (evenly_spaced(draws.values.shape[1], _TRACE_POINTS) + 1).tolist()


def trace(draws: Draws, column: str, name: str) -> Trace:
    values = _values(draws, column)[:MOST_CHAINS]
    low, high = np.quantile(values, [0.001, 0.999])
    if 0 < high - low < 1e-4 * abs(low):
        # An axis has no room for so many digits.
        centre = round(float(low + high) / 2, -math.floor(math.log10(high - low)) - 1)
        name = f"{name} {'−' if centre > 0 else '+'} {abs(centre):.15g}"
        values, low, high = values - centre, low - centre, high - centre
    at = np.linspace(*((low, high) if high > low else (values.min() - 0.5, values.max() + 0.5)), _GRID)
    # The bandwidth comes from each chain's own spread, so that chains in different modes are not smoothed into one.
    width = float(np.median([bandwidth(chain) for chain in values]))
    with np.errstate(all="ignore"):
        curves = np.nan_to_num(densities(values, at, width))
    thinned = values[:, np.array(trace_iterations(draws)) - 1]
    return Trace(name=name, values=thinned.tolist(), at=at.tolist(), densities=curves.tolist())


def rank_counts(draws: Draws, column: str, name: str) -> RankCounts:
    values = _values(draws, column)
    # Ranking draw by draw shares ties evenly between the chains.
    bins = (ranks(values.T.reshape(-1, 1)) * _RANK_BINS).astype(int).reshape(values.shape[::-1]).T
    shares = [np.bincount(chain, minlength=_RANK_BINS) / len(chain) for chain in bins[:MOST_CHAINS]]
    return RankCounts(name=name, shares=np.array(shares).tolist())


def clouds(parameters: Draws, problems: list[Problem], sites: list[str], names: Mapping[str, str]) -> list[Cloud]:
    """Pairs a ridge's parameters, or else the variable where divergences gather with those whose spread it governs."""
    columns = {problem.kind: problem.columns for problem in problems}
    if ridge := columns.get("unidentified"):
        pairs = [(other, ridge[0]) for other in ridge[1:]]
    elif lead := [*columns.get("funnel", []), *sites][:1]:
        pairs = [(other, lead[0]) for other in _governed_by(parameters, lead[0]) or [LOG_DENSITY]]
    else:
        return []
    divergent = parameters.stats["divergent__"].ravel() > 0
    found = []
    for across, up in pairs:
        points = np.array([_values(parameters, column).ravel() for column in (across, up)])
        with np.errstate(all="ignore"):
            logged = (points.min(axis=1) > 0) & (points.max(axis=1) > 20 * points.min(axis=1))
        found.append(
            Cloud(
                names=(names.get(across, across), names.get(up, up)),
                logged=tuple(logged.tolist()),
                ordinary=_some(points[:, ~divergent], _CLOUD_POINTS),
                divergent=_some(points[:, divergent], _DIVERGENT_POINTS),
            )
        )
    return found


def _governed_by(parameters: Draws, column: str) -> list[str]:
    few = parameters.thinned(1000)
    pooled = few.pooled[np.argsort(_values(few, column).ravel())]
    end = max(len(pooled) // 5, 2)
    with np.errstate(all="ignore"):
        change = np.nan_to_num(np.abs(np.log(pooled[:end].std(axis=0) / pooled[-end:].std(axis=0))), posinf=0)
    others = [few.columns[position] for position in np.argsort(-change, kind="stable")]
    return [other for other in others if other != column][:3]


def _values(draws: Draws, column: str) -> Floats:
    values = draws.stats[column] if column == LOG_DENSITY else draws.values[:, :, draws.columns.index(column)]
    # The draws of an improper posterior can be too large to square.
    return np.nan_to_num(values).clip(-_LARGEST_DRAWN, _LARGEST_DRAWN)


def _some(points: Floats, most: int) -> list[list[float]]:
    return points[:, :: points.shape[1] // most + 1].tolist()
