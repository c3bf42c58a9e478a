"""Simulates a dataset from known parameters, for recovery and calibration."""

from dataclasses import dataclass

import numpy as np

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.engine.model import Model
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
                return SimulatedDataset(Model(fit.program, simulated.data, seed, fit.job.scratch), truth, violations)
            violations.append(simulated.failure or _broken(fit, simulated.violations))
    return SimulatedDataset(None, truth, violations)


def completed(model: Model, program: Program, draws: Draws) -> Draws:
    """Returns the parameters, and the transformed parameters that follow from them on this model's data."""
    own = draws.only(program.parameter_names)
    transformed = model.transformed(own)
    return Draws(own.columns + transformed.columns, np.concatenate([own.values, transformed.values], axis=2))


def _broken(fit: StoredFit, violations: dict[str, int]) -> str:
    declared = next(each for each in fit.program.data if violations.get(each.name))
    sides = [f"{side} {bound}" for side, bound in (("below", declared.lower), ("above", declared.upper)) if bound]
    return f"`{fit.labels.of_outcome(declared.name)}` {' or '.join(sides) or 'outside its declared type'}"
