"""Builds a model's executable into the user cache."""

import json

from bayesmake.base import files
from bayesmake.config.study import OutcomeSettings
from bayesmake.program.description import Program
from bayesmake.steps.inspected import UNDERIVED, load_program
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Compiling
from bayesmake.toolchain.build import executable
from bayesmake.toolchain.compiler import CompileError


def run(job: Job[Compiling]) -> None:
    program = load_program(job.results, job.model)
    build = dict(job.settings.build)
    try:
        executable(program.source, program.threaded)
    except CompileError:
        plain = _underived(job, program)
        executable(plain.source, plain.threaded)
        build[UNDERIVED] = plain.model_dump_json()
    job.output(files.BUILD).write_text(json.dumps(build, indent=1), encoding="utf-8")


def _underived(job: Job[Compiling], program: Program) -> Program:
    """Should the compiler refuse what we derive, the fit still runs, with only the user's own quantities."""
    from bayesmake.program.inspection import inspect_text

    chosen = {
        each.name: OutcomeSettings(
            replicate=each.own_replicate,
            log_lik=None if each.has_conditionals else each.own_log_lik,
            expected=each.own_expected,
        )
        for each in program.outcomes
    }
    text = (job.results.model(job.model) / files.PROGRAM_TEXT).read_text(encoding="utf-8")
    plain = inspect_text(text, chosen, derives=False).program
    outcomes = [each for each in plain.outcomes if each.name in chosen]
    return plain.model_copy(update={"outcomes": outcomes, "no_prior": "what was derived from it did not compile"})
