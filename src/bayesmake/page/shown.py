"""A study as the page is given it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bayesmake.base.paths import NO_DATASET
from bayesmake.config.study import Study
from bayesmake.page.digest import Digest, Sampled
from bayesmake.page.outline import Entry

SEVERITY = ("error", "fail", "stale", "missing", "warn", "pass")
"""The ways in which a fit can stand, worst first."""


@dataclass(frozen=True)
class ShownFit:
    model: str
    dataset: str
    source: str
    digest: Digest
    badge: str
    """One of SEVERITY."""
    current: frozenset[str]
    """The steps that are done and up to date."""
    stale: frozenset[str]
    missing: frozenset[str]
    entries: Callable[[], list[Entry]]
    """Read only for the fits that are shown in full."""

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
        """Only if that is up to date."""
        return self.digest.sampled if "diagnose" in self.current else None

    @property
    def concern(self) -> tuple[int, bool]:
        """Sorts the fits that most need a look first."""
        return SEVERITY.index(self.badge), not self.digest.attention


@dataclass(frozen=True)
class Ranking:
    """The outcome of one current comparison of two or more models."""

    outcome: str
    best: str
    is_clear: bool
    """Whether every other model predicts worse."""


@dataclass(frozen=True)
class ShownStudy:
    config: Study
    fits: list[ShownFit]
    comparisons: dict[str, Entry]
    rankings: list[Ranking]
    notebooks: dict[str, Entry]
    model: Callable[[str], Entry | None]
    """The section that shows a model; None if its program could not be read."""
    out: Path
    """Takes the figures and tables that are about more than one fit."""
    version: str
    crashes: list[str]
    """Gathers the traceback of each section that could not be made."""
