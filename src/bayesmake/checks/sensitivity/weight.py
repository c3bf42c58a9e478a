"""Finds the priors' share of each posterior's precision, and how far the data lie from each prior.

Both are worked out from normal scores, on which a prior has mean 0 and precision 1. The scores' posterior variance is
then the prior's share, and if the truth is drawn from the prior their posterior mean has a variance of 1 minus that.
Only marginal posteriors enter, so neither depends on whether a hierarchy is centred.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.checks.sensitivity.scores import (
    LogDensity,
    PriorAxis,
    Scored,
    density_with_column,
    joint_normal_scores,
    prior_scores,
)

FALSE_CONFLICT_RATE = 0.01
"""This is for a whole fit. It is exact only for normal posteriors, so it leaves room below the promised 5%."""

_BATCHES = 20
_WEAK, TIGHT = 0.05, 0.6
"""These are posterior variances of the scores."""
_MOST_PROBED, _PROBED_DRAWS = 20, 32


@dataclass(frozen=True)
class Priors:
    scores: Floats
    """They are draw × parameter, and independent under the priors."""
    remainder: Floats
    """This is the log density of the other priors at each draw."""
    conflicts: dict[int, float]
    """The keys are columns."""
    limit: float
    """Chance does not explain a conflict larger than this."""
    untested: list[str]
    too_tight: list[int]
    """The data narrow the priors of these columns too little for a conflict to be ruled out."""


def weighed(
    points: Floats, axes: Sequence[PriorAxis], log_prior: LogDensity, log_rest: LogDensity, is_whole: bool = True
) -> Priors:
    """Tests each prior against the data, at draw × parameter `points`.

    `log_rest` is the log posterior without the top-level priors, and `is_whole` says that `axes` has all of those.
    """
    axes = [axis for axis in axes if np.ptp(points[:, axis.column]) > 0]
    scored, flat = prior_scores(points, [axis for axis in axes if axis.alone], log_prior)
    settled = {*flat, *(each.axis for each in scored)}
    others = [axis for axis in axes if axis not in settled]
    joint = joint_normal_scores(points, [axis for axis in others if axis.is_unbounded], log_prior)
    scored, remainder = scored + joint, np.zeros(len(points))
    if len(others) > len(joint) or not is_whole:
        held, columns = points.copy(), [each.axis.column for each in scored]
        held[:, columns] = points[0, columns]
        remainder = np.ma.masked_invalid(log_prior(held)).anom().filled(0)
    tested = [each for each in scored if any(each.tails)]
    limit = float(-ndtri(FALSE_CONFLICT_RATE / 2 / max(len(tested), 1)))
    conflicts = {each.axis.column: _distance(each, limit) for each in tested}
    movable = sorted((each for each in tested if each.axis.alone), key=lambda each: -abs(each.scores.mean()))
    tight = [each for each in movable if each.scores.var() > TIGHT]
    for column, distance in _distances_by_likelihood(points, tight[:_MOST_PROBED], log_rest):
        # A heavy-tailed likelihood gives large ratios more often than a normal one, so these must clear a higher bar.
        if abs(distance) > max(limit + 1, abs(conflicts[column] or 0)):
            conflicts[column] = distance
    middling = [each for each in movable if _WEAK < each.scores.var() <= TIGHT]
    free = [axis.column for axis in axes if axis.is_unbounded and axis.alone]
    open_ended = _open_ended(points, middling[:_MOST_PROBED], free, log_rest)
    untested = (axis.variable for axis in others if axis.column not in conflicts and np.ptp(remainder) > 1e-9)
    return Priors(
        scores=_precisions(scored, open_ended, len(points)),
        remainder=remainder,
        conflicts={column: distance for column, distance in conflicts.items() if distance is not None},
        limit=limit,
        untested=list(dict.fromkeys(untested)),
        too_tight=[column for column, distance in conflicts.items() if distance is None],
    )


def _batches(values: Floats) -> Floats:
    """Splits draws into batches that are long enough to be nearly independent, which gives Monte Carlo errors."""
    length = len(values) // _BATCHES
    return values[: length * _BATCHES].reshape(_BATCHES, length, *values.shape[1:])


def _mcse(batch_means: Floats) -> Floats:
    return batch_means.std(axis=0, ddof=1) / np.sqrt(_BATCHES)


def _distance(prior: Scored, limit: float) -> float | None:
    """Returns the data's distance from a prior, or None if they narrow it too little to judge that against the limit.

    For a normal prior and likelihood, it is the difference of their centres over the root of their summed variances.
    """
    mean, learnt = float(prior.scores.mean()), 1 - float(prior.scores.var())
    if not prior.tails[mean > 0]:
        return 0.0
    error = 2 * float(_mcse(_batches((prior.scores - mean) ** 2).mean(axis=1)))
    # On the shoulder of a heavy-tailed likelihood nothing seems to be learnt, and that alone must raise no alarm.
    if abs(least := mean / max(learnt + error, 1 - TIGHT) ** 0.5) > limit:
        return least
    if learnt > error and abs(distance := mean / (learnt + error) ** 0.5) <= limit:
        return distance
    return None


def _probed(points: Floats) -> Floats:
    return points[evenly_spaced(len(points), _PROBED_DRAWS, may_repeat=True)]


def _distances_by_likelihood(points: Floats, tight: list[Scored], log_rest: LogDensity) -> list[tuple[int, float]]:
    """Measures the data's distance from tight priors, by moving each parameter towards them in doubling steps.

    A tight prior keeps the draws themselves from getting there. The other parameters stay at their draws, so by
    Jensen's inequality the mean gain understates the log of the likelihood ratio, which is half the squared distance.
    """
    if not tight:
        return []
    some, centres, spreads = _probed(points), np.median(points, axis=0), points.std(axis=0)
    before, found = log_rest(some), []
    walks = [(each, sign, 0.0) for each in tight for sign in (-1, 1) if each.tails[sign > 0]]
    for step in 2.0 ** np.arange(2, 14):
        targets = {sign: centres + sign * step * spreads for sign in (-1, 1)}
        walks = [(each, sign, last) for each, sign, last in walks if each.axis.holds(targets[sign])]
        if not walks:
            break
        columns = np.repeat([each.axis.column for each, _, _ in walks], len(some))
        values = np.repeat([targets[sign][each.axis.column] for each, sign, _ in walks], len(some))
        rows = np.arange(len(values)) % len(some)
        after = density_with_column(log_rest, some, rows, columns, values).reshape(-1, len(some))
        rising = []
        for (each, sign, last), gains in zip(walks, after - before, strict=True):
            if np.isfinite(gains).all() and gains.mean() > 1.2 * last:
                rising.append((each, sign, gains.mean()))
                sure = gains.mean() - 2 * gains.std() / np.sqrt(len(some)) + np.log(min(each.scores.var(), 1)) / 2
                found.append((each.axis.column, sign * float(np.sqrt(max(2 * sure, 0)))))
        walks = rising
    return found


def _open_ended(points: Floats, priors: list[Scored], free: list[int], log_rest: LogDensity) -> list[PriorAxis]:
    """Returns the parameters that the data limit on one side only, as under separation: 4 and 8 sds out fit as well.

    The unbounded parameters go along, as far as they are correlated with the one that is moved.
    """
    some, spreads, axes, trials = _probed(points), points.std(axis=0), [], []
    centred = points[:, free] - points[:, free].mean(axis=0)
    for each in priors:
        own, sign, step = points[:, each.axis.column], np.sign(each.scores.mean()), np.zeros(points.shape[1])
        along = (own - own.mean()) @ centred / len(own) / own.std()
        step[free] = along * (np.abs(along) > 0.06 * spreads[free])
        step[each.axis.column] = own.std()
        if each.tails[int(sign > 0)] and each.axis.holds(some + 8 * sign * step):
            axes.append(each.axis)
            trials += [some + 4 * sign * step, some + 8 * sign * step]
    if not axes:
        return []
    fits = log_rest(np.concatenate([some, *trials])).reshape(-1, len(some)).mean(axis=1)
    gains = (fits[1:] - fits[0]).reshape(-1, 2)
    return [axis for axis, (near, far) in zip(axes, gains, strict=True) if near > -1 and abs(far - near) < 1]


def _precisions(scored: list[Scored], open_ended: list[PriorAxis], draws: int) -> Floats:
    # Without its prior an open-ended parameter would have no precision at all, so its scores get a variance of 1.
    kept = [each.independent for each in scored if each.axis not in open_ended]
    if opened := [each.scores for each in scored if each.axis in open_ended]:
        kept += list(np.linalg.qr(_normalised(np.transpose(opened))).Q.T * np.sqrt(draws))
    return np.reshape(kept, (-1, draws)).T


def _normalised(values: Floats) -> Floats:
    ranked = ndtri((rankdata(values, axis=0) - 0.5) / len(values))
    return (ranked - ranked.mean(axis=0)) / ranked.std(axis=0)


def shares(values: Floats, priors: Priors) -> tuple[Floats, Floats]:
    """Returns the priors' share of the precision of each column of draw × estimate, and its Monte Carlo error.

    In a normal posterior this is the rate at which the log variance falls as the priors' power rises. That rate is the
    sum of the estimate's squared covariances with the scores, which has far less error than reweighting the draws.
    """
    ranked, scores = _batches(_normalised(values)), _batches(priors.scores - priors.scores.mean(axis=0))
    covariances = ranked.transpose(0, 2, 1) @ scores / ranked.shape[1]
    # Each batch is multiplied by the others alone, or the noise of many small covariances would add up.
    products = (covariances * (covariances.sum(axis=0) - covariances)).sum(axis=2) / (_BATCHES - 1)
    # The other priors are reweighted. The part of them that only shifts an estimate would add nothing but noise.
    remainder = _batches(priors.remainder)[..., None]
    rates = ((1 - ranked**2) * (remainder - ranked * (ranked * remainder).mean(axis=(0, 1)))).mean(axis=1)
    share = (products + rates).mean(axis=0)
    return share.clip(0, 1), _mcse(2 * products + rates - share * (ranked**2).mean(axis=1))
