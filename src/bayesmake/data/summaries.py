"""Finds the rows of totals, means and the like that people add to a table, which would pass for observations.

Such a row has numbers that equal a statistic of other rows. An observation can do that by chance, so the more a row
looks like the others, the less likely that chance must be.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from bayesmake.data.value import Floats, Integers

_SUM, _MEAN, _SD = "sum", "mean", "standard deviation"
_STATISTICS: dict[str, Callable[[Floats], Sequence[float]]] = {
    _SUM: lambda values: [values.sum()],
    _MEAN: lambda values: [values.mean()],
    _SD: lambda values: [values.std(ddof=1), values.std()],
    "standard error": lambda values: [values.std(ddof=1) / math.sqrt(len(values))],
    "variance": lambda values: [values.var(ddof=1), values.var()],
    "median": lambda values: [float(np.median(values))],
    "minimum": lambda values: [values.min()],
    "maximum": lambda values: [values.max()],
    "count": lambda values: [len(values)],
}
_LABELS = {
    _SUM: "(sub)?total[est]?|totaal|sums?|summ[ae]|somme|suma|(ins)?gesamt|(gesamt)?ergebnis|overall|^all$",
    _MEAN: "means?|averages?|avg|mittel(wert)?|durchschnitt|moyenne|^m[eé]dia$|promedio|gemiddelde",
    _SD: r"s\.?d|std|st(d|andard)?\.? ?(dev(iation)?|abw(eichung)?)|[eé]cart.type",
    "standard error": r"s\.?e\.?m?|st(d|andard)?\.? ?err(or)?",
    "variance": "var(iance|ianz)?",
    "median": "m[eé]dian[ae]?",
    "minimum": "min(imum)?",
    "maximum": "max(imum)?",
    "count": "n|count|anzahl",
}
_AS_WORD = r"(?i)(^|[ (])({})($|[ .:=()])"
_ANY_LABEL = re.compile(_AS_WORD.format("|".join(_LABELS.values())))

# These bound the work on a large table: the last rows that are tried with no label, the rows at each end that are
# searched for labels, the columns that are looked at, and the cells that are tried in a row.
_FOOT, _ENDS, _COLUMNS, _CELLS = 12, 2000, 1000, 12
# The chances of a coincidence below which a row is a summary, if it is unlike the others, and if it is like them.
_UNLIKELY, _INCREDIBLE = 1e-3, 1e-8

type _Selection = slice | np.ndarray


@dataclass(frozen=True)
class _Match:
    column: str
    statistic: str
    chance: float
    """It is the chance that an observation would be as near to the statistic."""
    is_finer: bool = False
    """The cell has more decimals than any that it sums up."""

    def __str__(self) -> str:
        return f"its `{self.column}` matches the {self.statistic} of other rows"


def find_summaries(table: pd.DataFrame, ignored: str | None = None) -> dict[int, str]:
    """Says what gives each summary row away, by its position. The labels of the `ignored` column are meant."""
    rows = _Rows(table)
    with np.errstate(all="ignore"):
        found = dict(rows.unlabelled())
        for name in rows.words:
            found |= dict(rows.blank(name)) | ({} if name == ignored else dict(rows.labelled(name)))
    return dict(sorted(found.items()))


class _Rows:
    def __init__(self, table: pd.DataFrame) -> None:
        self.count = len(table)
        kinds = dict(zip(map(str, table.columns[:_COLUMNS]), table.dtypes, strict=False))
        self.columns = {name: table[name] for name in kinds}
        self.numbers = {name: table[name].to_numpy() for name, kind in kinds.items() if kind.kind in "if"}
        self.words = [name for name, kind in kinds.items() if kind in ("str", "category")]
        self.foot = range(max(2, self.count - _FOOT), self.count)
        self._sums: dict[str, tuple[float, int]] = {}

    def unlabelled(self) -> Iterator[tuple[int, str]]:
        """Gives the first row at the foot that is the sum or mean of all above it, and those under it."""
        for row in self.foot:
            if self._lacking(row):
                matches = self._matches(row, slice(row), [_SUM, _MEAN, _SD])
            elif any(self._is_near(name, row) for name in self._cells(row)):
                matches = self._matches(row, slice(row), [_SUM, _MEAN])
            else:
                continue
            # Common values of a large table equal its mean all the time, and are not worth more passes over it.
            if not matches or (self.count > _ENDS and _chance(matches) > 0.05 and not self._lacking(row)):
                continue
            under = [later for later in range(row + 1, self.count) if self._cells(later)]
            unused = [statistic for statistic in (_SUM, _MEAN, _SD) if statistic != matches[0].statistic]
            second = self._matches(under[0], slice(row), unused) if under else []
            # Observations may follow, and then this row must be all the more remarkable.
            is_last = all(map(self._lacking, under[bool(second) :]))
            # Columns are seldom independent, so only a few count.
            strongest = sorted(matches + second, key=lambda match: match.chance)[:4]
            if _chance(strongest) <= (self._chance_allowed(row, matches + second) if is_last else _INCREDIBLE):
                yield row, str(matches[0])
                yield from ((later, "it follows a summary") for later in under)
                return

    def blank(self, name: str) -> Iterator[tuple[int, str]]:
        """Finds subtotals with no label: nearly every row that lacks this name sums up the block before it."""
        rows = np.flatnonzero(self.columns[name].isna()).tolist()
        if 1 < len(rows) < self.count / 2:
            blocks = [(before + 1, row) for before, row in pairwise([-1, *rows[:_FOOT]])]
            tried = [self._matches(row, slice(start, row), [_SUM, _MEAN]) for start, row in blocks if row > start]
            matches = [match for found in tried for match in found]
            if _most_match(tried) and len(tried) > 1 and _chance(matches) <= _UNLIKELY:
                yield from ((row, str(matches[0])) for row in rows if self._cells(row))

    def labelled(self, name: str) -> Iterator[tuple[int, str]]:
        """Gives rows labelled as a statistic of all the others, or of the block of rows before or after them."""
        if not (labels := _labels(self.columns[name])):
            return
        marked = np.sort(np.concatenate([*labels.values()]))
        last = self.count
        while last > 2 and (last - 1 in marked or not self._cells(last - 1)) and last > self.foot.start:
            last -= 1
        # Under a mean and its SD there may be statistics that we do not know.
        lone = {int(rows[0]) for rows in labels.values() if len(rows) == 1 and rows[0] in self.foot}
        last = min([last, *(row for row in lone if row + 1 in lone and row in labels.get(_MEAN, ()))])
        closing = {statistic for statistic, rows in labels.items() if rows[0] >= last}
        for statistic, rows in labels.items():
            # A word that first comes at the foot is no category of the column.
            is_new = statistic in closing
            wanted = [_SUM, _MEAN] if statistic == _SUM else [statistic]
            tried = [
                self._best(row, marked, last, wanted, is_new)
                or self._best(row, labels.get(_SUM, marked), last, wanted, is_new)
                for row in rows[-_FOOT:]
            ]
            matches = [match for found in tried for match in found]
            is_plain = statistic in (_SUM, _MEAN, _SD)
            is_apart = is_new and (bool(self._lacking(rows[0])) or _are_numbers(self.columns[name].iloc[:last]))
            is_backed = is_apart or (is_new and len(closing) > 1)
            # Someone called Max may well have the highest score.
            is_clear = is_backed or (is_new and statistic not in ("minimum", "maximum"))
            if _most_match(tried) and (is_clear or _chance(matches) <= (_UNLIKELY if is_plain else _INCREDIBLE)):
                yield from ((int(row), str(matches[0])) for row in rows)
            elif (is_apart and is_plain) or (is_backed and closing & {_SUM, _MEAN} and len(closing) > 1):
                yield from ((int(row), "it is labelled as one") for row in rows if self._cells(row))

    def _best(self, row: int, marked: Integers, last: int, statistics: list[str], loosely: bool) -> list[_Match]:
        edges = np.array([-1, *marked, self.count])
        runs = np.flatnonzero(np.diff(edges) > 1)
        beside = [*runs[edges[runs + 1] <= row][-1:], *runs[edges[runs] >= row][:1]]
        others = np.ones(self.count, bool)
        others[marked] = False
        choices: list[_Selection] = [others, *(slice(edges[run] + 1, edges[run + 1]) for run in beside)]
        choices += [slice(last)] if row >= last else []
        return next(filter(None, (self._matches(row, rows, statistics, loosely) for rows in choices)), [])

    def _matches(self, row: int, rows: _Selection, statistics: list[str], loosely: bool = False) -> list[_Match]:
        """Gives the cells that equal one of these statistics of those rows, if at least half of them do."""
        cells, matches, misses = self._cells(row), [], 0
        for name, cell in cells.items():
            values = self.numbers[name][rows]
            match = _match(name, cell, values, statistics, loosely)
            matches += [match] if match else []
            # A column that never varies says nothing either way.
            misses += match is None and not (len(values) and values[0] == cell and (values[:_ENDS] == cell).all())
            if 2 * misses > len(cells):
                return []
        return matches if len(matches) >= misses else []

    def _chance_allowed(self, row: int, matches: list[_Match]) -> float:
        """Gives the greatest chance of a coincidence at which a row with no telling label is taken for a summary."""
        names = [self.columns[name] for name in self.words if pd.notna(self.columns[name].iloc[row])]
        if not names and (lacking := self._lacking(row)):
            return 1 if any(map(self._names_rows, lacking)) else 20 * _UNLIKELY
        if not names and any(self.columns[name].count() > self.count / 2 for name in self.words):
            return 10 * _UNLIKELY if matches[0].statistic == _SUM or matches[0].is_finer else _UNLIKELY
        is_familiar = bool(names) and all((column.iloc[:row] == column.iloc[row]).any() for column in names)
        # An average observation is average in many columns at once, but seldom exactly so in all of them.
        is_typical = all(match.statistic == _MEAN and not match.is_finer for match in matches)
        is_typical = is_typical and len(matches) < max(2, len(self._cells(row)))
        return _INCREDIBLE if is_familiar or is_typical else _UNLIKELY

    def _cells(self, row: int) -> dict[str, float]:
        filled = ((name, float(cells[row])) for name, cells in self.numbers.items() if math.isfinite(cells[row]))
        return dict(islice(filled, _CELLS))

    def _is_near(self, name: str, row: int) -> bool:
        """Tells whether a cell is roughly the sum or mean of those above it, in one pass for all the foot."""
        column, start = self.numbers[name], self.foot.start
        if name not in self._sums:
            self._sums[name] = _sum_and_count(column[:start])
        total, count = np.add(self._sums[name], _sum_and_count(column[start:row]))
        slack = _slack(column[row], total / count, 1), _slack(column[row], total, count)
        return bool(abs(column[row] - total / count) <= slack[0] or abs(column[row] - total) <= slack[1])

    def _lacking(self, row: int) -> list[str]:
        """Finds the columns that have a value in every row until the foot, and none from this row on."""
        return [name for name, first in self._ends.items() if first <= row]

    @cached_property
    def _ends(self) -> dict[str, int]:
        ending = {name: column.isna().to_numpy() for name, column in self.columns.items() if pd.isna(column.iloc[-1])}
        firsts = {name: int(gaps.argmax()) for name, gaps in ending.items()}
        return {name: first for name, first in firsts.items() if first in self.foot and ending[name][first:].all()}

    def _names_rows(self, name: str) -> bool:
        if name not in self.numbers:
            return True
        known = self.columns[name].dropna()
        return name == next(iter(self.columns)) and known.is_monotonic_increasing and bool((known % 1 == 0).all())


def _labels(column: pd.Series) -> dict[str, Integers]:
    """Gives the rows whose cell names each statistic, as `Mean`, `Grand total` and `north Total` do."""
    places = np.union1d(np.arange(min(_ENDS, len(column))), np.arange(max(len(column) - _ENDS, 0), len(column)))
    codes, words = pd.factorize(column.iloc[places])
    named: dict[str, list[int]] = {}
    for code, word in enumerate(words.tolist()):
        if word.count(" ") < 4 and _ANY_LABEL.search(word):
            statistic = next(name for name, label in _LABELS.items() if re.search(_AS_WORD.format(label), word))
            named.setdefault(statistic, []).append(code)
    labels = {statistic: places[np.isin(codes, found)] for statistic, found in named.items()}
    # `N` is more often no or north. As a count it comes once, or with each total or mean.
    most = max(1, *(len(labels.get(statistic, ())) for statistic in (_SUM, _MEAN)))
    return {statistic: rows for statistic, rows in labels.items() if len(rows) <= most}


def _are_numbers(column: pd.Series) -> bool:
    return bool(column.iloc[-_ENDS:].astype("str").str.fullmatch(r"[\d.,:/ -]+").all())


def _match(name: str, cell: float, values: Floats, statistics: list[str], loosely: bool) -> _Match | None:
    """`loosely` allows for a total that is out of date and a mean that is weighted."""
    if not math.isfinite(values.sum()):
        values = values[np.isfinite(values)]
    if len(values) < 2:
        return None
    for statistic in statistics:
        for exact in _STATISTICS[statistic](values):
            slack = _slack(cell, exact, len(values) if statistic == _SUM else 1)
            if loosely and statistic == _MEAN:
                slack = max(slack, 0.2 * values.std())
            elif loosely and statistic == _SUM and cell > values.max():
                slack = max(slack, 0.2 * abs(exact))
            if abs(cell - exact) <= slack and (values != cell).any():
                return _Match(name, statistic, *_coincidence(cell, slack, values[:: 1 + len(values) // _ENDS]))
    return None


def _slack(cell: float, exact: float, parts: float) -> float:
    """Says how far rounding may take a cell from its statistic. A sum's parts are rounded as the sheet showed them."""
    decimals = _decimals(cell)
    rounding = 0.55 * 10.0**-decimals * math.sqrt(parts if decimals else 1)
    return max(min(rounding, (0.2 if decimals else 0.02) * abs(exact)), 1e-9 * abs(exact))


