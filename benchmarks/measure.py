"""Runs a command, and measures its wall time and the peak memory of all that it starts."""

import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bayesmake.base.paths import user_cache
from bayesmake.toolchain.bundles import FULL

_MARK = "BAYESMAKE_BENCHMARK"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measured(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str] | None = None) -> Cost:
    log, peaks, ended = folder / "output.log", [0], threading.Event()
    # Workers leave the tree of processes, but keep their environment.
    environment = {**(environment or os.environ), _MARK: str(folder)}

    def watch() -> None:
        while not ended.wait(0.5):
            found = psutil.process_iter(["environ"])
            peaks.append(sum(_size(each) for each in found if (each.info["environ"] or {}).get(_MARK) == str(folder)))

    with log.open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        threading.Thread(target=watch).start()
        process.wait()
        seconds = time.perf_counter() - started
    ended.set()
    if process.returncode:
        raise RuntimeError(log.read_text()[-3000:])
    return Cost(seconds, max(peaks) / 1e6)


def _size(process: psutil.Process) -> int:
    """Proportional size counts once the pages that processes share."""
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0


def with_stock_cmdstan() -> dict[str, str]:
    """The same CmdStan with its own make and gcc, as activating its conda environment would give."""
    compiler = next((FULL.prefix / "bin").glob("*-gnu-c++"))
    path = f"{FULL.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"CMDSTAN": str(FULL.cmdstan), "CXX": str(compiler), "PATH": path, "MPLBACKEND": "agg"}


def with_no_executables(cache: Path) -> dict[str, str]:
    cache.mkdir()
    for name in ("toolchain", "headers"):
        (cache / name).symlink_to(user_cache() / name)
    return os.environ | {"BAYESMAKE_CACHE": str(cache)}
