"""Applies R's attributes to a vector or a list, whether a binary file or a dump holds it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmake.data.contents import Item, stacked
from bayesmake.data.functions import shaped_as
from bayesmake.data.table import ROW_NAMES, Column, DataTable, labelled, table_of, tidy
from bayesmake.data.value import BadValue, Unusable, Value, from_series

type RObject = Item | list[RObject]
"""A list stays as it is until its attributes are known."""
type Member = RObject | pd.Series
Attributes = Mapping[str, RObject]

MEANINGFUL = {"names", "dim", "dimnames", "class", "levels", "row.names", "labels"}
_LISTS = (list, dict, DataTable)


def strings(attribute: RObject | None) -> list[str]:
    return [word or "" for word in attribute.texts().ravel()] if isinstance(attribute, Value) else []


def settled(thing: RObject) -> Item:
    return stacked([settled(member) for member in thing]) if isinstance(thing, list) else thing


def with_attributes(thing: RObject, attributes: Attributes) -> RObject:
    try:
        if isinstance(thing, list):
            return _list(thing, attributes)
        return _vector(thing, attributes) if isinstance(thing, Value) else thing
    except BadValue as error:
        return Unusable(f"is malformed: {error}")


def data_frame(columns: Iterable[tuple[str, Member]], count: int, row_names: Member | None = None) -> DataTable:
    members = [*columns, *([] if row_names is None else [(ROW_NAMES, row_names)])]
    of_lists = Unusable("is a column of lists")
    return table_of(((name, of_lists if isinstance(each, _LISTS) else each) for name, each in members), count)


def _list(members: list[RObject], attributes: Attributes) -> RObject:
    names, classes = strings(attributes.get("names")), strings(attributes.get("class"))
    if "data.frame" in classes and len(names) == len(members):
        count = next((len(member.data) for member in members if isinstance(member, Value)), 0)
        row_names = attributes.get("row.names")
        named = row_names if isinstance(row_names, Value) and row_names.is_coded else None
        return data_frame(zip(names, members, strict=True), count, named)
    if "POSIXlt" in classes:
        return Unusable("is a POSIXlt time; save it with `as.POSIXct()`")
    if classes and {"list", "standata", "AsIs"}.isdisjoint(classes):
        return Unusable(f"is an R object of class `{classes[0]}`, and not data")
    if "dim" in attributes:
        return Unusable("is a matrix of lists; save it with `simplify2array()`")
    if not any(names) or len(names) != len(members):
        return members
    members_by_name: dict[str, Item] = {}
    for place, (name, member) in enumerate(zip(names, members, strict=True), 1):
        repeated = Unusable("is the name of several members of the list")
        members_by_name[name or str(place)] = repeated if name in members_by_name else settled(member)
    return members_by_name


def _vector(value: Value, attributes: Attributes) -> RObject:
    classes = strings(attributes.get("class"))
    if "integer64" not in classes:
        # R's NA is a signalling NaN, at which NumPy would warn in every sum.
        value = replace(value, data=np.where(value.missing, np.nan, value.data))
    if isinstance(levels := attributes.get("levels"), Unusable) and "factor" in classes:
        return levels
    if isinstance(levels, Value) and "factor" in classes:
        value = _factor(value, levels, "ordered" in classes)
    elif "Date" in classes:
        value = value.holding(value.data, "date")
    elif "POSIXct" in classes:
        value = value.holding(value.data, "instant")
    elif "integer64" in classes:
        whole = value.data.view(np.int64)
        value = _as_value(tidy(pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min))))
    elif isinstance(labels := attributes.get("labels"), Value) and not labels.is_coded:
        value = _as_value(labelled(value, dict(zip(labels.data.tolist(), labels.names_along(0) or (), strict=False))))
    names: list[RObject | None] = [attributes.get("names")]
    if isinstance(dim := attributes.get("dim"), Value):
        value, along = shaped_as(value, dim), attributes.get("dimnames", [])
        names = list(along.values()) if isinstance(along, dict) else list(along) if isinstance(along, list) else []
    axes = zip(map(strings, names), value.data.shape, strict=False)
    fitting = [words if len(words) == size > 0 else None for words, size in axes]
    return replace(value, names=fitting) if any(fitting) else value


def _factor(codes: Value, levels: Value, ordered: bool) -> Value:
    labels = levels.texts().ravel().tolist()
    if not np.isin(codes.data[~codes.missing], np.arange(1, len(labels) + 1)).all():
        raise BadValue("a factor has codes beyond its levels")
    factor = Value(codes.data, "ordered" if ordered else "factor", labels)
    return factor.recoded([label for label in dict.fromkeys(labels) if label is not None])


def _as_value(column: Column) -> Value:
    if isinstance(column, Unusable):
        raise BadValue(f"it {column.reason}")
    return column if isinstance(column, Value) else replace(from_series(column), rows=None)
