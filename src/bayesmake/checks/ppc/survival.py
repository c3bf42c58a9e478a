"""Censors replicated times as the real ones were, and compares their Kaplan–Meier curves."""

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.shared.censoring import follow_up, kaplan_meier
from bayesmake.checks.shared.predictive.tails import departure
from bayesmake.checks.shared.predictive.types import Band, Numbers

_POINTS, _TESTED = 200, 10
_FEW_DRAWS, _MOST_STRATA, _FEWEST_A_STRATUM = 20, 8, 25


class Survival(Result):
    at: Numbers
    observed: Numbers
    simulated: Band
    censored: int
    p_value: float
    flagged: bool = False


def _alike(expected: Floats | None, count: int) -> np.ndarray:
    """Numbers the strata of rows with about the same expected time, such as the arms of a trial."""
    if expected is None:
        return np.zeros(count, int)
    times = expected[:_FEW_DRAWS].mean(axis=0)
    kinds, strata = np.unique(times, return_inverse=True)
    parts = min(count // _FEWEST_A_STRATUM, _MOST_STRATA)
    return (
        strata
        if len(kinds) <= _MOST_STRATA
        else np.searchsorted(np.quantile(times, np.arange(1, parts) / max(parts, 1)), times)
    )


def compared(
    times: Floats, is_censored: np.ndarray, replicates: Floats, expected: Floats | None, seed: int
) -> tuple[Survival, Floats]:
    """Returns the comparison, and the replicates as they would have been recorded."""
    ends, strata = np.empty(replicates.shape), _alike(expected, len(times))
    for number in np.unique(strata):
        rows = strata == number
        ends[:, rows] = follow_up(times[rows], is_censored[rows], len(replicates), seed + number)
    recorded, at = np.minimum(replicates, ends), np.linspace(min(times.min(), 0), times.max(), _POINTS)
    at = np.append(at, np.quantile(times, np.arange(1, _TESTED + 1) / (_TESTED + 1)))
    observed = kaplan_meier(times, is_censored, at)
    simulated = np.array(
        [kaplan_meier(own, is_cut, at) for own, is_cut in zip(recorded, replicates >= ends, strict=True)]
    )
    survival = Survival(
        at=at[:_POINTS],
        observed=observed[:_POINTS],
        simulated=Band.of(simulated[:, :_POINTS]),
        censored=is_censored.sum(),
        # The drops of a curve are nearly independent, where its heights are not.
        p_value=departure(*(np.diff(each[..., _POINTS:], prepend=1) for each in (observed, simulated))),
    )
    return survival, recorded
