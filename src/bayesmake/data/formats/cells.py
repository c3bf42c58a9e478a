"""Finds the header of a grid of cells, and what its columns of text mean."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.formats.codes import TRIED_FIRST, all_match, are_identifiers, as_ticks, has_dittos, twins_in
from bayesmake.data.operators import have_zones
from bayesmake.data.table import Column, DataTable, Legend, column_name, table_of, tidy
from bayesmake.data.value import LARGEST_EXACT, SECONDS_A_DAY, Unusable, Value, from_series, spelled

ROWS_SEARCHED = 60

# Among numbers these can mean nothing else; among words they may be categories.
_MISSING_NUMBER = r"(?i)^(n/?a|n\.a\.|#n/a|<na>|nan|null|none|nil|[.?–—-])$"
_GROUPERS = " \u00a0\u202f'’"
_DATE_FORMATS = [
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"{day}{mark}{month}{mark}%Y" for mark in "/-" for day, month in (("%d", "%m"), ("%m", "%d"))),
    *("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
]

type Strings = pa.ChunkedArray


def header_position(rows: Sequence[Sequence[str]]) -> int | None:
    """Finds which of the first rows names the columns, past any title. None if the numbers start at once."""
    filled = {place: [cell.strip() for cell in row if cell.strip()] for place, row in enumerate(rows)}
    filled = {place: cells for place, cells in filled.items() if cells}
    places = list(filled)
    places = [place for place in places if not _is_comment(filled[place])] or places
    width = int(np.median([len(filled[place]) for place in places[len(places) // 2 :]]))
    numeric = {place: any(map(is_datum, filled[place])) for place in places}
    wide = [place for place in places if 2 * len(filled[place]) >= width]
    first = next((place for place, after in pairwise([*wide, wide[-1]]) if numeric[place] and numeric[after]), None)
    above = [place for place in wide if first is None or place < first]
    if first is not None and (not above or len(filled[first]) > 1 + len(filled[above[-1]]) == 2):
        # Years can be headings, over a corner that is left empty for the row names.
        has_corner = [place for place in wide if place >= first and not rows[place][0].strip()] == [first]
        return None if all(map(is_datum, filled[first])) and not has_corner else first
    if first is not None and width == 1:
        return above[-1]
    fullest = max(len(filled[place]) for place in above)
    # In a table of words alone, the header may lack a name for the row names.
    enough = min(fullest, max(width - 1, 2)) if first is None else fullest
    full = [place for place in above if len(filled[place]) >= enough]
    # A title may be as full as the header, but then it has a gap under it and the header has none.
    return next((place for place in full[:2] if place + 1 in filled), full[0])


def numbered_names(width: int) -> list[str]:
    """Gives what R calls the columns of a table with no header."""
    return [f"V{place + 1}" for place in range(width)]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and (len(cells) == 1 or " " in cells[0][:2])


def is_datum(cell: str) -> bool:
    return cell == "NA" or bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?", cell))


@dataclass(frozen=True)
class Dialect:
    """A dialect is what the form of a file says of its cells."""

    separator: str | None = None
    """A sheet has none."""
    quotes_text: bool = False
    """R's files quote their text. The reader has then made null of each bare `NA`."""
    stored: Collection[int] = ()
    """In these columns a sheet held fractions as numbers. They are spelt with the chosen mark, or a point."""


