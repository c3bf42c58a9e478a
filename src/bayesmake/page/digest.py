"""Holds the few facts about a fit that the whole report needs, so that a large study is quick to read."""

from bayesmake.base.result import Result
from bayesmake.config.sampler import Plan
from bayesmake.engine.verdicts import Statistics, Verdict
from bayesmake.page.estimates import Estimate


class Sampled(Result):
    verdict: Verdict
    statistics: Statistics
    settings: Plan
    attempts: int
    simulated: bool
    """The program has no parameters, so nothing was fitted."""
    versions: dict[str, str]
    leading: list[Estimate]


class Digest(Result):
    sampled: Sampled | None
    answers: list[tuple[str, str]] = []
    attention: list[tuple[str, str]]
    """Each pair is a section's id and a sentence."""
    drawn: bool
    """This tells whether the fit's sections have their figures."""
