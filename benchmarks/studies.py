"""The benchmark's studies, written as folders that both bayesmake and the baseline script can run."""

import shutil
from collections.abc import Callable
from pathlib import Path

import yaml
from numpy.random import Generator

from bayesmake.base.draws import stan_json
from benchmarks import simulated
from benchmarks.simulated import Data

PROGRAMS = Path(__file__).with_name("programs")

Study = dict[str, dict[str, Data]]
"""For each program, its datasets by name."""


def small(random: Generator) -> Study:
    heights = {"heights": simulated.heights(random)}
    return {
        "bernoulli": {"flips": simulated.flips(random)},
        "line": heights,
        "quadratic": heights,
        "logistic": {"cases": simulated.regression(random, 1000, 2, binary=True)},
    }


STUDIES: dict[str, Callable[[Generator], Study]] = {
    "small": small,
    "many": lambda random: {"regression": {f"site{i}": simulated.regression(random, 200, 3) for i in range(30)}},
    "wide": lambda random: {"logistic": {"cases": simulated.regression(random, 10_000, 10, binary=True)}},
    "heavy": lambda random: {"learner": {"bandit": simulated.learners(random)}},
}


def write(folder: Path, study: Study, checks: list[str] | None, has_effects: bool = False) -> Path:
    for name in ("config", "stan", "data"):
        (folder / name).mkdir(parents=True)
    datasets = {name: data for by_name in study.values() for name, data in by_name.items()}
    for name, data in datasets.items():
        (folder / "data" / f"{name}.json").write_bytes(stan_json(data))
    for program in study:
        shutil.copy(PROGRAMS / f"{program}.stan", folder / "stan")
    own: dict[str, object] = {} if has_effects else {"effects": {}}
    config = {
        **({"checks": checks} if checks else {}),
        "datasets": {name: {"file": f"data/{name}.json"} for name in datasets},
        "models": {
            name: {"stan": f"stan/{name}.stan", "datasets": list(fitted), **own} for name, fitted in study.items()
        },
    }
    (folder / "config" / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    return folder


def change_a_prior(folder: Path) -> None:
    program = folder / "stan" / "line.stan"
    program.write_text(program.read_text().replace("beta ~ normal(0, 20)", "beta ~ normal(0, 10)"))
