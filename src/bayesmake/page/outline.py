"""The report before it is HTML: a summary, then chapters of sections."""

from dataclasses import dataclass, field
from pathlib import Path

from bayesmake.report.blocks import Section

BADGES = {
    "pass": ("✓", "pass"),
    "warn": ("!", "warn"),
    "fail": ("✕", "fail"),
    "error": ("✕", "error"),
    "stale": ("↻", "stale"),
    "missing": ("○", "missing"),
}
"""A sign and a word for each way in which a fit can stand."""


@dataclass
class Entry:
    section: Section
    folder: Path
    """Where its figures and tables are."""
    same_as: "Part | None" = None
    """The earlier part that shows this very section."""


@dataclass
class Part:
    """A chapter, or a fit within one."""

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
    """A fit on the first screen, or all of a model's fits."""

    badge: str
    title: str
    subtitle: str
    anchor: str
    estimates: list[tuple[str, str, str]]
    """Each one's name, centre and span, as shown."""
    remark: str = ""


@dataclass(frozen=True)
class Headline:
    subject: str
    text: str
    anchor: str


@dataclass
class Summary:
    standing: list[str]
    interval: str
    lines: list[Line]
    comparisons: list[Headline]
    attention: list[Headline]
    more_attention: int = 0
    """How many findings the page has no room for."""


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
