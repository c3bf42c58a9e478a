"""Runs Stan's sampler through cmdstanpy, a chain at a time.

A chain's draws depend on the seed, its number and the plan, and on nothing else.
"""

import logging
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cmdstanpy import CmdStanModel

from bayesmake.base.draws import Draws, Floats, stan_json
from bayesmake.base.errors import Interrupted
from bayesmake.base.wording import shortened
from bayesmake.config.sampler import MOST_CHAINS, Plan
from bayesmake.engine.cmdstan import EXACT_DIGITS, Instance, read_table
from bayesmake.engine.failures import failure

Inits = float | Mapping[str, Any] | None
OnIteration = Callable[[int], None]

_SECONDS_BETWEEN_REPORTS = 0.25
# With no window, Stan tunes the step size and leaves the metric as it was given.
_STEP_SIZE_ONLY = {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": 0, "step_size": 0.1}

# Its warnings repeat, less well, what the verdict says.
logging.getLogger("cmdstanpy").disabled = True


@dataclass(frozen=True)
class Chain:
    columns: list[str]
    """The sampler's own columns come first, then the program's."""
    rows: Floats
    warmup: Floats
    """It has no rows unless they were asked for."""
    step_size: float
    inverse_metric: Floats

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Chain":
        with np.load(path) as file:
            return cls(**{**file, "columns": file["columns"].tolist(), "step_size": float(file["step_size"])})


def as_draws(columns: list[str], chains: list[Floats]) -> Draws:
    own = sum(column.endswith("__") for column in columns)
    stats = {name: np.stack([rows[:, number] for rows in chains]) for number, name in enumerate(columns[:own])}
    return Draws(columns[own:], np.stack([rows[:, own:] for rows in chains]), stats)


@dataclass(frozen=True)
class ChainRunner:
    """Runs one chain, perhaps in several parts. Each part has its own number, and so its own random stream."""

    instance: Instance
    number: int
    parameter_names: frozenset[str] = frozenset()
    threads: int = 1
    first_part: int = 0

    def starting_point(self, inits: Inits) -> Draws:
        """Returns where Stan would start this chain, as one draw. It shows the columns before any time is spent."""
        chain, _ = self._run(0, inits, 1, fixed_param=True, adapt_engaged=False, iter_sampling=1)
        return replace(as_draws(chain.columns, [chain.rows]), stats={})

    def sample(self, plan: Plan, part: int, inits: Inits, progress: OnIteration, metric: Floats | None = None) -> Chain:
        """Warms up and samples. Stan tunes the metric unless it is given."""
        tuning: dict[str, Any] = {"adapt_delta": plan.adapt_delta} if plan.warmup else {"adapt_engaged": False}
        if metric is not None:
            tuning |= {"inv_metric": metric, **_STEP_SIZE_ONLY}
        # The rows of the warm-up show its progress.
        options = {"iter_warmup": plan.warmup, "save_warmup": plan.warmup > 0, **_options(plan, plan.draws), **tuning}
        chain, _ = self._run(part, inits, plan.draws, progress, **options)
        return chain if plan.save_warmup else replace(chain, warmup=chain.warmup[:0])

    def explore(
        self, plan: Plan, part: int, inits: Inits, metric: Floats, length: int
    ) -> tuple[Floats, Floats, Floats, Inits]:
        """Runs a stage of warm-up. Returns its rows, its unconstrained positions and gradients, and where it ended."""
        options = {**_options(plan, length), **_STEP_SIZE_ONLY, "adapt_delta": plan.adapt_delta, "inv_metric": metric}
        # cmdstanpy cannot read a run that has a single draw after its warm-up.
        options |= {"iter_warmup": length - 2, "iter_sampling": 2, "thin": 1, "save_warmup": True}
        chain, latent = self._run(part, inits, length, save_diagnostics=True, **options)
        positions, _, gradients = np.hsplit(latent, 3)
        return chain.rows, positions, gradients, self._end_of(chain)

    def lengthen(self, plan: Plan, part: int, chain: Chain, progress: OnIteration) -> Chain:
        """Brings a chain up to the plan's length, tuned as it was."""
        more = plan.draws - len(chain.rows)
        options = {**_options(plan, more), "iter_warmup": 0, "adapt_engaged": False, "step_size": chain.step_size}
        if plan.metric != "unit_e":
            options["inv_metric"] = chain.inverse_metric
        added, _ = self._run(part, self._end_of(chain), more, progress, **options)
        return replace(chain, rows=np.vstack([chain.rows, added.rows]))

    def _end_of(self, chain: Chain) -> Inits:
        last = as_draws(chain.columns, [chain.rows[-1:]]).only(self.parameter_names)
        return {variable: last[variable][0, 0] for variable in last.positions}

    def _run(
        self, part: int, inits: Inits, kept: int, progress: OnIteration = lambda done: None, **options: Any
    ) -> tuple[Chain, Floats]:
        """Returns the chain, and Stan's positions, momenta and gradients if `save_diagnostics` asks for them."""
        with tempfile.TemporaryDirectory(dir=self.instance.scratch) as name, ThreadPoolExecutor(1) as pool:
            folder = Path(name)
            # These are written here, since a kill would leave cmdstanpy's own temporary files behind.
            options["inits"] = _written(folder / "inits.json", inits) if isinstance(inits, Mapping) else inits
            if "inv_metric" in options:
                options["inv_metric"] = _written(folder / "given.json", {"inv_metric": options["inv_metric"]})
            sampling = pool.submit(
                _model(exe_file=self.instance.executable).sample,
                data=str(self.instance.data),
                chains=1,
                chain_ids=[(self.first_part + part) * MOST_CHAINS + self.number],
                seed=self.instance.seed,
                threads_per_chain=self.threads,
                output_dir=folder,
                sig_figs=EXACT_DIGITS,
                show_progress=False,
                **options,
            )
            # cmdstanpy tells no caller how far Stan has come, but the growing file does.
            rows_written = _rows_written(folder)
            while wait([sampling], _SECONDS_BETWEEN_REPORTS).not_done:
                progress(next(rows_written) * options.get("thin", 1))
            if error := sampling.exception():
                raise self._failure(error, folder)
            fit = sampling.result()
            columns, rows = _read(fit.csv_files[0], kept)
            own = sum(column.endswith("__") for column in columns)
            latent = _read(fit.diagnostic_files[0], kept)[1][:, own:] if fit.diagnostic_files else rows[:0]
            step_size = 0.0 if fit.step_size is None else float(fit.step_size[0])
            metric = np.empty(0) if fit.inv_metric is None else fit.inv_metric[0]
        return Chain(columns, rows[-kept:], rows[:-kept], step_size, metric), latent

    def _failure(self, error: BaseException, folder: Path) -> BaseException:
        consoles = [file.read_text("utf-8", errors="replace") for file in folder.glob("*stdout*.txt")]
        # cmdstanpy gives the exit status only in its message, where −1 means that it never learnt it.
        status = int(found[1]) if (found := re.search(r"retcodes=\[(-?\d+)\]", str(error))) else 0
        # Stan exits with 0 when it finds no step size.
        if status not in (0, -1) or "Exception initializing step size" in "".join(consoles):
            return failure(self.number, status, "".join(consoles))
        is_unreadable = consoles and isinstance(error, ValueError | RuntimeError | OSError)
        return _cut_short(folder, f" cmdstanpy said: {shortened(str(error), 200)}") if is_unreadable else error


def _options(plan: Plan, draws: int) -> dict[str, Any]:
    return {"iter_sampling": draws * plan.thin, **plan.model_dump(include={"thin", "metric", "max_treedepth"})}


class _Executable(CmdStanModel):
    """Asks an executable about itself once, where cmdstanpy would start it again for that before every run."""

    exe_info = cache(CmdStanModel.exe_info)


_model = cache(_Executable)


def _rows_written(folder: Path) -> Iterator[int]:
    """Counts the rows in the file of draws each time it is asked, reading only what is new."""
    while not (files := sorted(folder.glob("*.csv"), key=lambda file: len(file.name))):
        yield 0
    rows = -1
    with files[0].open("rb") as stream:
        while True:
            rows += sum(line.endswith(b"\n") and not line.startswith(b"#") for line in stream)
            yield max(rows, 0)


def _read(path: str, fewest: int) -> tuple[list[str], Floats]:
    with Path(path).open("rb") as stream, suppress(ValueError):
        columns, blocks = read_table(stream)
        if len(rows := np.vstack(list(blocks))) >= fewest:
            return columns, rows
    raise _cut_short(Path(path).parent)


def _cut_short(folder: Path, said: str = "") -> Interrupted:
    """Stan does not notice when its writes fail."""
    return Interrupted(f"Stan's draws were cut short. See that the disk that holds {folder.parents[1]} has room.{said}")


def _written(path: Path, values: Mapping[str, Any]) -> str:
    path.write_bytes(stan_json(values))
    return str(path)
