"""Gives a model's data block its values."""

from bayesmake.steps.binder import stored_binder
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Binding


def run(job: Job[Binding]) -> None:
    stored_binder(job).training().save(job.out)
