"""R's serialised objects as rdata parses them, with what a real workspace needs on top."""

import collections
import lzma
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectInfo, parse_data
from rdata.parser import RObjectType as Type
from rdata.parser._xdr import ParserXDR

from bayesmake.data.formats.text import limited
from bayesmake.data.operators import length
from bayesmake.data.value import BadValue, as_factor, numbers, text

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_STRING_HEAD = struct.Struct(">ii")

# The numbers of R's own serialize.c.
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_PAIR, _ENVIRONMENT, _BYTE_CODE, _POINTER, _WEAK_REFERENCE = 2, 4, 21, 22, 23
_DATA = {1, 9, 10, 13, 14, 15, 16, 19, 238, 254, 255}
_CODE_PAIRS = {3, 5, 6, 17}
_BYTES = {7, 8, 24}
_NAMED_ENVIRONMENTS = {247, 248, 249}
_EXPRESSIONS, _SHARED_CELL, _CELL_REFERENCE = 20, 244, 243
_CELLS_WITH_ATTRIBUTES = {239, 240}
_CELLS = {2, 6, _SHARED_CELL, _CELL_REFERENCE, *_CELLS_WITH_ATTRIBUTES}


def unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        magic = file.read(6)
    codec = next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None)
    with lzma.open(path) if magic.startswith(b"\xfd7zXZ") else pa.input_stream(str(path), codec) as stream:
        return limited(stream)


def is_workspace(data: bytes) -> bool:
    return data.startswith(b"RD")


def parse(data: bytes) -> RData:
    head = re.match(rb"(?:RD[XAB][23]\n)?([XAB])\r?\n", data)
    if head is None:
        raise BadValue("it was not written by R's `save()` or `saveRDS()`; does its ending match its format?")
    if head[1] == b"X":
        return _Skimmer(data, head.end()).parse_all()
    return parse_data(data, extension=".rda" if is_workspace(data) else ".rds", altrep_constructor_dict=_COMPACT_FORMS)


def pairs(node: RObject | None) -> Iterator[tuple[str, RObject]]:
    """Gives the names and members of a workspace, or of an object's attributes."""
    while node is not None and node.info.type == Type.LIST:
        if node.tag is not None:
            yield (node.tag.referenced_object or node.tag).value.value.decode(errors="replace"), node.value[0]
        node = node.value[1]


class Strings:
    """This character vector stays in the file's bytes until it is wanted, as each string's flags and bytes."""

    def __init__(self, data: bytes, start: int, count: int) -> None:
        self._data, self._start, self._count = data, start, count

    def __iter__(self) -> Iterator[tuple[int, bytes | None]]:
        position = self._start
        for _ in range(self._count):
            flags, size = _STRING_HEAD.unpack_from(self._data, position)
            position += 8 + max(size, 0)
            yield flags >> 12, None if size < 0 else self._data[position - size : position]

    def end(self) -> int:
        position, data, head = self._start, self._data, _STRING_HEAD.unpack_from
        for _ in range(self._count):
            size = head(data, position)[1]
            position += 8 + size if size > 0 else 8
        return position


class _Skimmer(ParserXDR):
    """Passes over code, on which rdata stops, as in a workspace that holds a fitted `glm`.

    It also leaves strings where they are: rdata makes several objects of each, and is many times slower than pyreadr.
    """

    def __init__(self, data: bytes, start: int) -> None:
        super().__init__(data, expand_altrep=True, altrep_constructor_dict=_COMPACT_FORMS)  # type: ignore[arg-type]
        self.data = data
        self.references: list[RObject] = []
        self.file.seek(start)

    def parse_R_object(self, *_: Any, **__: Any) -> RObject:
        kind = self._next_kind()
        if kind in _DATA:
            return super().parse_R_object(self.references)
        return self._pairs() if kind == _PAIR else self._passed_over(kind, self.parse_int())

    def _parse_vector_value(self, *arguments: Any) -> Any:
        start = self.file.tell()
        if self.data[start - 1] != Type.STR.value:
            return super()._parse_vector_value(*arguments)
        stored = Strings(self.data, start + 4, self.parse_int())
        self.file.seek(stored.end())
        return stored

    def _next_kind(self) -> int:
        return self.data[self.file.tell() + 3]

    def _pairs(self) -> RObject:
        """Reads the pairs in a loop, as a workspace of a thousand objects is too long for recursion."""
        cells = []
        while self._next_kind() == _PAIR:
            flags = self.parse_int()
            self._items(bool(flags & _HAS_ATTRIBUTES))
            cells.append((self.parse_R_object() if flags & _HAS_TAG else None, self.parse_R_object()))
        rest = self.parse_R_object()
        for tag, member in reversed(cells):
            rest = RObject(_info(Type.LIST), (member, rest), None, tag)
        return rest

    def _passed_over(self, kind: int, flags: int) -> RObject:
        blank = RObject(_info(Type.CLO if kind == Type.CLO.value else Type.ANY), None, None)
        if kind in (_ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_NAMED_ENVIRONMENTS):
            self.references.append(blank)
        if kind == _ENVIRONMENT:
            self.parse_int()
            self._items(4)
        elif kind in _NAMED_ENVIRONMENTS:
            self.parse_int()
            self._items(self.parse_int())
        elif kind in _CODE_PAIRS:
            self._items(2 + bool(flags & _HAS_TAG))
        elif kind in (_EXPRESSIONS, _POINTER):
            self._items(2 if kind == _POINTER else self.parse_int())
        elif kind in _BYTES:
            self.parse_string(self.parse_int())
        elif kind == _BYTE_CODE:
            self.parse_int()
            self._byte_code()
        self._items(bool(flags & _HAS_ATTRIBUTES))
        return blank

    def _items(self, count: int) -> None:
        for _ in range(count):
            self.parse_R_object()

    def _byte_code(self) -> None:
        self._items(1)
        for _ in range(self.parse_int()):
            kind = self.parse_int()
            if kind == _BYTE_CODE:
                self._byte_code()
            else:
                self._cells(kind)

    def _cells(self, kind: int) -> None:
        while kind in _CELLS:
            if kind in (_SHARED_CELL, _CELL_REFERENCE):
                self.parse_int()
            if kind == _CELL_REFERENCE:
                return
            kind = self.parse_int() if kind == _SHARED_CELL else kind
            self._items(1 + (kind in _CELLS_WITH_ATTRIBUTES))
            self._cells(self.parse_int())
            kind = self.parse_int()
        self._items(1)


def _sequence(state: RObject) -> tuple[RObjectInfo, Any]:
    count, first, step = state.value
    return _info(Type.REAL), first + step * np.arange(length(count))


def _deferred_strings(state: RObject) -> tuple[RObjectInfo, Any]:
    """Reads `as.character()` of numbers, which rdata's own reading spells `nan` where they are missing."""
    return _info(Type.STR), text(as_factor(numbers(np.ma.filled(state.value[0].value.astype(float), np.nan))).texts())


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
