"""Reads a model's program, and derives the one that is compiled."""

from collections.abc import Callable
from pathlib import Path

from bayesmake.base import files
from bayesmake.config.study import ModelSettings
from bayesmake.program.inspection import Inspection, inspect_source
from bayesmake.program.source import read_source
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Inspecting


def inspect_model(model: ModelSettings, uses: Callable[[Path], None] = lambda path: None) -> Inspection:
    if model.stan is not None:
        return inspect_source(read_source(Path(model.stan), uses), model.outcomes)
    from bayesmake.formula.program import inspected

    return inspected(model)


def run(job: Job[Inspecting]) -> None:
    inspection = inspect_model(job.settings.model, job.depends_on)
    job.output(files.PROGRAM).write_text(inspection.program.model_dump_json(indent=1), encoding="utf-8")
    job.output(files.SAMPLED_PROGRAM).write_text(
        inspection.sampled.model_dump_json(exclude_defaults=True), encoding="utf-8"
    )
    job.output(files.DERIVED_TEXT).write_text(inspection.program.source, encoding="utf-8")
    job.output(files.PROGRAM_TEXT).write_text(inspection.text, encoding="utf-8")
    job.save_details(inspection.notes)
