"""Loads what is to be fitted: the compiled program with its data. Sampling depends on no more than this."""

import json
from functools import cached_property
from typing import Any

from bayesmake.base import files
from bayesmake.base.result import Result
from bayesmake.data.labels import Labels
from bayesmake.engine.model import Model
from bayesmake.engine.selfcheck import SelfCheck
from bayesmake.engine.verdicts import Attempt, Problem
from bayesmake.program.description import Program
from bayesmake.steps.inspected import load_compiled
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Sampling


class SampleRecord(Result):
    """`sample` keeps this beside the draws. Messages have the line numbers of the derived program."""

    attempts: list[Attempt]
    lasting: list[Problem]
    """These problems with the posterior's shape were seen on some attempt."""
    complaints: list[str]
    """These are Stan's reasons for giving up on a draw's generated quantities."""
    self_check: SelfCheck


class Target:
    def __init__(self, job: Job[Sampling]) -> None:
        self.job = job

    @cached_property
    def program(self) -> Program:
        return load_compiled(self.job.results, self.job.model)

    @cached_property
    def sampled(self) -> Program:
        """Returns as much of the program as the sampler may see."""
        return Program.load(self.job.results.model(self.job.model) / files.SAMPLED_PROGRAM)

    @cached_property
    def labels(self) -> Labels:
        return Labels.load(self.job.fit / files.LABELS)

    @cached_property
    def data(self) -> dict[str, Any]:
        return json.loads((self.job.fit / files.DATA).read_bytes())

    @cached_property
    def model(self) -> Model:
        return Model(self.program, self.data, self.job.settings.seed, self.job.scratch)
