"""Reads Stan's JSON, and values written in the config, which nest in the same way."""

import datetime
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents, Item, check_depth, check_rank, named_values, stacked
from bayesmake.data.formats.text import read_text
from bayesmake.data.operators import have_zones, moments
from bayesmake.data.table import table_of
from bayesmake.data.value import LARGEST_EXACT, BadValue, Unusable, Value, numbers, spelled, text

_NOT_FINITE = {"nan", "na", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}


def read(path: Path, settings: DatasetSettings) -> Contents:
    try:
        document = json.loads(read_text(path, settings.encoding), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise BadValue(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}") from None
    if isinstance(document, list) and document and all(isinstance(record, dict) for record in document):
        names = dict.fromkeys(name for record in document for name in record)
        columns = {name: item_of([record.get(name) for record in document]) for name in names}
        usable = {name: item for name, item in columns.items() if isinstance(item, Value | Unusable)}
        return Contents(table_of(usable.items(), len(document)))
    if not isinstance(document, dict):
        raise BadValue('it must hold named values, as in `{"N": 2, "y": [1, 0]}`')
    return Contents(values=values_of(document))


def values_of(document: Mapping[str, Any]) -> dict[str, Value | Unusable]:
    return named_values({str(name): item_of(value) for name, value in document.items()})


def item_of(written: Any, depth: int = 0) -> Item:
    check_depth(depth)
    if isinstance(written, dict):
        return {str(name): item_of(member, depth + 1) for name, member in written.items()}
    cells, shape = [written], []
    while cells and all(isinstance(cell, list | tuple) for cell in cells):
        if len(set(map(len, cells))) > 1:
            return Unusable("has rows of different lengths, and Stan's arrays are rectangular")
        shape.append(len(cells[0]))
        check_rank(len(shape))
        cells = [inner for cell in cells for inner in cell]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {dict}:
        return stacked([item_of(member, depth + 1) for member in written])
    if kinds & {list, tuple, dict}:
        return Unusable("mixes lists with single values")
    value = _flat(cells, kinds)
    return Value(value.data.reshape(shape or [1]), value.kind, value.levels)


def _flat(cells: list[Any], kinds: set[type]) -> Value:
    if kinds and kinds <= {datetime.date, datetime.datetime}:
        dates = text([None if cell is None else cell.isoformat() for cell in cells])
        if have_zones(pd.Index(dates.levels)).any():
            return moments(dates, "instant")
        return moments(dates, "date" if kinds == {datetime.date} else "time")
    if kinds == {int} and max(abs(cell or 0) for cell in cells) > LARGEST_EXACT and len(cells) > 1:
        # A double would merge neighbouring identifiers that are this long.
        return text([cell if cell is None else str(cell) for cell in cells])
    if kinds <= {int, float, bool}:
        return numbers(np.array(cells, float), "logical" if kinds == {bool} else "number")
    if kinds <= {int, float, str} and all(cell.lower() in _NOT_FINITE for cell in cells if isinstance(cell, str)):
        return numbers([np.nan if cell is None or str(cell).lower() == "na" else float(cell) for cell in cells])
    return text([cell if cell is None else spelled(cell) if isinstance(cell, float) else str(cell) for cell in cells])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, member in pairs:
        if members.setdefault(name, member) != member and member == member:
            raise BadValue(f"it gives `{name}` twice; keep one")
    return members
