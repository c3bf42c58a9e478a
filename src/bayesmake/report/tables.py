"""Writes and reads tables as CSV that a spreadsheet will not run."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-inf", re.IGNORECASE)
_FORMULA_START = re.compile(r"'*\s*[-=+@]|'*[\t\r]")


def spreadsheet_safe(cell: object) -> object:
    """A leading apostrophe keeps text that looks like a formula as text."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    safe = frame.rename(columns=spreadsheet_safe)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biufcmM":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(spreadsheet_safe))
    safe.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")


def write_rows(rows: list[list[str]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([spreadsheet_safe(cell) for cell in row] for row in rows)


def read_rows(path: Path) -> list[dict[str, str]]:
    """Reads a file that was written here, with its text as it was given."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = ([_as_given(cell) for cell in row] for row in csv.reader(file))
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_frame(path: Path, text: list[str]) -> "pd.DataFrame":
    """The `text` columns stay text, even where a cell reads `NA` or `1`."""
    import pandas as pd

    return pd.read_csv(
        path, converters=dict.fromkeys(text, _as_given), keep_default_na=False, na_values=[""], encoding="utf-8"
    )


def _as_given(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell) else cell
