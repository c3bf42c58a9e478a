"""Stores sections beside their figures, with each named table as CSV and LaTeX."""

import re
from collections.abc import Iterable
from pathlib import Path

from bayesmake.base.wording import MISSING
from bayesmake.report.blocks import Section, Table, dump_sections, flattened, unmarked
from bayesmake.report.canvas import file_stem
from bayesmake.report.latex import latex_table
from bayesmake.report.numbers import MINUS
from bayesmake.report.tables import write_rows


def save_sections(sections: list[Section], folder: Path) -> None:
    save_tables(sections, folder)
    dump_sections(sections, folder)


def save_tables(sections: Iterable[Section], folder: Path) -> None:
    taken: set[str] = set()
    for section in sections:
        for block in flattened(section.blocks):
            if isinstance(block, Table) and block.name:
                block.name = file_stem(block.name, taken)
                save_table(block, folder)


def save_table(table: Table, folder: Path) -> None:
    tables = folder / "tables"
    tables.mkdir(parents=True, exist_ok=True)
    rows = [[_for_machines(unmarked(cell)) for cell in row] for row in [table.columns, *table.rows]]
    write_rows(rows, tables / f"{table.name}.csv")
    (tables / f"{table.name}.tex").write_text(latex_table(table), encoding="utf-8")


def _for_machines(cell: str) -> str:
    """Writes a number as R and spreadsheets read it."""
    if re.fullmatch(rf"{MINUS}?\d{{1,3}}(,\d{{3}})+(\.\d+)?|{MINUS}\d+(\.\d+)?", cell):
        return cell.replace(MINUS, "-").replace(",", "")
    return "" if cell == MISSING else cell
