"""Simulated data for the benchmark's programs."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

Data = dict[str, object]


def flips(random: Generator) -> Data:
    return {"N": 20, "y": random.binomial(1, 0.7, 20)}


def heights(random: Generator, n: int = 352) -> Data:
    weight = random.normal(45, 6.5, n)
    return {"N": n, "x": weight, "y": random.normal(114 + 0.9 * weight, 5)}


def regression(random: Generator, n: int, k: int, binary: bool = False) -> Data:
    predictors = random.normal(size=(n, k))
    mean = -0.5 + predictors @ random.normal(0, 0.7, k)
    return {"N": n, "K": k, "X": predictors, "y": random.binomial(1, expit(mean)) if binary else random.normal(mean)}


def learners(random: Generator, people: int = 30, trials: int = 100) -> Data:
    rate, temperature = ndtr(random.normal(-0.5, 0.5, people)), 5 * ndtr(random.normal(-0.3, 0.5, people))
    value, everyone = np.zeros((people, 2)), np.arange(people)
    choices, rewards = np.empty((people, trials), int), np.empty((people, trials))
    for trial in range(trials):
        choice = random.binomial(1, expit(temperature * (value[:, 1] - value[:, 0])))
        reward = np.where(random.random(people) < np.where(choice == trial // 25 % 2, 0.75, 0.25), 1.0, -1.0)
        value[everyone, choice] += rate * (reward - value[everyone, choice])
        choices[:, trial], rewards[:, trial] = choice + 1, reward
    return {"S": people, "T": trials, "y": choices, "reward": rewards}


def schools(random: Generator, n: int, groups: int) -> Data:
    x, group = random.normal(size=n), random.integers(0, groups, n)
    return {"N": n, "J": groups, "group": group + 1, "x": x, "y": random.normal(np.sin(group) + x * group / groups)}


def for_gradients(random: Generator) -> dict[str, Data]:
    """Ten unlike programs, by name."""
    x, times = random.normal(size=1000), np.linspace(0.2, 8, 60)
    return {
        "line": heights(random, 2000),
        "logistic": regression(random, 2000, 10, binary=True),
        "regression": regression(random, 2000, 10),
        "learner": learners(random, 10),
        "schools": schools(random, 1000, 30),
        "mixture": {"N": 1000, "y": random.normal(np.sign(x) * 2)},
        "process": {"N": 60, "x": times, "y": random.normal(np.sin(times), 0.3)},
        "growth": {"N": 60, "x": times, "y": random.normal(8 / (1 + 7 * np.exp(-times)), 0.3)},
        "volatility": {"N": 1000, "y": x * np.exp(np.sin(np.arange(1000) / 20) / 2)},
        "counts": {"N": 1000, "x": x, "y": random.negative_binomial(3, 3 / (3 + np.exp(1 + x / 2)))},
    }
