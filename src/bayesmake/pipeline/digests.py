"""Digests files, and remembers the digests of large ones, so that a run with nothing to do reads none of them."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from bayesmake.base.paths import write_atomically

ABSENT = "unreadable"
_MEMO = Path(".snakemake/bayesmake-digests.json")
_LARGE_BYTES = 1 << 16
_SETTLED_SECONDS = 2
"""No file system has a coarser clock. A file that changed more recently could change again under the same stamp."""


def file_digest(path: str | Path) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ABSENT


class Digests:
    """A remembered digest holds while the file's status-change time does, which no program can set back."""

    def __init__(self) -> None:
        self._remembered: dict[str, list] = {}
        self._used: dict[str, list] = {}
        with suppress(OSError, ValueError):
            self._remembered = json.loads(_MEMO.read_bytes())

    def of(self, path: str | Path) -> str:
        try:
            status = Path(path).stat()
        except OSError:
            return ABSENT
        if status.st_size < _LARGE_BYTES or time.time() - status.st_ctime < _SETTLED_SECONDS:
            return file_digest(path)
        name, stamp = str(path), [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        known = self._used.get(name) or self._remembered.get(name)
        self._used[name] = known if known and known[1:] == stamp else [file_digest(path), *stamp]
        return self._used[name][0]

    def save(self) -> None:
        if self._used != self._remembered and _MEMO.parent.is_dir():
            with suppress(OSError):
                write_atomically(_MEMO, json.dumps(self._used).encode())
