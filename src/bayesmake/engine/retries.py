"""Chooses, by a fixed rule, the first attempt's settings, and the next attempt's after a miss."""

import math
from collections.abc import Callable
from typing import Any

from bayesmake.config.sampler import Plan, SamplerSettings
from bayesmake.engine.convergence import ESS_PER_CHAIN_WARNS
from bayesmake.engine.verdicts import Attempt
from bayesmake.engine.warmup import SHORTEST_STAGED

ATTEMPTS = 6
DRAWS, MOST_DRAWS_AFTER_PASS, MOST_DRAWS = 1000, 2000, 8000
SHORT_WARMUP, MEDIUM_WARMUP, FULL_WARMUP = 300, 400, 1000
MOST_DENSE_AT_FIRST = 100
ADAPT_DELTAS = (0.8, 0.95, 0.99, 0.999)
TREEDEPTH, DEEPEST = 10, 12
WANTED_ESS = 1000
_INCURABLE = {"modes", "improper"}


def first_plan(given: SamplerSettings, dimension: int, can_resume: bool) -> Plan:
    can_stage = can_resume and dimension > 1
    short = SHORT_WARMUP if dimension <= MOST_DENSE_AT_FIRST else MEDIUM_WARMUP
    chosen = {
        "draws": DRAWS,
        "warmup": short if can_resume else FULL_WARMUP,
        "metric": "dense_e" if can_stage and dimension <= MOST_DENSE_AT_FIRST else "diag_e",
        "adapt_delta": ADAPT_DELTAS[0],
        "max_treedepth": TREEDEPTH,
        "thin": 1,
        "tuning": "staged",
    } | given.model_dump(exclude_none=True)
    plan = Plan.model_validate(chosen)
    if can_stage and plan.warmup >= SHORTEST_STAGED and plan.metric != "unit_e":
        return plan
    return plan.model_copy(update={"tuning": "stan", "metric": given.metric or "diag_e"})


def next_plan(
    given: SamplerSettings, attempts: list[Attempt], least_ess: float, is_correlated: Callable[[], bool]
) -> Plan | None:
    """Returns None when the last attempt is good, or nothing that the user left open could make it so."""
    last = attempts[-1]
    plan, kinds = last.settings, last.kinds - {"one_chain", "not_finite"}
    left = (given.attempts or ATTEMPTS) - len(attempts)
    if left < 1 or kinds & _INCURABLE or _is_hopeless(attempts):
        return None
    if not kinds:
        # A pass with few effective draws is lengthened, which costs no warm-up, if a retry could follow.
        wanted = WANTED_ESS * plan.chains / 4
        if not (least_ess < wanted and plan.draws < MOST_DRAWS_AFTER_PASS and left > 1):
            return None
        # There is no margin, as another small step costs less than overshooting would.
        return _changed(given, plan, {"draws": _scaled(plan.draws, wanted / least_ess, MOST_DRAWS_AFTER_PASS)})
    if stranded := [chain for problem in last.problems for chain in problem.chains]:
        return _changed(given, plan, {"restarts": plan.restarts + stranded, "warmup": FULL_WARMUP})
    tuning: dict[str, Any] = {}
    if kinds & {"divergences", "frozen"}:
        tuning["adapt_delta"] = next((delta for delta in ADAPT_DELTAS if delta > plan.adapt_delta), plan.adapt_delta)
    ess = min(last.statistics.ess_bulk or math.inf, last.statistics.ess_tail or math.inf)
    shortfall = ESS_PER_CHAIN_WARNS * plan.chains / ess
    # More draws are the cheaper cure for a small shortfall, unless the chains must start afresh anyway.
    if last.verdict == "fail" or shortfall > (1 if tuning else 2) or kinds & {"treedepth", "e_bfmi"}:
        tuning |= _retuning(last, is_correlated)
    # Longer paths would make a failing model four times as slow, and seldom mend it.
    if "treedepth" in kinds and last.verdict != "fail":
        tuning["max_treedepth"] = DEEPEST
    if retuned := _changed(given, plan, tuning):
        return retuned
    if kinds & {"r_hat", "ess_bulk", "ess_tail"} and not kinds & {"frozen", "funnel"}:
        # There is a margin, as the effective sample size is itself an estimate.
        factor = min(1.15 * max(2 * shortfall, 1.6), 4)
        return _changed(given, plan, {"draws": _scaled(plan.draws, factor, MOST_DRAWS)})
    return None


def _retuning(last: Attempt, is_correlated: Callable[[], bool]) -> dict[str, Any]:
    """Tries a full warm-up, with a dense metric if that would pay, and after that Stan's own defaults."""
    plan = last.settings
    if "frozen" in last.kinds or (plan.warmup >= FULL_WARMUP and last.verdict == "fail"):
        return {"warmup": FULL_WARMUP, "metric": "diag_e", "tuning": "stan"}
    is_dense = plan.tuning == "staged" and (plan.metric == "dense_e" or is_correlated())
    return {"warmup": FULL_WARMUP, "metric": "dense_e" if is_dense else plan.metric}


def _is_hopeless(attempts: list[Attempt]) -> bool:
    """Gives up after three failures, in a row or not, or when smaller steps have twice been tried on a funnel."""
    funnel = any("funnel" in attempt.kinds for attempt in attempts)
    return (funnel and len(attempts) >= 3) or sum(attempt.verdict == "fail" for attempt in attempts) >= 3


def _scaled(draws: int, factor: float, most: int) -> int:
    return min(math.ceil(draws * factor / 100) * 100, most)


def _changed(given: SamplerSettings, plan: Plan, wanted: dict[str, Any]) -> Plan | None:
    changes = {key: value for key, value in wanted.items() if getattr(given, key, None) is None}
    changed = plan.model_copy(update=changes)
    return None if changed.model_dump() == plan.model_dump() else changed
