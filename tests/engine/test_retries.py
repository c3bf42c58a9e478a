import pytest

from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine.retries import ATTEMPTS, first_plan, next_plan
from bayesmake.engine.verdicts import Attempt, Problem, Statistics, verdict_of


def plans(kinds, fails=False, ess=2000.0, dimension=10, correlated=False, **given):
    """Every plan that is tried for a model that always shows the same problems."""
    settings, attempts = SamplerSettings(**given), []
    problems = [Problem(kind=kind, fails=fails, chains=[2] if kind == "stranded" else []) for kind in kinds]
    statistics = Statistics(r_hat=1, ess_bulk=ess, ess_tail=ess, divergences=0, treedepth_hits=0, e_bfmi=1, excused=0)
    outcome = {"verdict": verdict_of(problems), "statistics": statistics, "problems": problems}
    plan = first_plan(settings, dimension, can_resume=True)
    while plan:
        attempts.append(Attempt(settings=plan, continued=False, **outcome))
        plan = next_plan(settings, attempts, ess, lambda: correlated)
    return [attempt.settings for attempt in attempts]


def test_divergences_raise_adapt_delta():
    assert [plan.adapt_delta for plan in plans(["divergences"])] == [0.8, 0.95, 0.99, 0.999]


def test_a_failing_dense_metric_ends_in_the_defaults_of_stan():
    tried = [(plan.metric, plan.warmup, plan.tuning) for plan in plans(["r_hat"], fails=True, ess=10)]
    assert tried == [("dense_e", 300, "staged"), ("dense_e", 1000, "staged"), ("diag_e", 1000, "stan")]


@pytest.mark.parametrize(("correlated", "second"), [(True, "dense_e"), (False, "diag_e")])
def test_a_large_model_gets_a_dense_metric_only_if_its_draws_call_for_it(correlated, second):
    first, retry = plans(["treedepth"], dimension=300, correlated=correlated)
    assert (first.metric, retry.metric, retry.max_treedepth) == ("diag_e", second, 12)


def test_too_few_effective_draws_lengthen_the_chains_up_to_a_bound():
    assert [plan.draws for plan in plans(["ess_bulk"], ess=300)] == [1000, 3100, 8000]
    assert [plan.draws for plan in plans([], ess=700)] == [1000, 1500, 2000]
    assert [plan.draws for plan in plans([], ess=1100)] == [1000]


@pytest.mark.parametrize("kind", ["modes", "improper", "not_finite", "one_chain"])
def test_what_no_setting_cures_is_not_retried(kind):
    assert len(plans([kind])) == 1


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    "given",
    [{}, {"draws": 500}, {"warmup": 50}, {"metric": "dense_e"}, {"adapt_delta": 0.6}, {"max_treedepth": 4}],
    ids=str,
)
def test_a_given_setting_is_never_changed_and_attempts_are_bounded(given, fails):
    tried = plans(["divergences", "treedepth", "ess_bulk"], fails=fails, ess=50, **given)
    assert 1 < len(tried) <= ATTEMPTS
    assert all(plan.model_dump(include=set(given)) == given for plan in tried)


def test_only_a_stranded_chain_gets_a_new_start():
    assert [plan.restarts for plan in plans(["stranded", "r_hat"], fails=True)] == [[], [2], [2, 2]]
    assert not any(plan.restarts for plan in plans(["r_hat"], fails=True))


def test_one_attempt_turns_retries_off():
    assert len(plans(["divergences"], attempts=1)) == 1
