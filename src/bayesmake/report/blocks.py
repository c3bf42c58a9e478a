"""Declares what a report is made of. All text is plain: back-quotes mark code, and nothing else has a meaning."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter

from bayesmake.base.files import SECTIONS
from bayesmake.base.result import Result

_NUMBER = r"[<>≤≥]? ?[−+-]?(\d[\d,]*(\.\d+)?(×10\S+)?|∞)%?"
_NUMERIC_CELL = re.compile(
    rf"{_NUMBER}( (to|of|±) {_NUMBER}| \({_NUMBER}( to {_NUMBER})?\))?|(over|under) {_NUMBER}|–|"
)


def spans(text: str) -> list[tuple[str, bool]]:
    """Splits a text into pieces, each with whether it is code."""
    return [(piece, number % 2 == 1) for number, piece in enumerate(re.split(r"`([^`]+)`", text)) if piece]


def unmarked(text: str) -> str:
    return "".join(piece for piece, _ in spans(text))


class Paragraph(Result):
    kind: Literal["paragraph"] = "paragraph"
    text: str
    tone: Literal["plain", "note", "warning"] = "plain"

    def __init__(self, text: str, **others: Any) -> None:
        super().__init__(**{"text": text, **others})


class Bullets(Result):
    kind: Literal["bullets"] = "bullets"
    items: list[str]


class Table(Result):
    kind: Literal["table"] = "table"
    name: str = ""
    """A table with a name is also saved as `tables/NAME.csv` and `tables/NAME.tex`."""
    caption: str = ""
    columns: list[str]
    rows: list[list[str]]
    """Cells are given as they are shown. Columns of numbers are recognised, and aligned."""
    flagged: list[int] = []
    """The reader should notice these rows, counted from 0."""
    note: str = ""

    def numeric_columns(self) -> list[bool]:
        """The first column names the rows, even if with numbers."""
        return [
            column > 0 and all(_NUMERIC_CELL.fullmatch(row[column]) for row in self.rows)
            for column in range(len(self.columns))
        ]


class Figure(Result):
    kind: Literal["figure"] = "figure"
    file: str
    """It names a PNG, relative to the folder that holds the sections."""
    caption: str
    alt: str
    width: int
    height: int
    """Both are in the page's pixels; the file has more."""


class Listing(Result):
    kind: Literal["code"] = "code"
    text: str
    language: Literal["stan", "yaml", "python", "text"] = "text"
    numbered: bool = False
    marked: list[int] = []
    """The text refers to these lines, counted from 1."""


class Rendered(Result):
    """This block alone is HTML, for what plain blocks cannot say. Whoever makes it has escaped the user's text."""

    kind: Literal["rendered"] = "rendered"
    html: str
    caption: str = ""
    counts_as: Literal["figure", "table"] | None = None
    files: dict[str, str] = {}
    """It names stored copies by format, relative to the folder that holds the sections."""


# A canvas that makes no figures returns None in their place.
Blocks = Annotated[list["Block | None"], BeforeValidator(lambda blocks: [one for one in blocks if one is not None])]


class Fold(Result):
    kind: Literal["fold"] = "fold"
    title: str
    blocks: Blocks


Block = Annotated[Paragraph | Bullets | Table | Figure | Listing | Rendered | Fold, Field(discriminator="kind")]


class Section(Result):
    id: str = ""
    title: str = ""
    """A check's section is given its id and title from the check's declaration."""
    lead: list[str] = []
    """These sentences give the finding. An empty one starts a new paragraph."""
    answers: list[str] = []
    """The first screen may lead with these, so each stands alone."""
    attention: list[str] = []
    """The author must deal with these. They are also shown on the first screen, so each stands alone."""
    blocks: Blocks = []
    caution: str = ""
    """It says, before all else, why the section cannot be taken at its word."""
    problem: Literal["inapplicable", "failed", "blocked", "missing", "stale"] | None = None

    def paragraphs(self) -> list[str]:
        return [" ".join(sentences) for has_text, sentences in groupby(self.lead, key=bool) if has_text]


def flattened(blocks: list[Block | None]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Fold):
            yield from flattened(block.blocks)
        elif block is not None:
            yield block


def dump_sections(sections: list[Section], folder: Path) -> None:
    (folder / SECTIONS).write_bytes(_SECTIONS.dump_json(sections))


def load_sections(folder: Path) -> list[Section]:
    return _SECTIONS.validate_json((folder / SECTIONS).read_bytes())


Fold.model_rebuild()
_SECTIONS = TypeAdapter(list[Section])
