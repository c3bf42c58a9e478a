"""Reads a dataset's file once, for all the models that use it."""

from pathlib import Path

from bayesmake.data.convert import parts_of
from bayesmake.data.storage import save_parts
from bayesmake.steps.job import Job


def run(job: Job) -> None:
    settings = job.settings["dataset"]
    if settings.file is not None and settings.file.lower().endswith(".sas7bdat"):
        # SAS keeps value labels in either of these, and one that appears later counts too.
        job.uses(Path(settings.file).with_suffix(".sas7bcat"))
        job.uses(Path(settings.file).with_name("formats.sas7bcat"))
    save_parts(parts_of(job.dataset, settings), job.out)
