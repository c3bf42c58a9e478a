"""Runs a command, and measures its wall time and the peak memory of all that has started since the benchmark."""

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


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measured(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str] | None = None) -> Cost:
    log, peaks, ended = folder / "output.log", [0], threading.Event()
    began = psutil.Process().create_time() + 0.1

    def watch() -> None:
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                # Workers leave the tree of processes, and proportional size counts the pages that they share once.
                own = (each for each in psutil.process_iter() if each.create_time() > began)
                peaks.append(sum(each.memory_full_info().pss for each in own))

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
