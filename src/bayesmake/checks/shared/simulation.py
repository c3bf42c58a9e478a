"""Simulates a dataset from known parameters, for recovery and calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.shared.censoring import as_recorded
from bayesmake.checks.shared.predictive.predictors import regression_of, weights_of
from bayesmake.engine.model import Model
from bayesmake.formula import censoring
from bayesmake.formula.additions import MOST_CASES
from bayesmake.formula.families import FAMILIES
from bayesmake.program.description import Program
from bayesmake.steps.fit import StoredFit

MOST_DATASETS = 16


@dataclass(frozen=True)
class SimulatedDataset:
    model: Model | None
    """It has the first simulated dataset that the program accepts, and is None if there was none."""
    truth: Draws
    """These are the dataset's parameters, as one draw."""
    violations: list[str]
    """These say what was wrong with each dataset before it."""


def require_simulation(fit: StoredFit) -> None:
    program = fit.program
    if not (program.parameters and program.outcomes):
        raise NotApplicable("Simulating and refitting needs a program with both parameters and an outcome.")
    if reason := program.no_simulation or program.no_refit:
        raise NotApplicable(f"The program cannot be fitted to data simulated from it: {reason}.")
    if weights_of(fit.bound) is not None:
        raise NotApplicable(
            f"Weights describe no way of making data, unless they are counts that add up to at most {MOST_CASES:,}."
        )


def simulate_dataset(fit: StoredFit, candidates: Draws, seed: int) -> SimulatedDataset:
    """Tries the candidate draws in turn. Choosing by the data alone leaves each dataset's posterior as it is."""
    model = Model(fit.program, fit.data, seed, fit.job.scratch)
    violations: list[str] = []
    # The first nearly always serves. A second run repeats its random numbers, so it starts from the first again.
    for number in (1, candidates.count):
        simulations = model.simulate(Draws(candidates.columns, candidates.values[:, :number]))
        for position in range(len(violations), number):
            simulated = simulations[position]
            truth = Draws(candidates.columns, candidates.values[:, position : position + 1])
            if not simulated.failure and not any(simulated.violations.values()):
                data = _as_recorded(fit, simulated.data, seed)
                return SimulatedDataset(Model(fit.program, data, seed, fit.job.scratch), truth, violations)
            violations.append(simulated.failure or _broken(fit, simulated.violations))
    return SimulatedDataset(None, truth, violations)


def _as_recorded(fit: StoredFit, data: dict[str, Any], seed: int) -> dict[str, Any]:
    """Censors a formula's simulated outcome. How a Stan program codes its censoring is not known."""
    regression = regression_of(fit.bound)
    if not (regression and regression.censored):
        return data
    spans = as_recorded(data["y"], censoring.from_data(fit.bound.values), seed)
    return data | censoring.as_data(spans, FAMILIES[regression.family].values == "positive")


def completed(model: Model, program: Program, draws: Draws) -> Draws:
    """Returns the parameters, and the transformed parameters that follow from them on this model's data."""
    own = draws.only(program.parameter_names)
    transformed = model.transformed(own)
    return Draws(own.columns + transformed.columns, np.concatenate([own.values, transformed.values], axis=2))


def _broken(fit: StoredFit, violations: dict[str, int]) -> str:
    declared = next(each for each in fit.program.data if violations.get(each.name))
    sides = [f"{side} {bound}" for side, bound in (("below", declared.lower), ("above", declared.upper)) if bound]
    return f"`{fit.labels.of_outcome(declared.name)}` {' or '.join(sides) or 'outside its declared type'}"
