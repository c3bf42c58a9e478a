"""Reads Excel and OpenDocument workbooks."""

import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, MergedCellsNotSupported

from bayesmake.base.wording import quoted, suggestion
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents
from bayesmake.data.formats.cells import ROWS_SEARCHED, Dialect, header_position, numbered_names, typed_table
from bayesmake.data.formats.merged import fill_merged, ods_merges
from bayesmake.data.value import BadValue, spelled

MOST_CELLS = 100_000_000


def read(path: Path, settings: DatasetSettings) -> Contents:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        name = settings.object or _only_sheet(workbook)
        if name not in workbook.sheet_names:
            raise BadValue(f"it has no sheet `{name}`. {suggestion(name, workbook.sheet_names)}")
        try:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merges = workbook.get_sheet_by_name(name, load_merged_cells=False), ods_merges(path, name)
        if sheet.height * sheet.width > MOST_CELLS:
            raise BadValue(f"sheet `{name}` spans more than {MOST_CELLS:,} cells, which is the limit")
        grid, corner = sheet.to_python(), sheet.start or (0, 0)
    fill_merged(grid, corner, merges)
    first = [[_spelled(cell) for cell in row] for row in grid[:ROWS_SEARCHED]]
    if not "".join(map("".join, first)).strip():
        raise BadValue(f"sheet `{name}` is empty")
    place = header_position(first)
    names = numbered_names(len(first[0])) if place is None else first[place]
    start = 0 if place is None else place + 1
    # Rows go by the numbers in the sheet's margin, which are the ones that its user sees.
    numbered = enumerate(grid[start:], corner[0] + start + 1)
    rows = {number: row for number, row in numbered if any(str(cell).strip() for cell in row)}
    cells = [[row[column] for row in rows.values()] for column in range(len(names))]
    mark = settings.decimal or "."
    columns = [pa.chunked_array([[_spelled(cell, mark) for cell in column]], pa.string()) for column in cells]
    stored = {place for place, column in enumerate(cells) if any(map(_is_fraction, column))}
    table = typed_table(names, columns, pd.Index(list(rows), dtype="int64"), settings, Dialect(stored=stored))
    return Contents(table, object=name)


def _only_sheet(workbook: CalamineWorkbook) -> str:
    names = workbook.sheet_names
    tables = names if len(names) == 1 else [name for name in names if _holds_a_table(workbook, name)]
    if len(choices := tables or names) > 1:
        raise BadValue(f"it has the sheets {quoted(choices, 12)}; choose one with `object: {choices[0]}`")
    return tables[0]


def _holds_a_table(workbook: CalamineWorkbook, name: str) -> bool:
    """An empty sheet holds no table, and nor does one with a column of notes."""
    rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=ROWS_SEARCHED)
    return any(len(row) > 1 or not isinstance(row[0], str) for row in rows if row)


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, datetime.timedelta) or (isinstance(cell, float) and not cell.is_integer())


def _spelled(cell: Any, mark: str = ".") -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return spelled(cell).replace(".", mark) if isinstance(cell, float) else str(cell)
