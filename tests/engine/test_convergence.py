import numpy as np
import pytest
from scipy.signal import lfilter

from bayesmake.base.draws import Draws
from bayesmake.engine import geometry
from bayesmake.engine.convergence import judged
from bayesmake.engine.mixing import mixing
from bayesmake.engine.verdicts import verdict_of
from bayesmake.program.description import Declaration, Program


def program_of(*parameters, lower=None):
    declared = [Declaration(name=name, base="real", kind="real", sizes=[], lower=lower, text="") for name in parameters]
    return Program.model_construct(parameters=declared, improper=[])


def healthy(columns, seed=1, chains=4, memory=0.0):
    random = np.random.default_rng(seed)
    noise = lfilter([1], [1, -memory], random.normal(size=(chains, 1000, len(columns))), axis=1)
    energy, flags = random.normal(size=(chains, 1000)), np.zeros((chains, 1000))
    return Draws(columns, noise, {"lp__": -energy, "energy__": energy, "divergent__": flags, "treedepth__": flags + 3})


def judgement(draws):
    statistics, problems = judged(draws, mixing(draws.values), program_of("tau", "z"), max_treedepth=10)
    return verdict_of(problems), {problem.kind for problem in problems}, statistics


CROWD = ["tau", *(f"z.{number}" for number in range(1, 3001))]


def test_thousands_of_healthy_parameters_do_not_fail_by_chance():
    verdict, _, statistics = judgement(healthy(CROWD, memory=0.6))
    assert statistics.r_hat > 1.01
    assert (verdict, statistics.excused > 0) == ("pass", True)


@pytest.mark.parametrize(("columns", "shift"), [(0, 0.38), (5, 0.6), (slice(1, 40), 0.38)])
def test_a_crowd_hides_neither_a_lone_scalar_nor_a_wide_miss_nor_many_misses(columns, shift):
    draws = healthy(CROWD[:500])
    draws.values[0, :, columns] += shift
    assert "r_hat" in judgement(draws)[1]


def freeze(draws):
    draws.values[2, :, :2] = 0


def freeze_all(draws):
    draws.values[:] = 0
    draws.stats["lp__"][:] = 0


def set_to(column, value):
    return lambda draws: draws.values.__setitem__((1, 7, column), value)


def mark(statistic, value, count):
    return lambda draws: draws.stats[statistic].__setitem__((0, slice(count)), value)


def slow_energy(draws):
    draws.stats["energy__"][3] = draws.stats["energy__"][3].cumsum()


@pytest.mark.parametrize(
    ("spoil", "verdict", "kind"),
    [
        (freeze, "fail", "frozen"),
        (freeze_all, "fail", "frozen"),
        (set_to(0, np.inf), "fail", "not_finite"),
        (set_to(2, np.nan), "warn", "not_finite"),
        (mark("divergent__", 1, 1), "warn", "divergences"),
        (mark("divergent__", 1, 40), "fail", "divergences"),
        (mark("treedepth__", 10, 41), "warn", "treedepth"),
        (slow_energy, "warn", "e_bfmi"),
    ],
)
def test_each_fault_is_found(spoil, verdict, kind):
    draws = healthy(["tau", "z.1", "generated"])
    assert judgement(draws)[:2] == ("pass", set())
    spoil(draws)
    found, kinds, _ = judgement(draws)
    assert found == verdict and kind in kinds


def test_one_chain_cannot_pass():
    verdict, kinds, _ = judgement(healthy(["tau"], chains=1))
    assert verdict == "warn" and "one_chain" in kinds


def test_chains_that_only_mix_slowly_are_not_in_different_modes():
    slow, apart = healthy(["tau"], memory=0.999), healthy(["tau"])
    apart.values[0] += 8
    assert mixing(slow.values).r_hat > 1.5
    assert [len(geometry.modes(draws, mixing(draws.values).r_hat)) for draws in (slow, apart)] == [0, 1]


def test_a_place_that_only_an_earlier_attempt_visited_counts_if_its_density_is_as_high():
    earlier, last = healthy(["tau"], seed=1), healthy(["tau"], seed=2)
    assert not geometry.unvisited(earlier, last)
    earlier.values[0, :400] += 10
    assert geometry.unvisited(earlier, last)[0].value == pytest.approx(0.1, abs=0.01)
    earlier.stats["lp__"][0, :400] -= 100
    assert not geometry.unvisited(earlier, last)


@pytest.mark.parametrize("lower", [None, "0"])
@pytest.mark.parametrize(("data_precision", "is_found"), [(0, True), (1, False)])
def test_a_ridge_is_unidentified_only_if_the_likelihood_is_flat_along_it(data_precision, is_found, lower):
    draws = healthy(["a", "b"])
    total, difference = 0.02 * draws.values[:, :, 0], draws.values[:, :, 1]
    values = np.dstack([total + difference, total - difference]) / 2

    def log_lik(points):
        a, b = np.log(points.pooled.T) if lower else points.pooled.T
        return -0.5 * ((a + b) / 0.02) ** 2 - 0.5 * data_precision * (a - b) ** 2

    ridge = Draws(draws.columns, np.exp(values) if lower else values, draws.stats)
    assert bool(geometry.unidentified(ridge, program_of("a", "b", lower=lower), log_lik)) == is_found


def test_a_chain_far_below_the_others_is_stranded():
    draws = healthy(["tau"])
    draws.stats["lp__"][1] -= 30
    assert not geometry.stranded(draws)
    draws.stats["lp__"][3] -= 1e6
    assert geometry.stranded(draws)[0].chains == [4]
