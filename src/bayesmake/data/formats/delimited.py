"""Reads CSV and other delimited text."""

import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesmake.base.wording import count, shortened
from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents
from bayesmake.data.formats.cells import ROWS_SEARCHED, Dialect, header_position, is_datum, numbered_names, typed_table
from bayesmake.data.formats.text import read_text
from bayesmake.data.table import ROW_NAMES
from bayesmake.data.value import BadValue

MOST_COLUMNS = 100_000

_NO_SEPARATOR = "\x1f"
_SNIFFED_CHARACTERS = 20_000
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}


def read(path: Path, settings: DatasetSettings) -> Contents:
    data = read_text(path, settings.encoding).encode()
    if b"\0" in data[:_SNIFFED_CHARACTERS]:
        raise BadValue(
            "it is not a text table; give the file the ending of its format, such as `.xlsx` or `.rds`, "
            "or give the dataset its `encoding:`, such as `utf-16`"
        )
    separator = settings.separator or _sniffed(_first_lines(data))
    spaced = _single_spaced(data) if separator == " " else data
    header, line, rows = _header_and_rows(spaced, separator)
    if _is_one_column(header, rows, separator, _first_lines(spaced), line) and not settings.separator:
        separator, spaced = _NO_SEPARATOR, data
        header, line, rows = _header_and_rows(data, separator)
    quotes_text = line > 0 and _first_lines(spaced)[line - 1].startswith('"')
    names = _names(header, rows, may_have_row_names=quotes_text or separator != ",")
    if len(names) > MOST_COLUMNS:
        raise BadValue(f"it has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}")
    columns, blanks = _cells(spaced, line, len(names), separator, quotes_text)
    if separator == _NO_SEPARATOR and re.search(rb'(?m)^"\d+,\d', data[:_SNIFFED_CHARACTERS]):
        # A lone column has quotation marks round its commas only if they would have separated cells.
        separator = ","
    del data, spaced
    numbers = pd.RangeIndex(1, len(columns[0]) + 1)
    table = typed_table(names, columns, numbers, settings, Dialect(separator, quotes_text))
    table.legend.header_line, table.legend.blanks = line, blanks
    return Contents(table)


def _first_lines(data: bytes) -> list[str]:
    return [line.decode() for line in itertools.islice(io.BytesIO(data), 4 * ROWS_SEARCHED)]


def _sniffed(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r"sep=([,;\t|])\s*", lines[0])):
        return declared[1]
    sample = "".join(line[:2000].rstrip("\n") + "\n" for line in lines if line.strip())[:_SNIFFED_CHARACTERS]
    if not sample:
        raise BadValue("it is empty")
    # Spaces round the cells of another separator would win if they could compete.
    unquoted = re.sub(r'"[^"\n]*"', "", sample).splitlines()
    others = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in unquoted) > len(unquoted)]
    if len(others) == 1:
        return others[0]
    import clevercsv  # Slow to load, and most files leave it nothing to decide.

    candidates = others or [mark for mark in _SEPARATORS if mark in "".join(unquoted)] or [","]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or next(iter(others), _NO_SEPARATOR)


def _single_spaced(data: bytes) -> bytes:
    if not any(run in data for run in (b"  ", b"\t", b"\n ", b" \n")) and data[:1] != b" " and data[-1:] != b" ":
        return data
    quoted_or_gap = rb'(?m)("[^"\n]*")|^[ \t]++|[ \t]++$|[ \t]++()'
    return re.sub(quoted_or_gap, lambda gap: gap[1] or (b"" if gap[2] is None else b" "), data)


def _header_and_rows(data: bytes, separator: str) -> tuple[list[str] | None, int, list[list[str]]]:
    """Gives the header, the number of lines before the first row, and the first rows."""
    lines = _first_lines(data)
    if lines[0].startswith("sep="):
        lines[0] = "\n"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    try:
        for row in itertools.islice(reader, ROWS_SEARCHED):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        raise BadValue(f"a cell near line {reader.line_num} never ends; is a quotation mark missing?") from None
    if not any(cell.strip() for row in rows for cell in row):
        raise BadValue(f"its first {ROWS_SEARCHED} rows are empty")
    place = header_position(rows)
    body = [row for row in rows[0 if place is None else place + 1 :] if "".join(row).strip()]
    return (None, 0, body) if place is None else (rows[place], ends[place], body)


