"""Fills in merged cells. A sheet keeps the value in the first of them, and shows it in all."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.parsers import expat

type Merge = tuple[tuple[int, int], tuple[int, int]]
"""It holds the row and column of the first cell and of the last, counted from 0."""

_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "


def fill_merged(grid: list[list[Any]], corner: tuple[int, int], merges: Sequence[Merge]) -> None:
    """Gives each cell the value that is shown over it. The grid starts at `corner` of the sheet."""
    blocks = []
    for (top, left), (bottom, right) in merges:
        top, left, bottom, right = top - corner[0], left - corner[1], bottom - corner[0], right - corner[1]
        rows = grid[max(top, 0) : max(bottom + 1, 0)]
        columns = range(len(grid[0]) if rows else 0)[max(left, 0) : max(right + 1, 0)]
        shown = rows[0][left] if columns and top >= 0 and left >= 0 else ""
        blocks += [(rows, columns, shown)] if columns else []
        # LibreOffice keeps what the hidden cells held.
        for row in rows if columns else ():
            row[columns.start : columns.stop] = [""] * len(columns)
        if shown != "":
            rows[0][left] = shown
    # A row with nothing of its own only makes the one above it taller.
    own = {id(row) for row in grid if any(cell != "" for cell in row)} if blocks else set()
    for rows, columns, shown in blocks:
        # Words across columns are a title, a heading or a note, and no value of each column.
        width = 1 if isinstance(shown, str) else len(columns)
        for row in (row for row in rows if id(row) in own):
            row[columns.start : columns.start + width] = [shown] * width


def ods_merges(path: Path, sheet: str) -> list[Merge]:
    """calamine gives the merged cells of every other format."""
    merges: list[Merge] = []
    name, row, next_row, column = "", 0, 0, 0

    def on_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal name, row, next_row, column

        def number(what: str) -> int:
            return int(attributes.get(f"{_TABLE}number-{what}", 1))

        match tag.removeprefix(_TABLE):
            case "table":
                name, next_row = attributes.get(f"{_TABLE}name", ""), 0
            case "table-row":
                row, next_row, column = next_row, next_row + number("rows-repeated"), 0
            case "table-cell" | "covered-table-cell":
                height, width = number("rows-spanned"), number("columns-spanned")
                if name == sheet and height * width > 1:
                    merges.append(((row, column), (row + height - 1, column + width - 1)))
                column += number("columns-repeated")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = on_element
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        parser.ParseFile(content)
    return merges