def typed_table(
    names: list[str], columns: list[Strings], rows: pd.Index, settings: DatasetSettings, dialect: Dialect
) -> DataTable:
    """Gives each column as numbers, logicals, dates or text. The list is emptied as it goes, to save memory.

    A number such as 1,234 is read by the decimal mark that the rest of the table proves, and so is 1.234 unless the
    format trusts points. With no proof the column stays text, and a model that needs it says why.
    """
    rows = rows[: max(len(rows) - (settings.summary_rows or 0), 0)]
    legend = Legend(is_untyped=True, doubts_na=settings.na is None and not dialect.quotes_text)
    read: list[Column | _Undecided] = []
    proven: set[str] = set()
    for place, heading in enumerate(names):
        name, is_stored = column_name(heading, place + 1), place in dialect.stored
        marks: list[str] = [settings.decimal or "."] if settings.decimal or is_stored else [".", ","]
        raw, is_factor = columns.pop(0)[: len(rows)], name in settings.factors
        words, cells, readings = _cleaned(raw, marks, settings)
        if words.null_count and (place == 0 or not readings) and has_dittos(raw, bool(readings)):
            legend.dittos.append(name)
        if readings and not is_factor and (twins := twins_in(cells, next(iter(readings.values())))):
            legend.twins[name] = twins
        ticks = as_ticks(cells, dialect.separator) if len(marks) > 1 and [*readings] == [","] else None
        if is_factor or not readings or ticks == "likely" or are_identifiers(cells, legend.twins.get(name, [])):
            is_open = words.null_count < cells.null_count
            keeps_na = dialect.quotes_text or settings.na == [] or (is_open and _are_codes(cells))
            other = None if is_factor or readings else _logicals(cells) or _dates(cells)
            read.append(other or _text(words if keeps_na else cells))
        elif ticks is None and (len(readings) == 1 or _agree(readings["."], readings[","])):
            read.append(next(iter(readings.values())))
            proven |= readings.keys() if len(readings) < len(marks) else set()
        else:
            read.append(_Undecided(cells, readings))

    def settled() -> Iterator[Column]:
        while read:
            column = read.pop(0)
            yield column.decided(proven, dialect.separator) if isinstance(column, _Undecided) else column

    table = table_of(zip(names, settled(), strict=True), rows, legend)
    # A subject's age and sex are left blank where the subject is.
    blocks = {table.frame[name].isna().to_numpy().tobytes() for name in legend.dittos if name in table.frame}
    others = table.frame.items() if blocks else ()
    legend.dittos = [str(name) for name, column in others if column.isna().to_numpy().tobytes() in blocks]
    return table


@dataclass
class _Undecided:
    """This column means one thing in a table with decimal points, and another in one with decimal commas."""

    cells: Strings
    readings: dict[str, Value]

    def decided(self, proven: set[str], separator: str | None) -> Column:
        if separator != ";" and not pc.any(pc.match_substring(self.cells, ",")).as_py():
            # A comma elsewhere casts doubt on 1.234, but is too little to multiply it by a thousand.
            return tidy(self.cells) if "," in proven else self.readings["."]
        return (self.readings.get(next(iter(proven))) if len(proven) == 1 else None) or tidy(self.cells)


def _cleaned(raw: Strings, marks: list[str], settings: DatasetSettings) -> tuple[Strings, Strings, dict[str, Value]]:
    """Gives the cells with null for those that are empty, the same with null for `NA` too, and their numbers if any."""
    if not settings.na and _plain(raw[:TRIED_FIRST]) and (plain := _plain(raw)):
        return raw, raw, _readings(raw, marks, plain)
    gaps = pa.array(["", *(mark if isinstance(mark, str) else spelled(mark) for mark in settings.na or ())])
    words = pc.utf8_trim_whitespace(raw)
    words = _blanked(words, pc.is_in(words, gaps))
    cells = _blanked(words, pc.equal(words, "NA"))
    readings = _readings(cells, marks) if _readings(cells[:TRIED_FIRST], marks) else {}
    # With no number beside them, `None` and `null` are words.
    are_words = cells.null_count < len(cells) and all(value.missing.all() for value in readings.values())
    return words, cells, {} if are_words else readings


def _agree(one: Value, other: Value) -> bool:
    return one is other or np.array_equal(one.data, other.data, equal_nan=True)


def _blanked(cells: Strings, mask: pa.ChunkedArray) -> Strings:
    return pc.if_else(mask, None, cells) if pc.any(mask).as_py() else cells


