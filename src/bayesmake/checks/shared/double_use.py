"""Finds where an outcome has shaped the priors or the support, so that leaving out its terms does not leave it out."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.observations import Ints
from bayesmake.engine.perturbed import PerturbedOutcome
from bayesmake.program.description import Limit, Outcome
from bayesmake.program.protocol import Likelihood
from bayesmake.steps.fit import StoredFit

_DRAWS, _RESAMPLES = 200, 8
_LARGEST_SWAY = 0.25
"""This is about the share of a parameter's precision that comes from the data by way of its prior."""
_LARGEST_SHARE_BEYOND = 0.03
_MANY_DRAWS, _MANY_RESAMPLES = 1000, 12
_LARGEST_OPTIMISM, _ERROR_OF_A_VARIANCE = 0.25, 0.2
_STATISTICS: list[Callable[[Floats], float]] = [np.mean, np.median, partial(np.std, ddof=1), partial(np.var, ddof=1)]


def limits_from(fit: StoredFit, outcome: Outcome) -> list[Limit]:
    """Returns the bounds that the program or the config computes from the outcome, or that are plainly its extremes."""
    if outcome.variable is None:
        return []
    values = np.asarray(fit.data[outcome.variable], float)

    def is_taken(source: str) -> bool:
        if source in _made_from(fit, outcome):
            return True
        with suppress(TypeError, ValueError):
            given = np.asarray(fit.data[source], float)
            among = values if given.ndim else [values.min(), values.max()]
            return bool(np.isin(given, among).all() and not all(is_round(each, values) for each in given.flat))
        return False

    return [each for each in outcome.limits if outcome.variable in each.sources or any(map(is_taken, each.sources))]


def _made_from(fit: StoredFit, outcome: Outcome) -> list[str]:
    """Returns the data variables whose expressions read the outcome, except sizes, which say nothing of its values."""
    roots, sizes = fit.bound.roots, {size for each in fit.program.data for size in each.sizes}
    own = set(roots.get(outcome.variable or "", []))
    return [name for name in roots if own and own <= set(roots[name]) and name not in {*sizes, outcome.variable}]


def is_round(value: float, values: Floats) -> bool:
    """Tells whether a number is one digit or rounder than the data, and so may be a true limit met by chance."""
    if float(f"{value:.2g}") != value:
        return False
    decimals = next((each for each in range(12) if np.allclose(values.round(each), values, 1e-13, 0, True)), 12)
    return round(value, max(decimals - 1, 0) if abs(value) < 10 else decimals - 1) == value


def is_chosen(fit: StoredFit, outcome: Outcome, value: float) -> bool:
    """Tells whether a number seems to have been chosen without a look at the outcome."""
    made = [fit.numbers.get(name) for name in _made_from(fit, outcome)]
    is_made = any(each is not None and not each.ndim and each == value for each in made)
    return not is_made and is_round(value, fit.numbers[outcome.variable or ""])


def is_binding(fit: StoredFit, limit: Limit) -> bool:
    """Tells whether the posterior reaches the bound, in which case Stan refuses a point just beyond the draws."""
    if limit.parameter not in fit.draws.positions:
        return False
    columns, point = fit.draws.positions[limit.parameter].ravel(), fit.draws.values[:1, :1].copy()
    end, near = np.quantile(fit.draws.pooled[:, columns], [0, 0.05] if limit.side == "lower" else [1, 0.95], axis=0)
    point[0, 0, columns] = 2 * end - near
    return not fit.model.allows(Draws(fit.draws.columns, point))


def informs_priors(fit: StoredFit, outcome: Outcome) -> bool:
    """Tells whether other data like these would give priors that move the posterior. A choice of scale does not."""
    if not outcome.in_priors:
        return False
    perturbed = fit.model.perturbed(outcome.name, fit.draws.thinned(_DRAWS))
    if perturbed.positions is None:
        return False
    every, values = np.arange(len(perturbed.values)), perturbed.values

    def log_prior(others: Floats) -> Floats:
        return perturbed.log_density(every, others, keeps_summaries=False, likelihood=Likelihood.NONE)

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


