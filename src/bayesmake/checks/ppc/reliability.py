"""Do things that are given a probability of 30% happen 30% of the time? Are those predicted to be 30 about 30?"""

import numpy as np

from bayesmake.base.draws import Floats, evenly_spaced
from bayesmake.base.result import Result
from bayesmake.checks.shared.predictive.tails import upper_tail
from bayesmake.checks.shared.predictive.types import Band, Numbers, Observations

_MOST_DRAWS = 160
_MOST_BINS = 10
_MOST_EVENTS = 4


class Reliability(Result):
    event: str
    """It is empty for the values of a numeric outcome."""
    predicted: Numbers
    observed: Numbers
    simulated: Band
    p_value: float
    flagged: bool = False


def reliabilities(observed: Observations, replicates: Floats, expected: Floats) -> list[Reliability]:
    """Returns one curve, or one for each threshold of an ordinal outcome, or one for each category."""
    draws = evenly_spaced(len(replicates), _MOST_DRAWS)
    name, values, drawn = observed.name, observed.values, replicates[draws]
    if observed.is_numeric:
        return [_reliability("", values, drawn, expected[draws], is_discrete=observed.support == "count")]
    labels = observed.categories(replicates)
    if observed.support == "binary":
        return [_reliability(f"{name} = {labels[1]}", values, drawn, expected[draws])]
    count = min(len(labels), expected.shape[2])
    if observed.support == "ordinal":
        cuts = evenly_spaced(count - 1, _MOST_EVENTS) + 1
        return [
            _reliability(f"{name} ≤ {labels[k - 1]}", values <= k, drawn <= k, expected[draws, :, :k].sum(axis=2))
            for k in cuts
        ]
    return [
        _reliability(f"{name} = {labels[k - 1]}", values == k, drawn == k, expected[draws, :, k - 1])
        for k in ([2] if count == 2 else observed.commonest(_MOST_EVENTS))
    ]


def _reliability(
    event: str, values: np.ndarray, replicates: np.ndarray, means: Floats, is_discrete: bool = True
) -> Reliability:
    """Compares observed with expected values, in bins that are made afresh from each draw's own expected values.

    Bins of the posterior mean would depend on the outcomes, and make a right hierarchical model look too timid.
    Given one draw of a right model, the data are just one more replicate.
    """
    bins = int(np.clip(len(values) // 20, 2, _MOST_BINS))
    sample = np.sort(means[:, :: max(len(values) // 2000, 1)], axis=1)
    cuts = sample[:, np.arange(1, bins) * sample.shape[1] // bins]
    sums = np.empty((4, len(means), bins))
    for draw, mean in enumerate(means):
        members = cuts[draw].searchsorted(mean)
        for row, weights in enumerate((None, mean, values, replicates[draw])):
            sums[row, draw] = np.bincount(members, weights, bins)
    sizes, expected, seen, drawn = sums
    each = ((drawn - expected) ** 2).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    # The half keeps one rare event from counting as a gross misfit.
    variance = np.maximum(sizes * each + 0.5 * is_discrete, np.finfo(float).tiny)
    distances = [((totals - expected) ** 2 / variance).sum(axis=1) for totals in (seen, drawn)]

    # Tied predictions leave bins empty.
    occupied = (sizes > 0).mean(axis=0)
    kept = occupied >= min(0.5, occupied.max())
    total = sizes.sum(axis=0)[kept]
    predicted = expected.sum(axis=0)[kept] / total
    scatter = ((drawn - expected) / np.maximum(sizes, 1))[:, kept]
    return Reliability(
        event=event,
        predicted=predicted,
        observed=seen.sum(axis=0)[kept] / total,
        simulated=Band.of(np.clip(predicted + scatter, 0, 1) if event else predicted + scatter),
        p_value=upper_tail(float(np.median(distances[0])), distances[1], step=1),
    )
