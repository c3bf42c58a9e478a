"""Reads a program's text with its includes in place, and keeps where in the user's files each part of it is."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.program.notes import Place

MOST_CHARACTERS = 2_000_000

_COMMENT_OR_STRING = r'//[^\n]*|/\*.*?\*/|"[^"\n]*"'
_INCLUDE = re.compile(
    rf"""#include\s+(?:"([^"\n]+)"|<([^>\n]+)>|'([^'\n]+)'|(\S+))|#[^\n]*|{_COMMENT_OR_STRING}""", re.S
)
_TOKEN = re.compile(rf"#[^\n]*|{_COMMENT_OR_STRING}|\w+|\S", re.S)


@dataclass(frozen=True)
class Source:
    text: str
    places: list[Place]
    """Each line of the text has one."""

    @classmethod
    def of_text(cls, text: str, file: str) -> "Source":
        return cls(text, [Place(file=file, line=line + 1) for line in range(text.count("\n") + 1)])

    def tokens(self) -> Iterator[tuple[str, Place]]:
        line = end = 0
        for found in _TOKEN.finditer(self.text):
            line, end = line + self.text.count("\n", end, found.start()), found.start()
            if not found[0].startswith(("//", "/*", "#")):
                yield found[0], self.places[line]

    def statement_places(self) -> list[Place]:
        """Returns where each statement starts, in order, since stanc's tree has no positions."""
        starts: list[Place] = []
        pending: list[tuple[str, Place]] = []
        depth = scopes = 0
        block = ""
        for token, place in self.tokens():
            last = pending[-1][0] if pending else ""
            opens_scope = token == "{" and not depth and (not scopes or last in ("", ")"))
            if opens_scope or (token in ("}", ";", "else") and not depth):
                is_prototype = block == "functions" and scopes == 1
                if token == ";" and pending and not is_prototype:
                    starts.append(pending[0][1])
                block = block if scopes else last
                scopes += opens_scope - (token == "}")
                pending = []
                continue
            pending.append((token, place))
            depth += (token in "([{") - (token in ")]}")
            if token == ")" and not depth and pending[0][0] in ("if", "for", "while"):
                starts.append(pending[0][1])
                pending = []
        return starts


def read_source(path: Path, looks_at: Callable[[Path], None] = lambda path: None) -> Source:
    """An include is looked for beside the file that names it, beside the program, and in the study folder.

    `looks_at` is told of each place that is tried, since a file that appears in one would be included instead.
    """
    return _read(path, (), looks_at)


def takes_data(path: Path) -> bool:
    """Tells whether a program declares any data. The fits must be known before stanc is installed."""
    try:
        words = " ".join(token for token, _ in read_source(path).tokens())
    except UserError:
        # Its own step reports the cause.
        return True
    return re.search(r"(?<!transformed )\bdata \{ [^}]", words) is not None


def read_text(path: Path) -> str:
    try:
        # Stan allows other characters than ASCII only in comments and strings, so no meaning can be lost.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return _within_limit(file.read(MOST_CHARACTERS + 1), path)
    except OSError as error:
        raise UserError(f"{path}: the program cannot be read ({error.strerror}).") from error


def _within_limit(text: str, path: Path) -> str:
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"{path}: a program may have up to {MOST_CHARACTERS:,} characters. Move data to a data file.")
    return text


def _read(path: Path, including: tuple[Path, ...], looks_at: Callable[[Path], None]) -> Source:
    own = Source.of_text(read_text(path), str(path))
    text, places, outer = "", [], (*including, path)
    start = line = 0
    for found in _INCLUDE.finditer(own.text):
        if not found.lastindex:
            continue
        before = own.text[start : found.start()]
        places += own.places[line : line + before.count("\n") + 1]
        inner = _read(_located(found[found.lastindex], places[-1], outer, looks_at), outer, looks_at)
        text = _within_limit(f"{text}{before}\n{inner.text}\n", path)
        places += inner.places
        start, line = found.end(), own.text.count("\n", 0, found.end())
    return Source(text + own.text[start:], places + own.places[line:])


def _located(name: str, place: Place, including: tuple[Path, ...], looks_at: Callable[[Path], None]) -> Path:
    folders = dict.fromkeys([including[-1].parent, including[0].parent, Path()])
    # Programs written for RStan packages start the name with a slash, and still mean a relative path.
    candidates = [Path(os.path.normpath(folder / form)) for form in (name.lstrip("/"), name) for folder in folders]
    for found in dict.fromkeys(candidates):
        looks_at(found)
        if found.is_file():
            break
    else:
        raise UserError(f"{place}: the included file `{name}` was not found. Put it in {including[-1].parent}/.")
    if any(found.samefile(outer) for outer in including):
        raise UserError(f"{place}: `{name}` includes itself. Remove this `#include`.")
    return found
