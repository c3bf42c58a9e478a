"""Runs an executable at given draws, and streams what it writes into arrays."""

import io
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from pydantic_core import to_json

from bayesmake.base import cores
from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import UserError, raise_if_killed

EXACT_DIGITS = 17
_MOST_CELLS_IN_MEMORY = 20_000_000
_BLOCK_BYTES = 1 << 22
_CELLS_PER_PIECE, _MOST_PIECES = 1_000_000, 8


class StanError(UserError):
    """Stan refused the data or the draws, in its own words."""


def read_table(stream: IO[bytes]) -> tuple[list[str], Iterator[Floats]]:
    """Returns the column names of a CmdStan CSV, and its rows in blocks of bounded size."""
    header = next((line for line in stream if not line.startswith(b"#")), b"")
    columns = header.decode().strip().split(",") if header.strip() else []

    def blocks() -> Iterator[Floats]:
        while lines := stream.readlines(_BLOCK_BYTES):
            # It is read as one long column: Arrow is several times faster than NumPy, but slow on very wide tables.
            if text := b"".join(line for line in lines if line[0] not in b"#\n").replace(b",", b"\n"):
                table = pyarrow.csv.read_csv(
                    io.BytesIO(text),
                    pyarrow.csv.ReadOptions(column_names=["value"], use_threads=False),
                    convert_options=pyarrow.csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=[]),
                )
                yield table["value"].to_numpy().reshape(-1, len(columns))

    return columns, blocks()


@dataclass(frozen=True)
class Generated:
    draws: Draws
    """A large result is mapped from a binary file in scratch, so read it in blocks."""
    complaints: list[str]
    """These are Stan's distinct reasons for giving up on a draw, which leaves NaN in that row."""


@dataclass(frozen=True)
class Instance:
    """This is an executable with its data. The seed also fixes any random numbers in `transformed data`."""

    executable: Path
    data: Path
    seed: int
    scratch: Path

    def generate(self, parameters: Draws, digits: int = EXACT_DIGITS, cells_if_not_random: int = 0) -> Generated:
        """Runs `generated quantities` at each draw of the parameters.

        Every process starts the same random stream, so a run is split into pieces for several cores only if the
        caller wants nothing random from it, and says about how many values to expect. The pieces are the same
        however many cores there are.
        """
        pieces = max(min(cells_if_not_random // _CELLS_PER_PIECE, _MOST_PIECES, parameters.count), 1)
        rows = _SharedTable(parameters.count, self.scratch)
        consoles = cores.in_parallel(
            lambda chosen: self._run("generate_quantities fitted_params=in.csv", parameters, chosen, digits, rows),
            np.array_split(np.arange(parameters.count), pieces),
        )
        values = rows.values.reshape(*parameters.values.shape[:2], len(rows.columns))
        complaints = re.findall(r"^Exception: (.*)", "\n".join(consoles), re.MULTILINE)
        return Generated(Draws(rows.columns, values), list(dict.fromkeys(complaints)))

    def log_density(self, parameters: Draws, jacobian: bool = False) -> tuple[Floats, Floats]:
        """Returns the log density at each pooled draw, up to a constant, and its unconstrained gradient."""
        rows = _SharedTable(parameters.count, self.scratch)
        method = f"log_prob constrained_params=in.csv jacobian={int(jacobian)}"
        self._run(method, parameters, np.arange(parameters.count), EXACT_DIGITS, rows)
        return rows.values[:, 0], rows.values[:, 1:]

    def command(self, method: str, digits: int = EXACT_DIGITS) -> list[str]:
        """Makes a command line that writes `out.csv`, and ends among the options of `output`."""
        given = ["data", f"file={self.data.absolute()}", "random", f"seed={self.seed}"]
        return [str(self.executable), *method.split(), *given, "output", "file=out.csv", f"sig_figs={digits}"]

    def _run(self, method: str, parameters: Draws, chosen: np.ndarray, digits: int, rows: "_SharedTable") -> str:
        command = self.command(method, digits)
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            _write_draws(folder / "in.csv", parameters.columns, parameters.pooled[chosen])
            reading, writing = os.pipe()
            # CmdStan insists on a name that ends in .csv; the link keeps draws × observations off the disk.
            (folder / "out.csv").symlink_to(f"/dev/fd/{writing}")
            with (folder / "console").open("w+", errors="replace") as console, os.fdopen(reading, "rb") as stream:
                try:
                    process = subprocess.Popen(command, cwd=folder, pass_fds=[writing], stdout=console, stderr=console)
                finally:
                    os.close(writing)
                with process:
                    try:
                        filled = rows.fill(int(chosen[0]), *read_table(stream))
                    except BaseException:
                        process.kill()
                        raise
                console.seek(0)
                said = console.read()
        raise_if_killed("Stan", process.returncode)
        if process.returncode or filled != len(chosen):
            raise StanError(last_words(said) or f"Stan stopped with status {process.returncode} and gave no reason.")
        return said


def last_words(console: str) -> str:
    """Returns what CmdStan said after it had echoed its arguments, without repeats."""
    said = re.split(r"^num_threads = \d+.*$", console, maxsplit=1, flags=re.MULTILINE)[-1]
    lines = dict.fromkeys(line.strip() for line in said.splitlines() if line.strip())
    return "\n".join(list(lines)[-6:])


class _SharedTable:
    """Several processes fill this table. Its width is known only when the first has started."""

    def __init__(self, count: int, scratch: Path) -> None:
        self.columns: list[str] = []
        self.values: Floats = np.empty((count, 0))
        self._scratch = scratch
        self._lock = threading.Lock()

    def fill(self, start: int, columns: list[str], blocks: Iterator[Floats]) -> int:
        with self._lock:
            if columns and not self.columns:
                self.columns, shape = columns, (len(self.values), len(columns))
                if shape[0] * shape[1] <= _MOST_CELLS_IN_MEMORY:
                    self.values = np.empty(shape)
                else:
                    with tempfile.TemporaryFile(dir=self._scratch) as file:
                        self.values = np.memmap(file, np.float64, "w+", shape=shape)
        end = start
        for block in blocks:
            self.values[end : end + len(block)] = block
            end += len(block)
        return end - start


def _write_draws(path: Path, columns: list[str], values: Floats) -> None:
    # The leading column lets a program without parameters be run too.
    rows = to_json(np.column_stack([np.zeros(len(values)), values]).tolist(), inf_nan_mode="constants")
    path.write_bytes(",".join(["lp__", *columns]).encode() + b"\n" + rows[2:-2].replace(b"],[", b"\n") + b"\n")
