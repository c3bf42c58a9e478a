"""What the tests of cross-validation, sensitivity, recovery, calibration and maximum likelihood share."""

import importlib
import json
import typing

import numpy as np
import pandas as pd
from studies import PROGRAMS

from bayesmake.base.paths import Results
from bayesmake.pipeline.records import load_record
from bayesmake.report.canvas import Canvas

FILES = {f"{name}.stan": PROGRAMS / f"{name}.stan" for name in ("coin", "line", "logistic", "poisson", "eight_schools")}
FLAT = {"alpha_mean": 0, "alpha_sd": 1e4, "beta_sd": 1e4, "sigma_scale": 1e4}
SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}

# Centred, and with a bound that its own likelihood does not keep to.
FILES["herds.stan"] = """
data {
  int N;
  int J;
  array[N] int<lower=1, upper=J> herd;
  vector<lower=0>[N] weight;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] theta;
}
model {
  mu ~ normal(6, 1);
  tau ~ lognormal(0.5, 0.2);
  theta ~ normal(mu, tau);
  weight ~ normal(theta[herd], 1);
}
"""


def line_data(n=40, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    return pd.DataFrame({"x": x, "y": 10 + 2 * x + random.normal(size=n), "noise": random.normal(size=n)}).round(4)


def herd_data():
    random, herd = np.random.default_rng(0), np.repeat(np.arange(10), 6)
    weight = random.normal(random.normal(6, 1.6, 10)[herd])
    return pd.DataFrame({"herd": [f"h{each}" for each in herd], "weight": weight.round(3)})


def line(dataset, data=None, **settings):
    return {"stan": "line.stan", "datasets": [dataset], "data": FLAT | (data or {}), **settings}


def folder_of(study, model):
    (folder,) = (study / "results" / "fits" / model).iterdir()
    return folder


def read_json(study, model, file):
    return json.loads((folder_of(study, model) / file).read_bytes())


def read_csv(study, model, file, index="variable"):
    return pd.read_csv(folder_of(study, model) / file, index_col=index)


def section_of(study, model, step):
    """Draws its figures too."""
    folder = folder_of(study, model)
    section = importlib.import_module(f"bayesmake.checks.{step}.section").section
    result = typing.get_type_hints(section)["result"].model_validate_json(
        (folder / "details" / f"{step}.json").read_bytes()
    )
    return section(result, Canvas(study / "drawn" / model))


def shown(value, decimals):
    return f"{value:.{decimals}f}".replace("-", "−")


def status_of(study, model, step):
    folder = folder_of(study, model)
    return load_record(Results(study / "results").record(f"{step}+{model}+{folder.name}")).status
