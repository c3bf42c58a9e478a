"""Describes a study as the page is given it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bayesmake.base.paths import NO_DATASET
from bayesmake.checks import diagnose
from bayesmake.config.study import Study
from bayesmake.page.digest import Digest, Sampled
from bayesmake.page.outline import Entry

SEVERITY = ("error", "fail", "stale", "missing", "warn", "pass")
"""These are the badges that a fit can have, worst first."""


@dataclass(frozen=True)
class ReportedFit:
    model: str
    dataset: str
    source: str
    digest: Digest
    badge: str
    """It is one of `SEVERITY`."""
    current: frozenset[str]
    """These steps are done and up to date."""
    stale: frozenset[str]
    missing: frozenset[str]
    entries: Callable[[], list[Entry]]
    """They are read only for the fits that are shown in full."""

    @property
    def subtitle(self) -> str:
        return "" if self.dataset == NO_DATASET else f"on {self.dataset}"

    @property
    def name(self) -> str:
        return f"{self.model} {self.subtitle}".rstrip()

    @property
    def anchor(self) -> str:
        return f"fit:{self.model}:{self.dataset}"

    @property
    def sampled(self) -> Sampled | None:
        """Returns the summary of the sampling, if that is up to date."""
        return self.digest.sampled if diagnose.CHECK.name in self.current else None

    @property
    def concern(self) -> tuple[int, bool]:
        """Returns a key that sorts first the fits that most need a look."""
        return SEVERITY.index(self.badge), not self.digest.attention


@dataclass(frozen=True)
class Ranking:
    """Holds the result of one current comparison of two or more models."""

    outcome: str
    best: str
    is_clear: bool
    """This tells whether every other model predicts worse."""


@dataclass(frozen=True)
class ReportedStudy:
    config: Study
    fits: list[ReportedFit]
    comparisons: dict[str, Entry]
    rankings: list[Ranking]
    notebooks: dict[str, Entry]
    model: Callable[[str], Entry | None]
    """It gives the section that shows a model, or None if its program could not be read."""
    out: Path
    """The figures and tables that are about more than one fit go here."""
    version: str
    crashes: list[str]
    """This gathers the traceback of each section that could not be made."""
