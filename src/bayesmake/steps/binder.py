"""Finds the binder of a fit, for the steps that bind training data or new rows."""

from bayesmake.base.paths import Results
from bayesmake.config.dataset import DatasetSettings
from bayesmake.config.study import ModelSettings
from bayesmake.data.binding.binder import StanBinder
from bayesmake.data.bound import Binder
from bayesmake.data.dataset import Dataset
from bayesmake.data.storage import load_part
from bayesmake.program.description import Program
from bayesmake.steps.inspected import load_program
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Binding


def binder_for(
    program: Program, model: ModelSettings, dataset: Dataset | None, settings: DatasetSettings | None
) -> Binder:
    if model.formula is None:
        return StanBinder(program, model.data, dataset, settings)
    from bayesmake.formula.binder import FormulaBinder

    return FormulaBinder(program, model, dataset, settings)


def stored_binder(job: Job[Binding]) -> Binder:
    source = job.settings.source
    dataset = None if source is None else load_dataset(job.results, source, job.dataset)
    return binder_for(load_program(job.results, job.model), job.settings.model, dataset, job.settings.dataset)


def load_dataset(results: Results, source: str, name: str) -> Dataset:
    """`source` is the config's name for the dataset, and `name` that of one part."""
    return load_part(results.dataset(source), name)
