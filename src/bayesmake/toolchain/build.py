"""Caches executables by their content, for all studies to share."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from bayesmake.base.files import DERIVED_TEXT
from bayesmake.base.paths import user_cache, writable_cache
from bayesmake.toolchain.compiler import compiler


def executable(source: str, threaded: bool = False) -> Path:
    """Returns the executable of a program without includes, and builds it if need be. Many may ask at once."""
    chosen = compiler(threaded)
    key = hashlib.sha256(f"{chosen.identity()}\0{source}".encode()).hexdigest()[:32]
    if (shared := user_cache() / "models" / key).exists():
        return shared
    built, locks = writable_cache() / "models" / key, writable_cache() / "locks"
    if built.exists():
        return built
    for folder in (built.parent, locks):
        folder.mkdir(parents=True, exist_ok=True)
    with FileLock(locks / key):
        if not built.exists():
            # The node's own disk is fast, and seldom has the spaces at which make splits a path.
            with tempfile.TemporaryDirectory(prefix="bayesmake-") as scratch:
                program = Path(scratch) / DERIVED_TEXT
                program.write_text(source, encoding="utf-8")
                chosen.compile(program)
                partial = locks / f"{key}.partial"
                shutil.copy(program.with_suffix(""), partial)
                partial.replace(built)
    return built
