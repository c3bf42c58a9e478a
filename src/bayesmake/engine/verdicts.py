"""What is recorded of how far a fit can be trusted."""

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
"""Causes before symptoms, which is the order in which they are reported."""


class Problem(Result):
    kind: Kind
    fails: bool = False
    """Otherwise it warns."""
    columns: list[str] = []
    """The worst few scalars concerned, worst first."""
    chains: list[int] = []
    """The stranded ones, from 1."""
    count: int = 0
    """How many scalars are concerned; for problems of the sampler itself, how many draws or chains."""
    value: float = 0.0
    """The worst value of the statistic that shows it."""


class Statistics(Result):
    """The worst over all scalars or chains. None where nothing varies, or nothing was sampled."""

    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    divergences: int
    treedepth_hits: int
    e_bfmi: float | None
    excused: int
    """Scalars whose R-hat falls within the allowance for chance."""


class Attempt(Result):
    settings: Plan
    continued: bool
    """Whether it lengthened the chains of the attempt before, instead of starting afresh."""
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
    """The content of `diagnostics.json`."""

    verdict: Verdict
    findings: list[Finding]
    statistics: Statistics
    """Of the stored draws, generated quantities included."""
    attempts: list[Attempt]


def verdict_of(problems: Iterable[Problem]) -> Verdict:
    failing = {problem.fails for problem in problems}
    return "fail" if True in failing else "warn" if failing else "pass"
