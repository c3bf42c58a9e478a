"""Runs stanc on a source, and words its complaints against the user's own file and line."""

import re
import subprocess
import tempfile
from pathlib import Path

from bayesmake.base.errors import UserError
from bayesmake.program.parsing import parse
from bayesmake.program.source import Source
from bayesmake.program.tree import Tree
from bayesmake.toolchain import bundles

_COMPLAINT = re.compile(
    r"^(Syntax|Semantic) error in '[^']*', line (\d+), column (-?\d+)[^\n]*\n(?:\s*-{20,}\n.*?\n\s*-{20,}\n)?(.*)",
    re.DOTALL | re.MULTILINE,
)


class Rejected(UserError):
    def __init__(self, message: str, progress: tuple[bool, int, int] = (False, 0, 0)) -> None:
        super().__init__(message)
        self.progress = progress
        """This is how far stanc got: whether it parsed the program, then the line and column."""


def run_stanc(stanc: Path, source: Source, *options: str) -> str:
    with tempfile.TemporaryDirectory(prefix="bayesmake-") as folder:
        (Path(folder) / "program.stan").write_text(source.text, encoding="utf-8")
        command = [str(stanc), *options, "program.stan"]
        ended = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    if ended.returncode:
        raise _rejection(re.sub(r"\x1b\[[\d;]*m", "", ended.stderr), source)
    return ended.stdout


def syntax_tree(source: Source, written: Source | None = None) -> Tree:
    """`written` is what the user wrote, if the source was converted from it."""
    dump = run_stanc(bundles.stanc(), source, "--debug-decorated-ast")
    places = source.statement_places()
    if written is not None:
        original = written.statement_places()
        places = original if len(original) == len(places) else []
    return parse(dump, iter(places))


def _rejection(said: str, source: Source) -> Rejected:
    found = _COMPLAINT.search(said)
    if not found:
        return Rejected(f"{source.places[0].file}: {said.strip()}")
    lines = source.text.split("\n")
    line, column = min(int(found[2]), len(lines)) - 1, max(int(found[3]), 0)
    place = source.places[line]
    # A missing semicolon is noticed on the line after its own, so show that one too.
    earlier = [number for number in range(line) if lines[number].strip() and source.places[number].file == place.file]
    shown = [f"{source.places[number].line:5}: {lines[number].expandtabs(1)}" for number in [*earlier[-1:], line]]
    message = [f"{place}: {found[1].lower()} error. {found[4].strip()}", *shown, " " * (7 + column) + "^"]
    return Rejected("\n".join(message), (found[1] == "Semantic", line, column))
