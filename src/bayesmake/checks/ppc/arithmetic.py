"""Computes the posterior predictive check of one outcome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from arviz_stats.base import array_stats

from bayesmake.base.draws import Floats
from bayesmake.base.result import Result
from bayesmake.checks.ppc import pointwise
from bayesmake.checks.ppc.reliability import Reliability, reliabilities
from bayesmake.checks.ppc.survival import Survival, compared
from bayesmake.checks.shared.censoring import completed, is_only_on_the_right
from bayesmake.checks.shared.predictive.groups import Groups
from bayesmake.checks.shared.predictive.shapes import Frequencies, Overlay, bin_counts, shape
from bayesmake.checks.shared.predictive.statistics import statistics
from bayesmake.checks.shared.predictive.tails import FALSE_ALARM_RATE, Statistic, departure
from bayesmake.checks.shared.predictive.types import (
    NUMERIC,
    Axis,
    Band,
    Numbers,
    Observations,
    Spread,
    Support,
    measures,
)
from bayesmake.checks.shared.psis import column_blocks

_FEWEST_TO_COMPARE = 8


class Trend(Result):
    category: str
    observed: Numbers
    simulated: Band


class Along(Result):
    """Holds the outcome's mean at each point of a column or dimension."""

    axis: Axis
    binned: bool
    label: str
    trends: list[Trend]
    outside: int
    """This many of the observed means lie outside their 95% band."""
    p_value: float
    flagged: bool = False


class OutcomeCheck(Result):
    name: str
    support: Support
    size: int
    draws: int
    shape: Overlay | Frequencies
    shape_p_value: float | None
    shape_flagged: bool = False
    statistics: list[Statistic]
    survival: Survival | None = None
    filled_in: int = 0
    """This many censored values are each replaced by a replicate that agrees with what was recorded."""
    pit: pointwise.Pit | None = None
    calibration: list[Reliability] = []
    along: list[Along] = []
    single: pointwise.Single
    r_squared: Spread | None = None
    tests: int = 0
    level: float = FALSE_ALARM_RATE
    """A test is flagged if its p-value is below this."""

    @property
    def is_numeric(self) -> bool:
        return self.support in NUMERIC

    @property
    def patterns(self) -> list[Statistic | Reliability | Along | Survival]:
        return [*self.statistics, *self.calibration, *self.along, *filter(None, [self.survival])]

    @property
    def flagged(self) -> bool:
        return self.shape_flagged or any(test.flagged for test in self.patterns) or bool(self.pit and self.pit.flagged)


class PosteriorCheck(Result):
    outcomes: list[OutcomeCheck]
    notes: list[str] = []
    """These say what could not be checked, and why."""
    failures: list[str] = []
    """These tell of draws for which Stan could not make replicates."""


def check_outcome(
    observed: Observations,
    replicates: Floats,
    expected: Floats | None = None,
    log_lik: Floats | None = None,
    by: Sequence[Groups] = (),
    seed: int = 0,
) -> OutcomeCheck:
    """Runs every test. Arrays are draw × term at the same draws, with a third axis for the chances of categories."""
    values, size = observed.values, len(observed.values)
    is_ample = size >= _FEWEST_TO_COMPARE
    survival, filled_in = None, 0
    if (spans := observed.spans) is not None and is_only_on_the_right(spans):
        # An expected value is of the whole time, and says nothing of a recorded one.
        (survival, replicates), expected = compared(values, np.isinf(spans[:, 1]), replicates, expected, seed), None
    elif spans is not None:
        values, filled_in = completed(spans, replicates, seed), int((spans[:, 0] < spans[:, 1]).sum())
        observed, log_lik = replace(observed, values=values), None
    found = statistics(observed, replicates)
    if observed.is_numeric:
        term, of_residuals = pointwise.residual_statistics(values, replicates)
        found += of_residuals if is_ample else []
    else:
        term = pointwise.least_probable(values, replicates)
    recorded = observed
    if spans is not None and filled_in:
        # A censored row is only as surprising as the nearest value that it allows.
        recorded = replace(observed, values=np.median(replicates, axis=0).clip(*spans.T))
        term, _ = pointwise.residual_statistics(recorded.values, replicates)
    check = OutcomeCheck(
        name=observed.name,
        support=observed.support,
        size=size,
        draws=len(replicates),
        shape=shape(observed, replicates),
        shape_p_value=_shape_p_value(values, replicates) if is_ample and observed.support != "binary" else None,
        statistics=found,
        survival=survival,
        filled_in=filled_in,
        along=[_along(observed, replicates, groups) for groups in by],
        single=pointwise.single(recorded, replicates, term),
    )
    if expected is not None and is_ample:
        if expected.ndim == 2:
            check.r_squared = _r_squared(values, expected, observed.trials)
        if not observed.is_numeric or np.ptp(expected[0]):
            check.calibration = reliabilities(observed, replicates, expected)

    tests, has_pit = check.patterns, observed.is_numeric and is_ample and spans is None
    pit, left_out = pointwise.pit_values(values, replicates, log_lik, seed) if has_pit else (None, False)
    check.tests = len(tests) + (check.shape_p_value is not None) + left_out
    check.level = FALSE_ALARM_RATE / check.tests
    for test in tests:
        test.flagged = test.p_value < check.level
    check.shape_flagged = check.shape_p_value is not None and check.shape_p_value < check.level
    if pit is not None:
        check.pit = pointwise.pit_check(pit, left_out, check.level)
        check.pit.flagged = check.pit.p_value is not None and check.pit.p_value < check.level
    return check


def _shape_p_value(values: Floats, replicates: Floats) -> float:
    """Compares counts in bins that the replicates fill about equally."""
    bins = int(np.clip(np.sqrt(len(values)), 3, 15))
    sample = replicates[: max(20_000 // len(values), 1)]
    cuts = np.unique(np.quantile(sample, np.arange(1, bins) / bins, method="lower"))
    return departure(bin_counts(values[None], cuts)[0], bin_counts(replicates, cuts))


def _along(observed: Observations, replicates: Floats, groups: Groups) -> Along:
    chosen = measures(observed)
    groups = groups.in_order_of(replicates, chosen[0], observed.trials)
    seen = [groups.means(observed.values[None], measure, observed.trials)[0] for measure in chosen]
    drawn = [groups.means(replicates, measure, observed.trials) for measure in chosen]
    trends = [
        Trend(category=measure.category, observed=means, simulated=Band.of(simulated))
        for measure, means, simulated in zip(chosen, seen, drawn, strict=True)
    ]
    return Along(
        axis=groups.axis,
        binned=groups.binned,
        label=chosen[0].label,
        trends=trends,
        outside=sum(
            np.count_nonzero(np.less(t.observed, t.simulated.lowest) | np.greater(t.observed, t.simulated.highest))
            for t in trends
        ),
        p_value=departure(np.concatenate(seen), np.hstack(drawn)),
    )


def _r_squared(values: Floats, expected: Floats, trials: Floats | None) -> Spread | None:
    """Returns Bayesian R², or None if the data or their expected values are constant as shares of the trials."""
    out_of = 1 if trials is None else np.maximum(trials, 1)
    if not np.ptp(values / out_of) or np.allclose(first := expected[0] / out_of, first[0], rtol=1e-8, atol=0):
        return None
    blocks = column_blocks(*expected.shape[::-1])
    shares = np.concatenate([array_stats.residual_r2(values / out_of, expected[rows] / out_of) for rows in blocks])
    return Spread.of(shares) if np.isfinite(shares).all() else None
