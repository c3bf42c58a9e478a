"""Runs the predictive steps of a study, and reads back what they stored."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from studies import PROGRAMS, REPOSITORY, run_study, write_study

from bayesmake.base.paths import Results
from bayesmake.checks.curves.arithmetic import FittedCurves
from bayesmake.checks.effects.result import Effects
from bayesmake.checks.explore.arithmetic import DataLook
from bayesmake.checks.hypotheses.arithmetic import Hypotheses
from bayesmake.checks.plots.arithmetic import Plots
from bayesmake.checks.ppc.arithmetic import PosteriorCheck
from bayesmake.checks.predict.arithmetic import Predictions
from bayesmake.checks.prior.arithmetic import PriorCheck
from bayesmake.data.bound import Bound
from bayesmake.engine.model import Model
from bayesmake.engine.netcdf import read_netcdf
from bayesmake.report.canvas import Canvas
from bayesmake.steps.inspected import load_program

RESULTS = {
    "explore": DataLook,
    "prior": PriorCheck,
    "ppc": PosteriorCheck,
    "effects": Effects,
    "hypotheses": Hypotheses,
    "plots": Plots,
    "curves": FittedCurves,
    "predict": Predictions,
}


@dataclass
class Ran:
    folder: Path

    def fit(self, model):
        (folder,) = (self.folder / "results/fits" / model).iterdir()
        return folder

    def result(self, model, step):
        return RESULTS[step].model_validate_json((self.fit(model) / f"details/{step}.json").read_bytes())

    def section(self, model, step, figures=None):
        canvas = Canvas(figures or self.folder, enabled=figures is not None)
        return import_module(f"bayesmake.checks.{step}.section").section(self.result(model, step), canvas)

    def status(self, model, step):
        record = self.folder / f"results/.state/records/{step}+{model}+{self.fit(model).name}.json"
        status = json.loads(record.read_bytes())["status"]
        return status["state"], status["message"]

    def predictions(self, model, dataset, outcome):
        table = pd.read_csv(self.fit(model) / f"predictions/{dataset}.csv")
        return table[table.outcome == outcome].set_index("row")

    def effects(self, model):
        return pd.read_csv(self.fit(model) / "effects.csv", index_col="label")

    def draws(self, model):
        return read_netcdf(self.fit(model) / "draws.nc")

    def draw_everything(self, figures):
        """How many figures the sections made."""
        for path in sorted(self.folder.glob("results/fits/*/*/details/*.json")):
            if path.stem in RESULTS and path.read_text() != "{}":
                self.section(path.parents[2].name, path.stem, figures / path.parents[2].name)
        return len(list(figures.rglob("*.png")))


def ran(folder, datasets, models, files, may_fail=False, steps=tuple(RESULTS), **settings):
    config = {"checks": ["prior", "posterior"], "sampler": {"chains": 2}, "datasets": datasets, "models": models}
    places = (PROGRAMS, REPOSITORY)
    programs = {
        name: next(place / name for place in places if (place / name).exists())
        for name in {model["stan"] for model in models.values() if "stan" in model} - set(files)
    }
    run_study(write_study(folder, config | settings, files | programs), steps=steps, may_fail=may_fail)
    return Ran(folder)


def subsets(rows, seed=1):
    """Shuffled subsets of a table, down to one row, by the name of their dataset."""
    random = np.random.default_rng(seed)
    sizes = {"single": 1, "few": 3, "most": len(rows) - 2}
    return {name: rows.iloc[random.permutation(len(rows))[:size]] for name, size in sizes.items()}


def assert_subsets_are_predicted_in_sample(study, model, rows, outcomes, seed=1):
    """The in-sample values come from the fitted data themselves, and pass through nothing that handles new rows."""
    bound, draws = Bound.load(study.fit(model)), read_netcdf(study.fit(model) / "draws.nc")
    fitted = Model(load_program(Results(study.folder / "results"), model), bound.values, 1, study.folder)
    observed, made = fitted.observed(draws), fitted.pointwise(draws, expected=True)
    for outcome in outcomes:
        means = made[outcome].expected.mean(axis=0)
        in_sample = pd.DataFrame(means, bound.rows(outcome, observed[outcome].index) - 1)
        for name, some in subsets(rows, seed).items():
            found = study.predictions(model, name, bound.labels.outcomes.get(outcome, outcome)).sort_index()
            values = found.filter(like="p[").dropna(axis=1) if means.ndim > 1 else found[["mean"]]
            np.testing.assert_allclose(values, in_sample.loc[some.index], rtol=1e-5, atol=1e-8, err_msg=name)
