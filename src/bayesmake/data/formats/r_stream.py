"""Cuts R's serialised stream into one `.rds` for each object, with the data alone.

pyreadr and rdata both stop at code, so neither reads a workspace that also holds a fitted `glm`.
"""

import lzma
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from bayesmake.data.formats.r_objects import MEANINGFUL
from bayesmake.data.formats.text import limited

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_NUMBER = struct.Struct(">i")

# These are the numbers of R's own serialize.c.
_HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN = 1 << 9, 1 << 10, 1 << 14
_SYMBOL, _PAIR, _FUNCTION, _ENVIRONMENT, _STRING, _STRINGS, _LIST = 1, 2, 3, 4, 9, 16, 19
_EXPRESSIONS, _BYTE_CODE, _POINTER, _WEAK_REFERENCE, _COMPACT = 20, 21, 22, 23, 238
_GLOBAL_ENVIRONMENT, _NULL, _REFERENCE = 253, 254, 255
_WIDTHS = {10: 4, 13: 4, 14: 8, 15: 16}
_COLUMNS = {10, 13, 14, _STRINGS, _COMPACT}
_CODE_PAIRS, _BYTES, _NAMED_ENVIRONMENTS = {_FUNCTION, 5, 6, 17}, {7, 8, 24}, {247, 248, 249}
_SHARED_CELL, _CELL_REFERENCE, _CELLS_WITH_ATTRIBUTES = 244, 243, {239, 240}
_CELLS = {2, 6, _SHARED_CELL, _CELL_REFERENCE, *_CELLS_WITH_ATTRIBUTES}


def unpacked(path: Path) -> bytes:
    with path.open("rb") as file:
        magic = file.read(6)
    codec = next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None)
    with lzma.open(path) if magic.startswith(b"\xfd7zXZ") else pa.input_stream(str(path), codec) as stream:
        return limited(stream)


@dataclass(frozen=True)
class Serialised:
    """This is one object, which refers to nothing outside itself."""

    kind: int
    own_bytes: list[bytes | memoryview]
    members: list["Serialised"] = field(default_factory=list)
    named: dict[str, "Serialised"] = field(default_factory=dict)
    """These are a vector's attributes, or the members of a workspace."""
    is_latin: bool = False
    """If true, some of its strings are marked as Latin-1, which pyreadr takes no notice of."""

    def pieces(self) -> Iterator[bytes | memoryview]:
        yield from self.own_bytes
        for member in self.members:
            yield from member.pieces()
        for name, value in self.named.items() if self.kind != _PAIR else ():
            yield _packed(_PAIR | _HAS_TAG, _SYMBOL, _STRING, len(name)) + name.encode()
            yield from value.pieces()
        yield _packed(_NULL) * (self.kind == _COMPACT or (self.kind != _PAIR and bool(self.named)))

    def without(self, positions: Collection[int]) -> "Serialised":
        """Returns the list with NULL for these members."""
        return replace(self, members=[_NOTHING if at in positions else each for at, each in enumerate(self.members)])

    @property
    def is_frame(self) -> bool:
        return self.kind == _LIST and b"data.frame" in self._classes and "row.names" in self.named

    @property
    def is_text(self) -> bool:
        return self.kind == _STRINGS and not self.named and not self.is_latin

    @property
    def is_plain(self) -> bool:
        """Tells whether it is numbers, text, an unordered factor, or a data frame of these."""
        if self.is_latin or not all(each.is_plain for each in self.named.values()):
            return False
        # pyreadr would spell the numbers behind `as.character()` otherwise than R does.
        if self.kind == _COMPACT and b"deferred_string" in b"".join(self.members[0].pieces()):
            return False
        if self.is_frame:
            has_plain_columns = all(each.is_plain and not each.is_frame for each in self.members)
            return has_plain_columns and self.named["row.names"].kind != _COMPACT
        is_factor = self.named.keys() == {"levels", "class"} and self._classes == [b"factor"]
        return self.kind in _COLUMNS and (is_factor or not self.named)

    @property
    def _classes(self) -> list[bytes]:
        classes = self.named.get("class")
        reader = Cutter(classes.own_bytes[1], 0) if classes and classes.kind == _STRINGS else None
        return [reader.string() for _ in range(reader.number())] if reader else []


def _packed(*numbers: int) -> bytes:
    return b"".join(map(_NUMBER.pack, numbers))


_NOTHING = Serialised(_NULL, [_packed(_NULL)])