def flatters_itself(fit: StoredFit, outcome: Outcome, counted: Ints) -> bool:
    """Tells whether summaries of the outcome act as estimates in its own prediction, with no parameter to offset them.

    Each is moved both ways by its sampling error. The marginal likelihood then falls by about as much as the elpd is
    flattered: by 1 in all for a mean that stands in for an intercept, and by 0 for one that is added to an intercept.
    """
    if not outcome.plugged_in:
        return False
    perturbed = fit.model.perturbed(outcome.name, fit.draws.thinned(_MANY_DRAWS))
    if perturbed.positions is None:
        return False
    values, summaries, random = perturbed.values[counted], perturbed.reader.layout.summaries, np.random.default_rng(0)
    passed = {
        name: statistic
        for name in set(outcome.plugged_in) - {outcome.variable}
        for statistic in _STATISTICS
        if np.isclose(statistic(values), fit.data[name], 1e-9, 0) and not is_chosen(fit, outcome, fit.data[name])
    }
    is_summarised = outcome.variable in outcome.plugged_in
    if not (passed or is_summarised):
        return False
    given, found = perturbed.total_given({}, summaries), []
    for _ in range(_MANY_RESAMPLES):
        others = np.nan_to_num(random.choice(values, len(values)))
        errors = {name: statistic(others) - fit.data[name] for name, statistic in passed.items()}
        with suppress(StanError):
            again = perturbed.summaries_with(counted, others) if is_summarised else summaries
            error = again - summaries if again.shape == summaries.shape else 0
            up, down = (
                perturbed.total_given(
                    {name: fit.data[name] + sign * errors[name] for name in errors}, summaries + sign * error
                )
                for sign in (1, -1)
            )
            if np.isfinite(up + down).all():
                found.append((np.mean(2 * given - up - down), np.var((up - down) / 2)))
    fall, regained = np.mean(found, axis=0) if found else (0, 0)
    return bool(fall - regained > _LARGEST_OPTIMISM + _ERROR_OF_A_VARIANCE * regained)


def _outwards(values: Floats) -> list[tuple[int, float]]:
    """Returns each lone extreme, with a step outwards as long as the gaps beside it that stays short of 0 and 1."""
    found = []
    for sign in (-1, 1):
        order = np.argsort(-sign * values)[:4]
        gaps, ahead = -sign * np.diff(values[order]), sign * (np.array([0, 1]) - values[order[0]])
        if gaps.size and gaps[0] > 0 and ahead.all():
            found.append((int(order[0]), sign * min([max(gaps[0], gaps.mean()), *(ahead[ahead > 0] / 2)])))
    return found


def holds_an_edge(fit: StoredFit, perturbed: PerturbedOutcome, counted: Ints) -> int | None:
    """Returns an extreme observation that fixes where the support ends, which the others would put elsewhere."""
    for extreme, step in _outwards(perturbed.values[counted]):
        chosen, value = counted[[extreme]], perturbed.values[counted[extreme]]

        def share_beyond(distance: float, keeps: bool = True, chosen: Ints = chosen) -> float:
            beyond = perturbed.values[chosen] + distance
            terms = perturbed.log_liks(chosen, beyond, keeps)[:, chosen]
            # The limits of a truncation are kept by the program's own density, and not by a derived term.
            return float(np.isneginf(terms).mean() or np.isneginf(perturbed.log_density(chosen, beyond, keeps)).mean())

        for distance in step / 4.0 ** np.arange(8):
            if (share := share_beyond(distance)) < 1:
                break
        is_a_limit = is_chosen(fit, perturbed.found.outcome, value)
        is_at_the_data = share == 1 and (not is_a_limit or share_beyond(distance, keeps=False) < 1)
        if is_at_the_data or _LARGEST_SHARE_BEYOND < share < 1:
            return int(chosen[0])
    return None