def _is_one_column(header: list[str] | None, rows: list[list[str]], separator: str, lines: list[str], top: int) -> bool:
    """Under a lone name, commas and spaces belong to the values, unless R has put row names before them."""
    if separator == " " and " " not in lines[0] and not any(is_datum(cell) for row in rows for cell in row):
        return True
    if header is None or len(header) > 1 or separator not in ", ":
        return False
    are_named = all(re.match(r'"[^"]*"[, ]|\d+ (?!\d{3}\b)|\s*$', line) for line in lines[top:])
    return not (are_named and all(len(row) == 2 for row in rows))


def _names(header: list[str] | None, rows: list[list[str]], may_have_row_names: bool) -> list[str]:
    """`write.table` gives its row names no heading. Between commas, the extra cell is more often a decimal comma."""
    widths = [len(row) for row in rows] or [len(header or [])]
    width = max(widths, key=widths.count)
    if header is None:
        return numbered_names(width)
    if width == len(header) + 1 and any(row[-1].strip() for row in rows if len(row) == width):
        first = [row[0] for row in rows]
        has_row_names = may_have_row_names and len(set(first)) == len(first) and len(set(widths)) == 1
        return [ROW_NAMES, *header] if has_row_names else header
    if width > len(header):
        has_extra_cells = any("".join(row[len(header) :]).strip() for row in rows)
        return header if has_extra_cells else header + [""] * (width - len(header))
    return header if "".join(header[width:]).strip() else header[:width]


def _cells(
    data: bytes, skipped: int, width: int, separator: str, quotes_text: bool
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """Gives the columns as text, and where empty lines were passed over."""
    start = sum(map(len, itertools.islice(io.BytesIO(data), skipped)))
    if start == len(data):
        return [pa.chunked_array([], pa.string()) for _ in range(width)], []
    # A quotation mark counts only right after the separator.
    if separator != " " and (loose := f'{separator} "'.encode()) in data[start : start + _SNIFFED_CHARACTERS]:
        quoted_or_gap = rb'("[^"]*")|' + re.escape(loose[:1]) + rb' +(?=")'
        data = data[:start] + re.sub(quoted_or_gap, lambda cell: cell[1] or loose[:1], data[start:])
    passed_over, ragged = [], []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}") and not row.text.startswith("#"):
            ragged.append(row)
            return "error"
        passed_over.append(row.number - 1)
        return "skip"

    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                escape_char="\\" if separator == " " else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["NA"],
                strings_can_be_null=quotes_text,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise BadValue("a cell never ends; is a quotation mark missing?") from None
        row = ragged[0]
        raise BadValue(
            f"line {skipped + row.number} has {count(row.actual_columns, 'cell')} where the table has {width}, read "
            f"as separated by {_SEPARATORS.get(separator, repr(separator))}: `{shortened(row.text.splitlines()[0])}`. "
            "Mend or remove that line, or give the right `separator:`"
        ) from None
    _refuse_swallowed_rows(table, separator, skipped)
    empty = np.arange(table.num_rows)
    for column in table.columns:
        if len(empty):
            cells = column if len(empty) == table.num_rows else column.take(empty)
            empty = empty[pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy()]
    if width == 1:
        # Between the values of a lone column, an empty line is how a spreadsheet writes a missing one.
        empty = empty[empty - np.arange(len(empty)) == table.num_rows - len(empty)]
    if len(empty):
        table = table.take(np.delete(np.arange(table.num_rows), empty))
    before = np.array(passed_over, int) - np.arange(len(passed_over))
    blanks = np.concatenate([empty - np.arange(len(empty)), before - np.searchsorted(empty, before)])
    return table.columns, np.sort(blanks[blanks < table.num_rows]).tolist()


def _refuse_swallowed_rows(table: pa.Table, separator: str, skipped: int) -> None:
    """A stray quotation mark in the last column takes the rest of the file into one cell, and no row is ragged."""
    last = table.columns[-1][-1].as_py() or "" if table.num_rows else ""
    if any(line.count(separator) >= table.num_columns - 1 for line in last.splitlines()[1:]) and last.endswith("\n"):
        raise BadValue(f"a quotation mark on line {skipped + table.num_rows} is never closed")