class Cutter:
    def __init__(self, data: bytes | memoryview, start: int) -> None:
        self._data, self._at = memoryview(data), start
        self._references: list[Serialised] = []

    def header(self) -> bytes:
        start, version = self._at, self.number()
        self._take(8)
        self._take(self.number() if version == 3 else 0)
        return b"X\n" + self._data[start : self._at]

    def number(self) -> int:
        return _NUMBER.unpack(self._take(4))[0]

    def string(self) -> bytes:
        self.number()
        return bytes(self._take(max(self.number(), 0)))

    def item(self) -> Serialised:
        flags, start = self.number(), self._at
        if (kind := flags & 255) == _PAIR:
            return self._pairs(flags)
        if kind == _REFERENCE:
            return self._references[(flags >> 8 or self.number()) - 1]
        if kind == _SYMBOL:
            self.string()
            self._references.append(Serialised(kind, [_packed(flags), self._data[start : self._at]]))
            return self._references[-1]
        if kind == _NULL:
            return _NOTHING
        if kind not in (*_WIDTHS, _STRINGS, _LIST, _COMPACT):
            return self._in_place_of_code(kind, flags)
        count = 2 if kind == _COMPACT else self.number()
        members = [self.item() for _ in range(count)] if kind in (_LIST, _COMPACT) else []
        size, marks = self._strings_ahead(count) if kind == _STRINGS else (count * _WIDTHS.get(kind, 0), 0)
        self._take(size)
        body = self._data[start : start + 4 * (kind == _LIST) if members else self._at]
        found = self.item().named if flags & _HAS_ATTRIBUTES or kind == _COMPACT else {}
        named = {name: value for name, value in found.items() if name in MEANINGFUL}
        head = _packed(flags if named else flags & ~_HAS_ATTRIBUTES)
        return Serialised(kind, [head, body], members, named, bool(marks & _IS_LATIN))

    def _take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self._data) - self._at:
            raise EOFError("it ends too soon")
        self._at += size
        return self._data[self._at - size : self._at]

    def _strings_ahead(self, count: int) -> tuple[int, int]:
        """Returns their size in bytes, and the flags that any of them has."""
        at, data, marks, head_at = self._at, self._data, 0, struct.Struct(">ii").unpack_from
        for _ in range(count):
            flags, size = head_at(data, at)
            at, marks = at + 8 + size if size > 0 else at + 8, marks | flags
        return at - self._at, marks

    def _pairs(self, flags: int) -> Serialised:
        """Reads the pairs in a loop, as a workspace of a thousand objects is too long for recursion."""
        pairs = Serialised(_PAIR, [])
        while flags & 255 == _PAIR:
            self._items(bool(flags & _HAS_ATTRIBUTES))
            tag, member = self.item() if flags & _HAS_TAG else None, self.item()
            pairs.members.extend([Serialised(_PAIR, [_packed(_PAIR)]), member])
            if tag:
                pairs.named[bytes(tag.own_bytes[1][8:]).decode(errors="replace")] = member
            flags = self.number()
        self._at -= 4
        pairs.members.append(self.item())
        return pairs

    def _in_place_of_code(self, kind: int, flags: int) -> Serialised:
        empty_function = [_FUNCTION | _HAS_TAG, _GLOBAL_ENVIRONMENT, _NULL, _NULL]
        blank = Serialised(kind, [_packed(*(empty_function if kind == _FUNCTION else [_GLOBAL_ENVIRONMENT]))])
        if kind in (_ENVIRONMENT, _POINTER, _WEAK_REFERENCE, *_NAMED_ENVIRONMENTS):
            self._references.append(blank)
        if kind == _ENVIRONMENT or kind in _NAMED_ENVIRONMENTS:
            self.number()
            self._items(4 if kind == _ENVIRONMENT else self.number())
        elif kind in _CODE_PAIRS:
            self._items(2 + bool(flags & _HAS_TAG))
        elif kind in (_EXPRESSIONS, _POINTER):
            self._items(2 if kind == _POINTER else self.number())
        elif kind in _BYTES or kind == _STRING:
            self._take(max(self.number(), 0))
        elif kind == _BYTE_CODE:
            self.number()
            self._byte_code()
        self._items(bool(flags & _HAS_ATTRIBUTES))
        return blank

    def _items(self, count: int) -> None:
        for _ in range(count):
            self.item()

    def _byte_code(self) -> None:
        self.item()
        for _ in range(self.number()):
            if (kind := self.number()) == _BYTE_CODE:
                self._byte_code()
            else:
                self._cells(kind)

    def _cells(self, kind: int) -> None:
        while kind in _CELLS:
            if kind in (_SHARED_CELL, _CELL_REFERENCE):
                self.number()
            if kind == _CELL_REFERENCE:
                return
            kind = self.number() if kind == _SHARED_CELL else kind
            self._items(1 + (kind in _CELLS_WITH_ATTRIBUTES))
            self._cells(self.number())
            kind = self.number()
        self.item()
