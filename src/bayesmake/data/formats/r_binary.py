"""Reads `.RData` and `.rds`.

pyreadr reads the plain data frames. It passes over lists without a word, and loses ordering, labels and time zones, so
rdata reads everything else.
"""

import collections
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadr
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObjectInfo, parse_data
from rdata.parser import RObject as Parsed
from rdata.parser import RObjectType as Type

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents, Item, check_depth, contents_of
from bayesmake.data.formats.r_objects import MEANINGFUL, RObject, data_frame, settled, strings, with_attributes
from bayesmake.data.formats.r_stream import Cutter, Serialised, unpacked
from bayesmake.data.operators import length
from bayesmake.data.table import Column, DataTable, tidy
from bayesmake.data.value import BadValue, Kind, Unusable, Value, numbers, text


def read(path: Path, settings: DatasetSettings) -> Contents:
    data = unpacked(path)
    is_workspace, choice = data.startswith(b"RD"), settings.object
    readers = _readers(data, None if is_workspace else path.stem, settings.encoding)
    if not is_workspace and choice and choice.partition("$")[0] != path.stem:
        choice = f"{path.stem}${choice}"
    wanted = [name for name in readers if choice and name in (choice, choice.partition("$")[0])]
    objects = {name: readers[name](name) for name in wanted or readers if wanted or name != ".Random.seed"}
    if not objects:
        raise BadValue("it holds no objects")
    contents = contents_of(objects, choice)
    contents.object = contents.object if is_workspace else settings.object
    return contents


def _readers(data: bytes, only: str | None, encoding: str | None) -> dict[str, Callable[[str], Item]]:
    """Returns, by name, what reads each object of a workspace, or the `only` object of an `.rds`."""
    if not (head := re.match(rb"(?:RD[XAB][23]\n)?([XAB])\r?\n", data)):
        raise BadValue("it was not written by R's `save()` or `saveRDS()`; does its ending match its format?")
    if head[1] != b"X":
        file = parse_data(data, extension=".rds" if only else ".rda", altrep_constructor_dict=_COMPACT_FORMS)
        objects = {only: file.object} if only else dict(_pairs(file.object))
        return {name: partial(_Converter(file, encoding, {}).item, each) for name, each in objects.items()}
    cutter = Cutter(data, head.end())
    header, whole = cutter.header(), cutter.item()
    cut = {only: whole} if only else whole.named
    return {name: partial(_read_object, header, each, encoding) for name, each in cut.items()}


def _read_object(header: bytes, stored: Serialised, encoding: str | None, name: str) -> Item:
    def by_pyreadr(part: Serialised) -> pd.DataFrame:
        # What it cannot read, such as text in a mixture of encodings, is left to rdata.
        refusals = (pyreadr.PyreadrError, pyreadr.LibrdataError, ValueError, LookupError)
        with warnings.catch_warnings(action="ignore"), suppress(*refusals):
            return pyreadr.read_r(io.BytesIO(b"".join([header, *part.pieces()])), encoding=encoding)[None]
        return pd.DataFrame()

    if stored.is_frame and stored.is_plain:
        frame = by_pyreadr(stored)
        if not frame.empty and len(set(frame.columns)) == len(stored.members):
            columns = [(name if isinstance(name, str) else "", tidy(column)) for name, column in frame.items()]
            row_names = tidy(pd.Series(frame.index)) if stored.named["row.names"].is_text else None
            return data_frame(columns, len(frame), row_names)
    # rdata makes several objects of each string, and takes ten times as long over a column of text.
    texts = {at: each for at, each in enumerate(stored.members) if stored.is_frame and each.is_text}
    known = {at: tidy(column) for at, each in texts.items() for _, column in by_pyreadr(each).items() if len(column)}
    rds = b"".join([header, *stored.without(known).pieces()])
    file = parse_data(rds, extension=".rds", altrep_constructor_dict=_COMPACT_FORMS)
    return _Converter(file, encoding, known).item(file.object, name)


def _pairs(node: Parsed | None) -> Iterator[tuple[str, Parsed]]:
    """Gives the names and members of a workspace, or of an object's attributes."""
    while node is not None and node.info.type == Type.LIST:
        if node.tag is not None:
            yield (node.tag.referenced_object or node.tag).value.value.decode(errors="replace"), node.value[0]
        node = node.value[1]