def _sum_and_count(values: Floats) -> tuple[float, int]:
    known = values if math.isfinite(total := values.sum()) else values[np.isfinite(values)]
    return total if known is values else known.sum(), len(known)


def _coincidence(cell: float, slack: float, values: Floats) -> tuple[float, bool]:
    """Gives the chance, by Student's density, of one more observation so near, and whether it has more decimals."""
    sample = np.unique(values)
    decimals = max(map(_decimals, sample.tolist()))
    is_finer = _decimals(cell) > decimals
    step = float(math.gcd(int(cell), *map(int, sample.tolist()))) if not decimals and not is_finer else 0.0
    width = max(2 * slack, step, 10.0 ** -max(decimals, _decimals(cell)))
    spread = max(float(values.std()), width)
    distance = (cell - float(values.mean())) / spread
    freedom = min(len(values) - 1, 3)
    chance = 0.4 * width / spread * (1 + distance * distance / freedom) ** (-(freedom + 1) / 2)
    # A few values, or a few different ones, say little of where the next will fall.
    least = max(float((values == cell).mean()), 0.08 ** min(len(values), 2 * len(sample) - 1))
    return max(chance / (len(values) if is_finer else 1), least), is_finer


def _decimals(number: float) -> int:
    return len(np.format_float_positional(number, 12, fractional=False, trim="-").partition(".")[2])


def _most_match(tried: list[list[_Match]]) -> bool:
    return 3 * sum(map(bool, tried)) >= 2 * len(tried)


def _chance(matches: list[_Match]) -> float:
    return math.prod(match.chance for match in matches)
