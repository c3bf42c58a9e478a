"""Summarises vectors of the program along a data variable."""

import numpy as np

from bayesmake.checks.plots import PlotInputs
from bayesmake.checks.plots.arithmetic import Plot, Plots, VectorBand, places_of, require_one_length
from bayesmake.checks.shared.summary import interval
from bayesmake.config.questions import PlotSettings
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job


def run(job: Job[PlotInputs]) -> None:
    fit = StoredFit(job)
    job.save_details(Plots(plots=[_plot(settings, fit, job) for settings in job.settings.plots]))


def _plot(settings: PlotSettings, fit: StoredFit, job: Job[PlotInputs]) -> Plot:
    at, draws = places_of(settings, fit.program, fit.bound), fit.draws
    vectors = {name: draws.pooled[:, draws.positions.get(name, [])] for name in settings.y}
    at = np.arange(1, vectors[settings.y[0]].shape[1] + 1) if at is None else at
    require_one_length({name: each.shape[1] for name, each in vectors.items()} | {settings.x or "the first": len(at)})
    order, bands = np.argsort(at, kind="stable"), {}
    for name, values in vectors.items():
        lower, upper = interval(values[:, order], job.settings.interval)
        bands[name] = VectorBand(mean=values[:, order].mean(axis=0), lower=lower, upper=upper)
    return Plot(along=settings.x or "Position", at=at[order], bands=bands)
