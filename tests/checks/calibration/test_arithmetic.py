"""Calibration of made-up samplers for the mean of normal data, where the right posterior is known."""

import numpy as np
import pytest

from bayesmake.base.errors import NotApplicable
from bayesmake.checks.calibration.arithmetic import LOG_LIK, RANKED_AMONG, Batch, Simulation, calibrate, ranks_of

N = 10
SD = 1 / np.sqrt(N + 1)


def calibrated(sampler, means=1, seed=0):
    """`sampler` turns the right posterior mean, and standard normal noise, into draws."""
    random, simulations = np.random.default_rng(seed), []
    for number in range(100):
        truth = random.normal(size=means)
        y = random.normal(truth, size=(N, means))
        mu = np.vstack([truth, sampler(y.sum(axis=0) / (N + 1), random.normal(size=(RANKED_AMONG, means)))])
        tested = np.column_stack([mu, -((y - mu[:, None]) ** 2).sum(axis=(1, 2)) / 2])
        simulations.append(Simulation(number=number, datasets=1, ranks=ranks_of(tested[0], tested[1:], random)))
    names = [*(f"mu[{number}]" for number in range(means)), LOG_LIK]
    return calibrate([Batch(quantities=names, unexamined=0, simulations=simulations)])


def test_a_right_sampler_passes_however_many_parameters_there_are():
    results = [
        calibrated(lambda mean, noise: mean + SD * noise, means, seed) for seed, means in enumerate([1, 20, 150])
    ]
    assert [result.verdict for result in results] == ["pass"] * 3
    assert any(quantity.p_value < 0.01 for quantity in results[-1].quantities)


@pytest.mark.parametrize(
    ("shift", "scale", "shape"),
    [(0.6, 1, "too high"), (-0.6, 1, "too low"), (4, 1, "too high"), (0, 0.5, "too narrow"), (0, 2.5, "too wide")],
)
def test_a_biased_sampler_fails(shift, scale, shape):
    result = calibrated(lambda mean, noise: mean + SD * (shift + scale * noise))
    assert (result.verdict, result.quantities[0].shape) == ("fail", shape)


def test_only_the_log_likelihood_catches_a_sampler_that_ignores_the_data():
    result = calibrated(lambda mean, noise: noise)
    assert result.verdict == "fail"
    assert [quantity.name for quantity in result.quantities if not quantity.calibrated] == [LOG_LIK]


def test_ties_are_broken_at_random_and_constants_are_not_ranked():
    random = np.random.default_rng(0)
    draws = np.column_stack([np.arange(99) // 33, np.ones(99)])
    ranks = np.array([ranks_of(np.ones(2), draws, random) for _ in range(500)])
    assert set(ranks[:, 0]) == set(range(33, 67))
    assert set(ranks[:, 1]) == {-1}


def test_lost_simulations_are_counted():
    def batch(fitted):
        good = [Simulation(number=n, datasets=1, ranks=[100 * n // fitted]) for n in range(fitted)]
        lost = [Simulation(number=n, datasets=2, violations=["y < 0"] * 2) for n in range(fitted, 20)]
        return [Batch(quantities=["mu"], unexamined=0, simulations=good + lost)]

    result = calibrate(batch(15))
    assert (result.verdict, result.fitted, result.datasets, result.out_of_bounds) == ("warn", 15, 25, 10)
    with pytest.raises(NotApplicable, match=r"Only 2 of 20 .* 36 of 38 .*y < 0"):
        calibrate(batch(2))
