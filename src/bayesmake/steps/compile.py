"""Builds a model's executable into the user cache."""

import json

from bayesmake.base import files
from bayesmake.steps.inspected import load_program
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Compiling
from bayesmake.toolchain.build import executable


def run(job: Job[Compiling]) -> None:
    program = load_program(job.results, job.model)
    executable(program.source, program.threaded)
    job.output(files.BUILD).write_text(json.dumps(job.settings.build, indent=1), encoding="utf-8")
