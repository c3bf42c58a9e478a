"""Finds cells that do not mean what they seem to: codes that look like numbers, and blanks for "the same"."""

import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmake.data.value import Value

TRIED_FIRST = 200
_TICKED = r"^(0|[1-9]\d{0,2})(,[1-9]\d{0,2})?$"
_MOST_BOXES = 15
_MOST_CODES = 5000
"""More different fractions than this among the first rows are measurements."""
_MOST_TWINS = 1000


def as_ticks(cells: pa.ChunkedArray, separator: str | None) -> Literal["likely", "possible"] | None:
    """Tells whether `1,2` lists ticked boxes. If that is only possible, a decimal comma in another column settles it.

    `3,3` and `2,05` cannot be lists. A sheet has no separator.
    """
    if not all_match(cells, _TICKED):
        return None
    ticks = [[*map(int, cell.split(","))] for cell in pc.drop_null(pc.unique(cells)).to_pylist()]
    alone, pairs = {boxes[0] for boxes in ticks if len(boxes) == 1}, [boxes for boxes in ticks if len(boxes) == 2]
    seconds = {second for _, second in pairs}
    is_in_order = all(first < second for first, second in pairs)
    is_varied = is_in_order and bool(alone) and len(seconds) > 1
    if separator in (",", None):
        # Here a decimal comma is the rarer thing, and a tool may list boxes in the order in which they were ticked.
        are_boxes = is_in_order or all(first != second and max(first, second) < 100 for first, second in pairs)
        return "likely" if is_varied else "possible" if are_boxes else None
    if not is_varied or len(alone | seconds) > _MOST_BOXES:
        return None
    # Decimals are seldom all greater than their whole parts, and also whole numbers of the same column.
    if len(pairs) > 2 and len(seconds & alone) > max(1, len(seconds) / 2):
        return "likely"
    # Semicolons are chosen so that commas can be decimal marks.
    return "possible" if separator in "\t| " else None


def twins_in(cells: pa.ChunkedArray, value: Value) -> list[str]:
    """Gives the spellings that share their number with another, as `1.1` and `1.10` do."""
    if not _may_have_twins(cells, value):
        return []
    found = pd.DataFrame({"cell": pd.Series(cells, dtype="str"), "number": value.data}).dropna().drop_duplicates("cell")
    # Nobody tells two labels apart as `2` and `+2.0`, `0.5` and `.5`, `1000` and `1,000`, or `1000` and `1e+03`.
    bare = (
        found["cell"].str.replace(r"^\D?0?([.,]\d)", r"\1", regex=True).str.replace(r"[.,]0$|[^\deE]", "", regex=True)
    )
    found = found[~found.assign(cell=bare).duplicated() & ~found["cell"].str.contains("(?i)e[-+]|inf")]
    twins = found[found["number"].duplicated(keep=False)].sort_values("number", kind="stable")
    return twins["cell"].head(_MOST_TWINS).tolist()


def _may_have_twins(cells: pa.ChunkedArray, value: Value) -> bool:
    """The cheapest tests come first, as comparing spellings takes as long as reading them."""
    first = value.data[: 2 * _MOST_CODES]
    if (first > np.floor(first)).any() and len(np.unique(first)) > _MOST_CODES:
        return False
    if pc.all(pc.ascii_is_decimal(cells)).as_py():
        is_padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
        if not pc.any(is_padded).as_py():
            return False
    known = np.sort(value.data)[: np.count_nonzero(~value.missing)]
    count = np.count_nonzero(known[1:] != known[:-1]) + 1
    return bool(count < len(known) and pc.count_distinct(cells).as_py() > count)


def are_identifiers(cells: pa.ChunkedArray, twins: list[str]) -> bool:
    """No quantity is written both as `1017` and as `001017`, and few as `12E3` throughout."""
    first = cells[:TRIED_FIRST]
    return any(re.fullmatch(r"0\d+|\d+[eE]\d+", twin) for twin in twins) or (
        all_match(first, r"^\d+[eE]\d+$") and not all_match(first, r"^\d0*e")
    )


def has_dittos(cells: pa.ChunkedArray, are_numbers: bool) -> bool:
    """Tells whether changing words, or rising whole numbers, each stand alone above some empty cells."""
    starts = np.flatnonzero(pc.not_equal(cells, "").fill_null(True))
    if len(starts) < 2 + are_numbers or starts[0] > 0 or (np.diff(starts, append=len(cells)) > 1).mean() < 0.6:
        return False
    labels = cells.take(starts).fill_null("")
    if are_numbers:
        return all_match(labels, r"^\d{1,15}$") and bool((np.diff(labels.cast(pa.int64())) > 0).all())
    return bool(pc.all(pc.not_equal(labels[1:], labels[:-1])).as_py())


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Tries the first cells on their own, as most columns that fail do so there."""
    parts = (cells[:TRIED_FIRST], cells)
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)