class _Converter:
    """Turns what rdata has parsed into our values."""

    def __init__(self, file: RData, encoding: str | None, known_columns: dict[int, Column]) -> None:
        self.known_columns = known_columns
        self.encoding = encoding or file.extra.encoding or "utf-8"

    def item(self, parsed: Parsed, name: str) -> Item:
        if parsed.info.type == Type.VEC and "data.frame" in strings(self._attribute(parsed, "class")):
            return self._data_frame(name, parsed)
        return settled(self._converted(parsed))

    def _data_frame(self, name: str, parsed: Parsed) -> DataTable:
        if isinstance(headings := self._attribute(parsed, "names"), Unusable):
            raise BadValue(f"the header of `{name}` {headings.reason}")
        values = (self.known_columns.get(at, self._converted(each)) for at, each in enumerate(parsed.value))
        columns = list(zip(strings(headings), values, strict=True))
        rows = dict(_pairs(parsed.attributes))["row.names"]
        if rows.info.type == Type.STR:
            row_names = self._converted(rows)
            return data_frame(columns, len(strings(row_names)), row_names)
        is_compact = len(rows.value) == 2 and np.ma.is_masked(rows.value)
        return data_frame(columns, abs(int(rows.value[1])) if is_compact else len(rows.value))

    def _attribute(self, parsed: Parsed, name: str) -> RObject | None:
        found = dict(_pairs(parsed.attributes)).get(name)
        return None if found is None else self._converted(found)

    def _converted(self, parsed: Parsed, depth: int = 0) -> RObject:
        check_depth(depth)
        kind = parsed.info.type
        thing: RObject
        if kind in (Type.LGL, Type.INT, Type.REAL):
            thing = _numbers(parsed)
        elif kind == Type.STR:
            thing = parsed.value if isinstance(parsed.value, Value) else self._text(parsed.value)
        elif kind == Type.CPLX:
            return self._complex(parsed)
        elif kind == Type.VEC:
            thing = [self._converted(member, depth + 1) for member in parsed.value]
        elif kind == Type.NILVALUE:
            return numbers([], "logical")
        else:
            return Unusable(f"is {'a function' if kind == Type.CLO else 'an R object'}, and not data")
        attributes = ((name, part) for name, part in _pairs(parsed.attributes) if name in MEANINGFUL)
        return with_attributes(thing, {name: self._converted(part, depth + 1) for name, part in attributes})

    def _complex(self, parsed: Parsed) -> RObject:
        """As in Stan's JSON, a last axis holds the real and imaginary parts."""
        dim = self._attribute(parsed, "dim")
        data = parsed.value.reshape(dim.data.astype(int) if isinstance(dim, Value) else -1, order="F")
        return Value(np.stack([data.real, data.imag], axis=-1))

    def _text(self, stored: Any) -> Value | Unusable:
        try:
            return text([None if each.value is None else each.value.decode(self._encoding_of(each)) for each in stored])
        except (UnicodeDecodeError, LookupError):
            return Unusable(f"holds text that is not in {self.encoding}; give its `encoding:`, such as `cp1252`")

    def _encoding_of(self, string: Parsed) -> str:
        if string.info.gp & (CharFlags.UTF8.value | CharFlags.ASCII.value):
            return "utf-8"
        return "cp1252" if string.info.gp & CharFlags.LATIN1.value else self.encoding


def _numbers(parsed: Parsed) -> Value:
    kind: Kind = "logical" if parsed.info.type == Type.LGL else "number"
    return numbers(np.ma.filled(parsed.value.astype(float), np.nan), kind)


def _sequence(state: Parsed) -> tuple[RObjectInfo, Any]:
    count, first, step = state.value
    return _info(Type.REAL), first + step * np.arange(length(count))


def _deferred_strings(state: Parsed) -> tuple[RObjectInfo, Any]:
    """Reads `as.character()` of numbers, which rdata's own reading spells `nan` where they are missing."""
    return _info(Type.STR), text(_numbers(state.value[0]).texts())


def _info(kind: Type) -> RObjectInfo:
    return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=0, reference=0)


_COMPACT_FORMS: dict[bytes, Any] = collections.defaultdict(
    lambda: lambda state: (_info(Type.ANY), None),
    {
        **DEFAULT_ALTREP_MAP,
        b"compact_intseq": _sequence,
        b"compact_realseq": _sequence,
        b"deferred_string": _deferred_strings,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
    },
)
