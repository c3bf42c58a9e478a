"""Finds where an outcome has shaped the priors or the support, so that leaving out its terms does not leave it out."""

from contextlib import suppress

import numpy as np

from bayesmake.engine.draws import Draws, Floats
from bayesmake.engine.moved import Moved
from bayesmake.engine.observations import Ints
from bayesmake.program.description import Limit, Outcome
from bayesmake.program.protocol import Likelihood
from bayesmake.steps.fit import StoredFit

_DRAWS, _RESAMPLES = 200, 8
_LARGEST_SWAY = 0.25
"""About the share of a parameter's precision that comes from the data by way of its prior."""
_LARGEST_SHARE_BEYOND = 0.03


def limits_from(fit: StoredFit, outcome: Outcome) -> list[Limit]:
    """The bounds that are computed from the outcome, or from data that are plainly its extremes."""
    if outcome.variable is None:
        return []
    values = np.asarray(fit.data[outcome.variable], float)

    def is_taken(source: str) -> bool:
        with suppress(TypeError, ValueError):
            given = np.asarray(fit.data[source], float)
            among = values if given.ndim else [values.min(), values.max()]
            return bool(np.isin(given, among).all() and not all(map(is_round, given.ravel())))
        return False

    return [each for each in outcome.limits if outcome.variable in each.sources or any(map(is_taken, each.sources))]


def is_round(value: float) -> bool:
    """A round number may be a true limit, which an observation meets by chance."""
    return float(f"{value:.2g}") == value


def is_binding(fit: StoredFit, limit: Limit) -> bool:
    """Whether the posterior reaches the bound: Stan then refuses a point just beyond the draws."""
    if limit.parameter not in fit.draws.positions:
        return False
    columns, point = fit.draws.positions[limit.parameter].ravel(), fit.draws.values[:1, :1].copy()
    end, near = np.quantile(fit.draws.pooled[:, columns], [0, 0.05] if limit.side == "lower" else [1, 0.95], axis=0)
    point[0, 0, columns] = 2 * end - near
    return not fit.model.allows(Draws(fit.draws.columns, point))


def informs_priors(fit: StoredFit, outcome: Outcome) -> bool:
    """Whether other data like these would give priors that move the posterior. A mere choice of scale does not."""
    if not outcome.in_priors:
        return False
    moved = fit.model.moved(outcome.name, fit.draws.thinned(_DRAWS))
    if moved.positions is None:
        return False
    every, values = np.arange(len(moved.values)), moved.values

    def log_prior(others: Floats) -> Floats:
        return moved.log_density(every, others, keeps_summaries=False, likelihood=Likelihood.NONE)

    if values.ndim == 1 and outcome.support == "continuous":
        wider = values.copy()
        for extreme, step in _outwards(values):
            wider[extreme] += step
        if np.mean(~np.isfinite(log_prior(wider))) > _LARGEST_SHARE_BEYOND:
            return True
    given, random = log_prior(values), np.random.default_rng(0)
    changes = [log_prior(np.nan_to_num(random.choice(values, len(values)))) - given for _ in range(_RESAMPLES)]
    variances = [change.var() for change in changes if np.isfinite(change).all()]
    return not variances or bool(np.sqrt(np.mean(variances)) > _LARGEST_SWAY)


def _outwards(values: Floats) -> list[tuple[int, float]]:
    """Each lone extreme, and a step outwards as long as the gaps beside it that stays short of 0 and 1."""
    found = []
    for sign in (-1, 1):
        order = np.argsort(-sign * values)[:4]
        gaps, ahead = -sign * np.diff(values[order]), sign * (np.array([0, 1]) - values[order[0]])
        if gaps.size and gaps[0] > 0 and ahead.all():
            found.append((int(order[0]), sign * min([max(gaps[0], gaps.mean()), *(ahead[ahead > 0] / 2)])))
    return found


def holds_an_edge(moved: Moved, counted: Ints) -> int | None:
    """An extreme observation that fixes where the support ends, if there is one. The others would put it elsewhere."""
    for extreme, step in _outwards(moved.values[counted]):
        chosen, value = counted[[extreme]], moved.values[counted[extreme]]

        def share_beyond(distance: float, keeps: bool = True, chosen: Ints = chosen) -> float:
            beyond = moved.values[chosen] + distance
            terms = moved.log_liks(chosen, beyond, keeps)[:, chosen]
            # The limits of a truncation are kept by the program's own density, and not by a derived term.
            return float(np.isneginf(terms).mean() or np.isneginf(moved.log_density(chosen, beyond, keeps)).mean())

        for distance in step / 4.0 ** np.arange(8):
            if (share := share_beyond(distance)) < 1:
                break
        is_at_the_data = share == 1 and (not is_round(value) or share_beyond(distance, keeps=False) < 1)
        if is_at_the_data or _LARGEST_SHARE_BEYOND < share < 1:
            return int(chosen[0])
    return None
