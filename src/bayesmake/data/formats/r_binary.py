"""`.RData` and `.rds`.

pyreadr reads the data frames. It passes over lists without a word, and loses ordering, labels and time zones, so rdata
reads everything else, and says what each column is.
"""

import io
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags
from rdata.parser import RObject as Parsed
from rdata.parser import RObjectType as Type

from bayesmake.config.dataset import DatasetSettings
from bayesmake.data.contents import Contents, Item, check_depth, contents_of
from bayesmake.data.formats.r_objects import (
    MEANINGFUL,
    RObject,
    as_column,
    data_frame,
    settled,
    strings,
    with_attributes,
)
from bayesmake.data.formats.r_stream import Strings, is_workspace, pairs, parse, unpacked
from bayesmake.data.table import Column, DataTable, tidy
from bayesmake.data.value import BadValue, Unusable, Value, numbers, text


def read(path: Path, settings: DatasetSettings) -> Contents:
    file = _File(path, settings.encoding)
    parsed = dict(pairs(file.parsed.object)) if file.is_workspace else {path.stem: file.parsed.object}
    choice = settings.object
    if not file.is_workspace and choice and choice.partition("$")[0] != path.stem:
        choice = f"{path.stem}${choice}"
    wanted = [name for name in parsed if choice and name in (choice, choice.partition("$")[0])]
    objects = {name: file.item(name, parsed[name]) for name in wanted or parsed if wanted or name != ".Random.seed"}
    if not objects:
        raise BadValue("it holds no objects")
    contents = contents_of(objects, choice)
    contents.object = contents.object if file.is_workspace else settings.object
    return contents


class _File:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.data = unpacked(path)
        self.parsed = parse(self.data)
        self.is_workspace = is_workspace(self.data)
        self.chosen_encoding = encoding
        self.encoding = encoding or self.parsed.extra.encoding or "utf-8"

    def item(self, name: str, parsed: Parsed) -> Item:
        if parsed.info.type == Type.VEC and "data.frame" in strings(self._attribute(parsed, "class")):
            return self._data_frame(name, parsed)
        return settled(self._converted(parsed))

    @cached_property
    def _frames(self) -> dict[str | None, Any]:
        import pyreadr  # It brings xarray, which a file of lists need not wait for.

        try:
            with warnings.catch_warnings(action="ignore"):
                return pyreadr.read_r(io.BytesIO(self.data), encoding=self.chosen_encoding)
        except (pyreadr.PyreadrError, pyreadr.LibrdataError, ValueError, LookupError):
            # One column of lists or matrices, such as `scale()` makes, is enough to stop it.
            return {}

    def _data_frame(self, name: str, parsed: Parsed) -> DataTable:
        if isinstance(headings := self._attribute(parsed, "names"), Unusable):
            raise BadValue(f"the header of `{name}` {headings.reason}")
        names = strings(headings)
        is_simple = all(self._is_plain(column) or column.info.type in (Type.INT, Type.REAL) for column in parsed.value)
        frame = self._frames.get(name if self.is_workspace else None) if is_simple else None
        frame = frame if isinstance(frame, pd.DataFrame) and list(frame.columns) == names else None
        columns: list[tuple[str, Column]] = [
            (
                heading,
                tidy(frame[heading])
                if frame is not None and self._is_plain(column)
                else as_column(self._converted(column)),
            )
            for heading, column in zip(names, parsed.value, strict=True)
        ]
        rows = dict(pairs(parsed.attributes))["row.names"]
        if rows.info.type == Type.STR:
            row_names = self._converted(rows)
            return data_frame(columns, len(strings(row_names)), as_column(row_names))
        is_compact = len(rows.value) == 2 and np.ma.is_masked(rows.value)
        return data_frame(columns, abs(int(rows.value[1])) if is_compact else len(rows.value))

    def _is_plain(self, column: Parsed) -> bool:
        """Tells whether pyreadr tells all there is to know of a column."""
        classes = strings(self._attribute(column, "class"))
        attributes = dict(pairs(column.attributes)).keys() & {"dim", "labels"}
        is_atomic = column.info.type in (Type.LGL, Type.INT, Type.REAL, Type.STR)
        return is_atomic and not attributes and classes in ([], ["factor"])

    def _attribute(self, parsed: Parsed, name: str) -> RObject | None:
        found = dict(pairs(parsed.attributes)).get(name)
        return None if found is None else self._converted(found)

    def _converted(self, parsed: Parsed, depth: int = 0) -> RObject:
        check_depth(depth)
        kind = parsed.info.type
        thing: RObject
        if kind in (Type.LGL, Type.INT, Type.REAL):
            thing = numbers(
                np.ma.filled(parsed.value.astype(float), np.nan), "logical" if kind == Type.LGL else "number"
            )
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
        found = pairs(parsed.attributes)
        return with_attributes(
            thing, {name: self._converted(part, depth + 1) for name, part in found if name in MEANINGFUL}
        )

    def _complex(self, parsed: Parsed) -> RObject:
        """As in Stan's JSON, a last axis holds the real and imaginary parts."""
        dim = self._attribute(parsed, "dim")
        data = parsed.value.reshape(dim.data.astype(int) if isinstance(dim, Value) else -1, order="F")
        return Value(np.stack([data.real, data.imag], axis=-1))

    def _text(self, stored: Any) -> Value | Unusable:
        each = stored if isinstance(stored, Strings) else ((string.info.gp, string.value) for string in stored)
        try:
            return text([None if raw is None else raw.decode(self._encoding_of(flags)) for flags, raw in each])
        except (UnicodeDecodeError, LookupError):
            return Unusable(f"holds text that is not in {self.encoding}; give its `encoding:`, such as `cp1252`")

    def _encoding_of(self, flags: int) -> str:
        if flags & (CharFlags.UTF8.value | CharFlags.ASCII.value):
            return "utf-8"
        return "cp1252" if flags & CharFlags.LATIN1.value else self.encoding
