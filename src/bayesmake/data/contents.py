"""Turns what a file holds, in any nesting, into one table and named values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bayesmake.base.wording import quoted, suggestion
from bayesmake.data.functions import HIGHEST_RANK, cbind, combine
from bayesmake.data.table import DataTable
from bayesmake.data.value import BadValue, Unusable, Value, alike, from_series

type Item = Value | Unusable | DataTable | dict[str, Item]

DEEPEST = 50


@dataclass
class Contents:
    table: DataTable | None = None
    values: dict[str, Value | Unusable] = field(default_factory=dict)
    """A list's members go by `list$member`."""
    object: str | None = None
    """It holds the R object or sheet that was chosen."""


def check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise BadValue(f"its lists are nested more than {DEEPEST} deep, which is the limit")


def check_rank(rank: int) -> None:
    if rank > HIGHEST_RANK:
        raise BadValue(f"an array has more than {HIGHEST_RANK} dimensions, which is the limit")


def stacked(items: Sequence[Item]) -> Item:
    """Stacks the members of a list without names along a new first axis, as Stan's arrays have them."""
    values = [item for item in items if isinstance(item, Value)]
    records = [item for item in items if isinstance(item, dict)]
    if items and len(records) == len(items) and all(record.keys() == records[0].keys() for record in records):
        return {name: stacked([record[name] for record in records]) for name in records[0]}
    if len(values) < len(items):
        return Unusable("is a list of things other than numbers and text")
    if len({value.data.shape for value in values}) > 1:
        return Unusable("is a list whose members differ in size, and Stan's arrays are rectangular")
    if all(value.data.shape == (1,) for value in values):
        return combine(*values)
    check_rank(values[0].data.ndim + 1)
    parts = alike(values)
    return Value(np.stack([part.data for part in parts]), parts[0].kind, parts[0].levels, [None, *parts[0].names])


def contents_of(objects: Mapping[str, Item], choice: str | None) -> Contents:
    """Gives what the user means by a file of these objects. `choice` may reach into a list with `$`."""
    if choice is not None:
        item: Item = dict(objects)
        for name in [choice] if choice in objects else choice.split("$"):
            if not isinstance(item, dict) or name not in item:
                known = item if isinstance(item, dict) else objects
                raise BadValue(f"it has no object `{choice}`. {suggestion(name, known)}")
            item = item[name]
        if isinstance(item, Unusable):
            raise BadValue(f"`{choice}` {item.reason}")
        objects = {name: item}
    lists = [item for item in objects.values() if isinstance(item, dict)]
    tables = {name: item for name, item in objects.items() if isinstance(item, DataTable)}
    if len(tables) > 1:
        raise BadValue(f"it holds the tables {quoted(tables, 12)}; choose one with `object: {next(iter(tables))}`")
    contents = Contents(values=named_values(objects), object=choice)
    if tables:
        [(name, contents.table)] = tables.items()
        contents.object = choice or name
    else:
        inner = [item for members in lists for item in members.values() if isinstance(item, DataTable)]
        contents.table = inner[0] if len(inner) == len(lists) == 1 else None
    for name, item in objects.items():
        if isinstance(item, dict):
            _add_members(contents.values, name, item)
    return contents


def named_values(objects: Mapping[str, Item], prefix: str = "") -> dict[str, Value | Unusable]:
    values: dict[str, Value | Unusable] = {}
    for name, item in objects.items():
        if isinstance(item, dict):
            whole = stacked(list(item.values()))
            if isinstance(whole, Value):
                values[prefix + name] = replace(whole, names=[list(item), *whole.names[1:]])
            else:
                values[prefix + name] = Unusable(f"is a list; name a member, as in `{name}${next(iter(item), '')}`")
            values |= named_values(item, f"{prefix}{name}$")
        elif isinstance(item, DataTable):
            values |= _table_as_values(item, prefix + name) if prefix else {}
        else:
            values[prefix + name] = item
    return values


def _add_members(values: dict[str, Value | Unusable], owner: str, members: dict[str, Item]) -> None:
    """A list's members also go by their own names, where these can mean only one thing."""
    for name, value in named_values({owner: members}).items():
        short = name.removeprefix(f"{owner}$")
        if name != owner:
            clash = short in values and short != owner and not _same(values[short], value)
            choice = f"means two different things in the file; choose with `object: {owner}`, or write `{name}`"
            values[short] = Unusable(choice) if clash else value


def _same(one: Value | Unusable, other: Value | Unusable) -> bool:
    if isinstance(one, Value) and isinstance(other, Value):
        return list(one.levels) == list(other.levels) and np.array_equal(one.data, other.data, equal_nan=True)
    return False


def _table_as_values(table: DataTable, name: str) -> dict[str, Value | Unusable]:
    """A data frame inside a list is a matrix to Stan, as it is to rstan."""
    columns = {str(column): replace(from_series(series), rows=None) for column, series in table.frame.items()}
    example = f"{name}${next(iter(columns), '')}"
    whole: Value | Unusable = Unusable(f"is a table with text in it; name a column, as in `{example}`")
    if columns and not table.others and not any(column.is_coded for column in columns.values()):
        whole = replace(cbind(*columns.values()), names=[None, list(columns)])
    return {name: whole, **{f"{name}${column}": value for column, value in columns.items()}}


def catalogs_of(path: Path) -> list[Path]:
    """Lists the files in which SAS may keep this one's value labels."""
    is_sas = path.suffix.lower() == ".sas7bdat"
    return [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if is_sas else []
