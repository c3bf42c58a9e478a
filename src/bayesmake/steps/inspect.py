"""Reads a model's program, and derives the one that is compiled."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bayesmake.base import files
from bayesmake.config.study import ModelSettings
from bayesmake.program.inspection import Inspection, inspect_source, inspect_text
from bayesmake.program.source import read_source
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Inspecting


def inspect_model(model: ModelSettings, uses: Callable[[Path], None] = lambda path: None) -> Inspection:
    if model.stan is not None:
        return inspect_source(read_source(Path(model.stan), uses), model.outcomes)
    from bayesmake.formula.program import stan_program

    inspection = inspect_text(stan_program(model))
    # A formula's priors are all proper, though they come from data.
    program, sampled = (each.model_copy(update={"improper": []}) for each in (inspection.program, inspection.sampled))
    return replace(inspection, program=program, sampled=sampled)


def run(job: Job[Inspecting]) -> None:
    inspection = inspect_model(job.settings.model, job.depends_on)
    job.output(files.PROGRAM).write_text(inspection.program.model_dump_json(indent=1), encoding="utf-8")
    job.output(files.SAMPLED_PROGRAM).write_text(
        inspection.sampled.model_dump_json(exclude_defaults=True), encoding="utf-8"
    )
    job.output(files.DERIVED_TEXT).write_text(inspection.program.source, encoding="utf-8")
    job.output(files.PROGRAM_TEXT).write_text(inspection.text, encoding="utf-8")
    job.save_details(inspection.notes)
