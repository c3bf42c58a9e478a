"""Reads a dataset's file once, for all the models that use it."""

from pathlib import Path

from bayesmake.data.contents import catalogs_of
from bayesmake.data.convert import parts_of
from bayesmake.data.storage import save_parts
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Converting


def run(job: Job[Converting]) -> None:
    settings = job.settings.dataset
    for catalog in catalogs_of(Path(settings.file or "")):
        # A catalog of labels that appears later must make the dataset stale too.
        job.depends_on(catalog)
    save_parts(parts_of(job.dataset, settings), job.out)
