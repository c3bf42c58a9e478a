"""Declares what is recorded of how far a fit can be trusted."""

from collections.abc import Iterable
from typing import Literal

from bayesmake.base.result import Result
from bayesmake.config.sampler import Plan

Verdict = Literal["pass", "warn", "fail"]
Kind = Literal[
    "improper",
    "modes",
    "stranded",
    "unvisited",
    "funnel",
    "unidentified",
    "not_finite",
    "frozen",
    "divergences",
    "r_hat",
    "ess_bulk",
    "ess_tail",
    "treedepth",
    "e_bfmi",
    "one_chain",
]
"""Causes come before symptoms, which is the order in which they are reported."""


class Problem(Result):
    kind: Kind
    fails: bool = False
    columns: list[str] = []
    """Only the worst few are named, worst first."""
    chains: list[int] = []
    """The stranded chains are numbered from 1."""
    count: int = 0
    """It counts scalars, or draws or chains for a problem of the sampler itself."""
    value: float = 0.0


class Statistics(Result):
    """Each is the worst over all scalars or chains, or None where nothing varies or nothing was sampled."""

    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    divergences: int
    treedepth_hits: int
    e_bfmi: float | None
    excused: int
    """It counts the scalars whose R-hat falls within the allowance for chance."""


class Attempt(Result):
    settings: Plan
    continued: bool
    """It is true if the chains of the attempt before were lengthened, and not started afresh."""
    verdict: Verdict
    statistics: Statistics
    problems: list[Problem]

    @property
    def kinds(self) -> set[Kind]:
        return {problem.kind for problem in self.problems}


class Finding(Result):
    kind: str
    severity: Literal["note", "warn", "fail"]
    """A note is not about the draws, and leaves the verdict as it is."""
    variables: list[str]
    message: str
    advice: str


class Diagnostics(Result):
    verdict: Verdict
    findings: list[Finding]
    statistics: Statistics
    """They cover the stored draws, generated quantities included."""
    attempts: list[Attempt]


def verdict_of(problems: Iterable[Problem]) -> Verdict:
    failing = {problem.fails for problem in problems}
    return "fail" if True in failing else "warn" if failing else "pass"
