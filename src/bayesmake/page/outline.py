"""Describes the report before it is HTML: a summary, then chapters of sections."""

from dataclasses import dataclass, field
from pathlib import Path

from bayesmake.report.blocks import Section

BADGES = {"pass": "✓", "warn": "!", "fail": "✕", "error": "✕", "stale": "↻", "missing": "○"}


@dataclass
class Entry:
    section: Section
    folder: Path
    """Its figures and tables are here."""
    same_as: "Part | None" = None
    """This earlier part shows the very same section."""


@dataclass
class Part:
    """Holds a chapter, or a fit within one."""

    anchor: str
    title: str
    kicker: str = ""
    subtitle: str = ""
    badge: str = ""
    description: str | None = None
    warning: str = ""
    entries: list[Entry] = field(default_factory=list)
    parts: list["Part"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.title} {self.subtitle}".rstrip()

    def anchor_of(self, entry: Entry) -> str:
        return f"{self.anchor}:{entry.section.id}"


@dataclass(frozen=True)
class Line:
    """Stands for a fit, or for all of a model's fits, on the first screen."""

    badge: str
    title: str
    subtitle: str
    anchor: str
    estimates: list[tuple[str, str, str]]
    """Each has its title, centre and span, as text."""
    remark: str = ""


@dataclass(frozen=True)
class Headline:
    topic: str
    text: str
    anchor: str


@dataclass
class Summary:
    verdicts: list[str]
    interval: str
    answers: list[Headline]
    lines: list[Line]
    comparisons: list[Headline]
    attention: list[Headline]
    more_attention: int = 0
    """The page has no room for this many findings."""


@dataclass
class Outline:
    title: str
    description: str | None
    summary: Summary
    chapters: list[Part]
    version: str

    def entries(self) -> list[tuple[Part, Entry]]:
        parts = [part for chapter in self.chapters for part in (chapter, *chapter.parts)]
        return [(part, entry) for part in parts for entry in part.entries]