def _readings(cells: Strings, marks: list[str], plain: Value | None = None) -> dict[str, Value]:
    """Gives the column's numbers under each decimal mark that fits all of it."""
    found = {}
    if plain := plain or _plain(cells):
        parts = (cells[:TRIED_FIRST], cells)
        if not any(pc.any(pc.match_substring(part, ".")).as_py() for part in parts):
            return dict.fromkeys(marks, plain)
        found = {".": plain} if "." in marks else {}
    else:
        cells = pc.replace_substring(_blanked(cells, pc.match_substring_regex(cells, _MISSING_NUMBER)), "−", "-")
    for mark in (mark for mark in marks if mark not in found):
        grouper, point = f"[{_GROUPERS}{',' if mark == '.' else '.'}]", re.escape(mark)
        pattern = rf"^[-+]?((\d+|[1-9]\d{{0,2}}({grouper}\d{{3}})+)({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$|^[-+]?Inf$"
        if all_match(cells, pattern):
            value = _plain(pc.replace_substring(pc.replace_substring_regex(cells, grouper, ""), mark, "."))
            found |= {} if value is None else {mark: value}
    return found


def _plain(cells: Strings) -> Value | None:
    """Gives the numbers, if all are written as a program would write them, and are not identifiers too long to keep."""
    try:
        data = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if (np.abs(data) >= LARGEST_EXACT).any() and all_match(cells, r"^[-+]?\d+$"):
        return None
    return Value(data)


def _are_codes(cells: Strings) -> bool:
    """Beside `EU` and `APAC`, `NA` is North America."""
    distinct = pc.drop_null(pc.unique(cells))
    return 2 * (pc.sum(pc.match_substring_regex(distinct, "^[A-Z]{2,5}$")).as_py() or 0) >= len(distinct)


def _text(cells: Strings) -> Column:
    """An accented letter can be written in two ways that look the same."""
    is_ascii = pc.all(pc.string_is_ascii(cells)).as_py()
    return tidy(cells if is_ascii else pc.utf8_normalize(cells, "NFC"))


def _logicals(cells: Strings) -> Value | None:
    first = {cell.lower() for cell in pc.drop_null(cells)[:TRIED_FIRST].to_pylist()}
    for pair in (("false", "true"), ("falsch", "wahr"), ("faux", "vrai")):
        if first <= {*pair}:
            place = pc.index_in(pc.utf8_lower(cells), pa.array(pair))
            if place.null_count == cells.null_count:
                return Value(place.cast(pa.float64()).to_numpy(), "logical")
    return None


def _dates(cells: Strings) -> Value | Unusable | None:
    """Gives dates, if every format that fits them all agrees on them."""
    first = pc.drop_null(cells)[:TRIED_FIRST].to_pylist()
    if not all(re.search(r"\d{4}", cell) and re.match(r"\d{1,4}[-/. ]|\d\d\D{3}\d|\D{3,9} \d", cell) for cell in first):
        return None
    codes, distinct = pd.factorize(pd.Series(cells, dtype="str"))
    clocks = ["", " %H:%M", " %H:%M:%S"] if ":" in distinct[0] else [""]
    is_iso = bool(re.match(r"\d{4}-\d\d-\d\d", distinct[0]))
    formats = ["ISO8601"] if is_iso else [day + clock for day in _DATE_FORMATS for clock in clocks]
    fits = []
    for pattern in formats:
        try:
            fits.append(pd.to_datetime(distinct, format=pattern, utc=True))
        except ValueError:
            continue
    if not fits or not all(fit.equals(fits[0]) for fit in fits):
        return None
    zoned = have_zones(distinct) & is_iso
    if zoned.any() and not zoned.all():
        return Unusable(
            f"has times with a time zone, such as `{distinct[zoned][0]}`, and without, such as "
            f"`{distinct[~zoned][0]}`; give each its offset from UTC"
        )
    times = fits[0] if zoned.any() else fits[0].tz_localize(None)
    value = from_series(tidy(pd.Series(times.take(codes, allow_fill=True, fill_value=pd.NaT))))
    # What a file gives as times stays times, even if all of them fall at midnight.
    return value.holding(value.data * SECONDS_A_DAY, "time") if value.kind == "date" and ":" in distinct[0] else value
