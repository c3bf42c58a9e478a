"""Digests the code that shapes a step's result, so that an upgrade reruns just the steps it changes."""

import hashlib
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from bayesmake.layout import shipped
from bayesmake.pipeline.catalogue import STEPS
from bayesmake.pipeline.digests import file_digest

_PACKAGE = Path(__file__).parents[1]
_LONG_STRING = r'"{3}(?:[^"]|"(?!""))*+"{3}'
_STRING = rf"""(?:[(\[,]\s*)?{_LONG_STRING}|'{{3}}(?s:.*?)'{{3}}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
# A long string on lines of its own is a docstring, unless a bracket or a comma makes it an argument.
_PROSE_OR_STRING = re.compile(rf"^ *r?{_LONG_STRING}$|#.*|(?P<string>{_STRING})", re.MULTILINE)
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)

# These reach a step only as values in its settings or its input files, or decide nothing about a result.
_NEUTRAL = tuple(
    f"bayesmake.{module}"
    for module in (
        *("config", "layout", "base.errors", "base.paths", "base.cores", "toolchain.download"),
        *("steps.job", "steps.declaration", "steps.settings"),
    )
)
_PLUMBING = ("bayesmake", "filelock", "pydantic", "pydantic_core")

# The distributions behind an import, where they are not just the one of its name.
_DISTRIBUTIONS = {
    "arviz_stats": ("arviz-stats", "scipy"),
    "markdown_it": ("markdown-it-py",),
    "PIL": ("pillow",),
    "yaml": ("pyyaml",),
}

# The libraries whose arithmetic, or whose arguments to Stan, steer the sampler. The others only carry its numbers.
_STEERING = ("cmdstanpy", "numpy", "scipy")


@cache
def code_digest(step: str) -> str:
    """Digests the step's modules, all that they import, and the versions of the libraries among those."""
    files = {file for pattern in STEPS[step].code for file in _PACKAGE.glob(pattern)}
    files |= {file for pattern in STEPS[step].shipped for file in shipped("").glob(pattern)}
    modules = [file for file in files if file.suffix == ".py"]
    others = [file_digest(file) for file in files if file.is_file() and file.suffix not in (".py", ".pyc")]
    meanings, libraries = _reached([*map(_file, (STEPS[step].module, *STEPS[step].late_imports)), *modules])
    return _digest([*meanings, *others], libraries)


@cache
def sampler_digest() -> str:
    """Digests the part of `sample` that can change the posterior draws."""
    wording_and_inputs = ("bayesmake.base.wording", "bayesmake.program.description")
    meanings, _ = _reached([_file("bayesmake.engine.fitting")], _NEUTRAL + wording_and_inputs)
    return _digest(meanings, _STEERING)


def _digest(parts: Iterable[str], libraries: Iterable[str]) -> str:
    distributions = {name for library in libraries for name in _DISTRIBUTIONS.get(library, [library])}
    return hashlib.sha256(" ".join(sorted([*parts, *map(_version, distributions)])).encode()).hexdigest()


def _reached(files: list[Path], ignored: tuple[str, ...] = _NEUTRAL) -> tuple[list[str], set[str]]:
    """Returns a digest of these modules and of each that they import, and the libraries that any of them imports."""
    meanings, libraries = {}, set()
    while files:
        if (file := files.pop()) not in meanings:
            meanings[file], imports = _read(file)
            own = (name for name in imports if name.startswith("bayesmake.") and not name.startswith(ignored))
            files += filter(Path.is_file, map(_file, own))
            libraries |= {name.partition(".")[0] for name in imports}
    return list(meanings.values()), libraries.difference(sys.stdlib_module_names, _PLUMBING)


@cache
def _file(module: str) -> Path:
    path = _PACKAGE.parent / module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _read(file: Path) -> tuple[str, list[str]]:
    """Returns a digest of what the module does, and the names that it imports."""
    code, imports = without_prose(file.read_text(encoding="utf-8")), []
    for module, names, plain in _IMPORT.findall(code):
        imports += [module or plain, *(f"{module}.{name}" for name in re.findall(r"(?<!\bas )\b(?!as\b)\w+", names))]
    return hashlib.sha256(code.encode()).hexdigest(), imports


def without_prose(text: str) -> str:
    """Removes comments, docstrings and empty lines. Python's parser would add a second to the start of every run."""
    lines = _PROSE_OR_STRING.sub(r"\g<string>", text).splitlines()
    return "\n".join(filter(None, map(str.rstrip, lines)))


@cache
def _version(distribution: str) -> str:
    return f"{distribution}={version(distribution)}"
