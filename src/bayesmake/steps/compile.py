"""Builds a model's executable into the user cache."""

import json

from bayesmake.engine.build import executable
from bayesmake.steps.inspected import load_program
from bayesmake.steps.job import Job


def run(job: Job) -> None:
    program = load_program(job.results, job.model)
    executable(program.source, program.threaded)
    job.output("build.json").write_text(json.dumps(job.settings["build"], indent=1), encoding="utf-8")
