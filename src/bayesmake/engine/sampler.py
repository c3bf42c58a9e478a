"""Runs Stan's sampler through cmdstanpy, a chain at a time.

A chain's draws depend on the seed, its number and the plan, and on nothing else.
"""

import json
import logging
import re
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from cmdstanpy import CmdStanModel

from bayesmake.base.draws import Draws, Floats, stan_json
from bayesmake.base.errors import Interrupted
from bayesmake.config.sampler import MOST_CHAINS, Plan
from bayesmake.engine.cmdstan import EXACT_DIGITS, Instance, read_table
from bayesmake.engine.failures import failure

Inits = float | Mapping[str, Any] | None
Iterations = Callable[[int], None]
"""Is told how many iterations are done."""

_ITERATION = re.compile(r"Iteration:\s*(\d+)")
# With no window, Stan tunes the step size and leaves the metric as it was given.
_STEP_SIZE_ONLY = {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": 0, "step_size": 0.1}

# Its warnings repeat, less well, what the verdict says.
logging.getLogger("cmdstanpy").disabled = True


@dataclass(frozen=True)
class Chain:
    columns: list[str]
    """The sampler's own, then the program's."""
    rows: Floats
    warmup: Floats
    """Has no rows unless they were asked for."""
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
    parameters: frozenset[str] = frozenset()
    """The names of those declared."""
    threads: int = 1
    first_part: int = 0

    def starting_point(self, inits: Inits) -> Draws:
        """Where Stan would start this chain, as a single draw. It shows the columns before any time is spent."""
        chain, _ = self._run(0, inits, 1, fixed_param=True, adapt_engaged=False, iter_sampling=1)
        return replace(as_draws(chain.columns, [chain.rows]), stats={})

    def sample(self, plan: Plan, part: int, inits: Inits, progress: Iterations, metric: Floats | None = None) -> Chain:
        """Warms up and samples. Stan tunes the metric unless it is given."""
        tuning: dict[str, Any] = {"adapt_delta": plan.adapt_delta} if plan.warmup else {"adapt_engaged": False}
        if metric is not None:
            tuning |= {"inv_metric": metric, **_STEP_SIZE_ONLY}
        options = {"iter_warmup": plan.warmup, "save_warmup": plan.save_warmup, **_options(plan, plan.draws), **tuning}
        return self._run(part, inits, plan.draws, progress, **options)[0]

    def explore(
        self, plan: Plan, part: int, inits: Inits, metric: Floats, length: int
    ) -> tuple[Floats, Floats, Floats, Inits]:
        """A stage of warm-up: its rows, its positions and gradients on the unconstrained scale, and where it ended."""
        options = {**_options(plan, length), **_STEP_SIZE_ONLY, "adapt_delta": plan.adapt_delta, "inv_metric": metric}
        options |= {"iter_warmup": length - 1, "iter_sampling": 1, "thin": 1, "save_warmup": True}
        chain, latent = self._run(part, inits, length, save_diagnostics=True, **options)
        positions, _, gradients = np.hsplit(latent, 3)
        return chain.rows, positions, gradients, self._end_of(chain)

    def lengthen(self, plan: Plan, part: int, chain: Chain, progress: Iterations) -> Chain:
        """Brings a chain up to the plan's length, tuned as it was."""
        more = plan.draws - len(chain.rows)
        options = {**_options(plan, more), "iter_warmup": 0, "adapt_engaged": False, "step_size": chain.step_size}
        if plan.metric != "unit_e":
            options["inv_metric"] = chain.inverse_metric
        added, _ = self._run(part, self._end_of(chain), more, progress, **options)
        return replace(chain, rows=np.vstack([chain.rows, added.rows]))

    def _end_of(self, chain: Chain) -> Inits:
        last = as_draws(chain.columns, [chain.rows[-1:]]).only(self.parameters)
        return {variable: last[variable][0, 0] for variable in last.positions}

    def _run(
        self, part: int, inits: Inits, kept: int, progress: Iterations = lambda done: None, **options: Any
    ) -> tuple[Chain, Floats]:
        """With Stan's latent values, if they were asked for."""
        model = _Executable(exe_file=self.instance.executable)
        model.progress = progress
        with tempfile.TemporaryDirectory(dir=self.instance.scratch) as name:
            folder = Path(name)
            # Written here so that cmdstanpy needs no temporary folder of its own, which a kill would leave behind.
            options["inits"] = _written(folder / "inits.json", inits) if isinstance(inits, Mapping) else inits
            if "inv_metric" in options:
                options["inv_metric"] = _written(folder / "given.json", {"inv_metric": options["inv_metric"]})
            with suppress(_Ended):
                model.sample(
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
            run = model.run
            console = Path(run.stdout_files[0]).read_text("utf-8", errors="replace")
            # Stan exits with 0 when it finds no step size.
            if (status := run._retcode(0)) or "Exception initializing step size" in console:
                raise failure(self.number, status, console)
            columns, rows = _read(run.csv_files[0], kept)
            own = sum(column.endswith("__") for column in columns)
            latent = _read(run.diagnostic_files[0], kept)[1][:, own:] if run.diagnostic_files else rows[:0]
            tuned = next(folder.glob("*_metric.json"), None)
            tuning = json.loads(tuned.read_bytes() or "{}") if tuned else {}
        metric = np.array(tuning.get("inv_metric", []), dtype=float)
        return Chain(columns, rows[-kept:], rows[:-kept], tuning.get("stepsize", 0.0), metric), latent


def _options(plan: Plan, draws: int) -> dict[str, Any]:
    return {
        "iter_sampling": draws * plan.thin,
        "thin": plan.thin,
        "metric": plan.metric,
        "max_treedepth": plan.max_treedepth,
        "refresh": max((draws * plan.thin + plan.warmup) // 20, 1),
    }


class _Ended(Exception):
    """Stan's process has ended, well or badly."""


class _Executable(CmdStanModel):
    """Asks an executable about itself only once, reports progress, and leaves the output for the caller to read."""

    progress: Iterations
    run: Any
    fault: BaseException | None = None
    _descriptions: dict[str, dict[str, str]] = {}

    def exe_info(self) -> dict[str, str]:
        if (name := str(self.exe_file)) not in self._descriptions:
            self._descriptions[name] = super().exe_info()
        return self._descriptions[name]

    def _run_cmdstan(self, runset: Any, idx: int, *_: Any, **__: Any) -> None:
        def on_line(line: str, _: int) -> None:
            if found := _ITERATION.match(line):
                self.progress(int(found[1]))

        def leave() -> None:
            raise self.fault or _Ended

        # This is what `sample` calls next. It would go on to read the draws three times over, and keep none.
        self.run, runset.raise_for_timeouts = runset, leave
        try:
            super()._run_cmdstan(runset, idx, progress_hook=on_line)
        except Exception as error:
            # cmdstanpy would drop it, and wraps the system's own errors, such as a full disk.
            self.fault = error.__cause__ or error


def _read(path: str, fewest: int) -> tuple[list[str], Floats]:
    with Path(path).open("rb") as stream, suppress(ValueError):
        columns, blocks = read_table(stream)
        if len(rows := np.vstack(list(blocks))) >= fewest:
            return columns, rows
    # Stan does not notice when its writes fail.
    raise Interrupted(f"Stan's draws were cut short. See that the disk that holds {Path(path).parents[2]} has room.")


def _written(path: Path, values: Mapping[str, Any]) -> str:
    path.write_bytes(stan_json(values))
    return str(path)
