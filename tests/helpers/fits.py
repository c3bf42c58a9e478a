"""Fits one of the test programs through the pipeline."""

import json

import numpy as np
import pytest
from studies import PROGRAMS, run_study, write_study

from bayesmake.base.files import details
from bayesmake.base.paths import Results
from bayesmake.checks.diagnose.evidence import Diagnosis

# Rubin's (1981) coaching experiments.
SCHOOLS = {"J": 8, "y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}


def line_data(centre=45.0):
    """For `line.stan`, with wide priors and a predictor that is far from centred."""
    random = np.random.default_rng(1)
    x = random.normal(centre, 6, 100)
    y = random.normal(114 + 0.9 * (x - centre), 5)
    priors = {"alpha_mean": 0, "alpha_sd": 1e5, "beta_sd": 100, "sigma_scale": 100}
    return {"N": 100, "x": x.tolist(), "y": y.tolist(), **priors}


def fitted_folder(folder, program, data, dataset=None, model=None, cores=1, **sampler):
    """`data` is Stan's data as a dict, a table, or None."""
    stan = PROGRAMS / f"{program}.stan"
    config = {"sampler": sampler, "checks": [], "models": {"m": {"stan": stan.name, **(model or {})}}}
    files = {stan.name: stan}
    if data is not None:
        name, content = ("d.json", json.dumps(data)) if isinstance(data, dict) else ("d.csv", data)
        config["datasets"], files[name] = {"d": {"file": name, **(dataset or {})}}, content
    run_study(write_study(folder, config, files), steps=("diagnose",), cores=cores)
    return Results(folder / "results").fit("m", "none" if data is None else "d")


def failure_of(folder, program, data, **others):
    with pytest.raises(AssertionError) as raised:
        fitted_folder(folder, program, data, **others)
    return str(raised.value)


def diagnosis_of(fit):
    return Diagnosis.model_validate_json((fit / details("diagnose")).read_bytes())
