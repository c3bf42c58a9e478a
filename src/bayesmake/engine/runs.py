"""Asks a derived program for one thing at a time, by setting the data that control it."""

import tempfile
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bayesmake.base.draws import Draws, Floats, declared_name, index_of, stan_json
from bayesmake.engine.cmdstan import EXACT_DIGITS, Generated, Instance
from bayesmake.program.description import Program
from bayesmake.program.protocol import CONTROLS, Likelihood, Total
from bayesmake.toolchain.build import executable


@dataclass(frozen=True)
class Output:
    """Gives what one run wrote, by variable and without our prefix."""

    generated: Generated
    prefix: str

    @cached_property
    def spans(self) -> dict[str, slice]:
        columns, spans, start = self.generated.draws.columns, {}, 0
        while start < len(columns):
            variable = declared_name(columns[start])
            end = bisect_left(columns, True, start, key=lambda column: declared_name(column) != variable)
            spans[variable.removeprefix(self.prefix)], start = slice(start, end), end
        return spans

    def __getitem__(self, variable: str) -> Floats:
        """Returns draw × element, with the first index varying fastest."""
        return self.generated.draws.pooled[:, self.spans.get(variable, slice(0))]

    def total(self, which: Total) -> Floats:
        return self["totals"][:, which]

    def own(self, quantity: str) -> Floats:
        """Returns draw × the quantity's own shape."""
        span = self.spans.get(f"own_{quantity}")
        shape = index_of(self.generated.draws.columns[span.stop - 1])[1:] if span else (0,)
        return self[f"own_{quantity}"].reshape(self.generated.draws.count, *shape, order="F")

    def as_declared(self) -> Generated:
        """Gives the user's quantities their own names back, if the run wrote nothing else."""
        start = len(f"{self.prefix}own_")
        columns = [column[start:].replace(".1", "", 1) for column in self.generated.draws.columns]
        return Generated(Draws(columns, self.generated.draws.values), self.generated.complaints)


@dataclass(frozen=True, eq=False)
class ProgramRunner:
    program: Program
    data: Mapping[str, Any]
    """Summaries that are kept from other data travel among these, under our prefix."""
    seed: int
    scratch: Path
    lifts_bounds: bool = False

    @property
    def _kept_name(self) -> str:
        return f"{self.program.prefix}kept_summaries"

    def keeping(self, data: Mapping[str, Any], summaries: Floats) -> dict[str, Any]:
        return {**data, self._kept_name: summaries} if self.program.has_summaries else dict(data)

    @cached_property
    def _serialised(self) -> bytes:
        return stan_json({name: value for name, value in self.data.items() if name != self._kept_name})[1:]

    def instance(
        self,
        writes: Collection[str] = (),
        mask: Any = (),
        bins: Any = (),
        weights: Any = (),
        owners: Any = (),
        **controls: int,
    ) -> Instance:
        settings: dict[str, Any] = dict.fromkeys(CONTROLS, 0) | {"prior": 1, "likelihood": Likelihood.WHOLE} | controls
        kept = np.asarray(self.data.get(self._kept_name, np.zeros(settings["summary_room"])), dtype=float)
        settings |= {"mask_size": len(mask), "summary_room": len(kept), "keeps_summaries": self._kept_name in self.data}
        settings |= {"unbounded": self.lifts_bounds, "gathers": controls.get("gathers", 0), "owner_room": len(owners)}
        settings = {name: int(value) for name, value in settings.items()}
        settings |= {"mask": mask, "bins": bins, "weights": weights, "owners": owners, "kept_summaries": kept}
        settings["writes"] = [int(quantity in writes) for quantity in self.program.quantities]
        spoilt = {outcome.name for outcome in self.program.outcomes if outcome.failed_to_draw}
        probes = {factor.probe: int(factor.outcome not in spoilt) for factor in self.program.factors if factor.probe}
        settings["probes"] = [probes[number] for number in sorted(probes)]
        start = stan_json({self.program.prefix + name: value for name, value in settings.items()})[:-1]
        with tempfile.NamedTemporaryFile(dir=self.scratch, prefix="data-", suffix=".json", delete=False) as file:
            file.writelines([start, b"," * (self._serialised != b"}"), self._serialised])
        built = _executable(self.program.source, self.program.threaded, self.scratch)
        return Instance(built, Path(file.name), self.seed, self.scratch)

    @contextmanager
    def _prepared(self, draws: Draws, writes: Collection[str], **controls: Any) -> Iterator[tuple[Instance, Draws]]:
        """Yields an instance for one run, and the parameters to run it at. A program that has none gets a dummy."""
        parameters = draws.only(self.program.parameter_names)
        instance = self.instance(writes, (), dummy=not parameters.columns, **controls)
        if not parameters.columns:
            parameters = Draws([f"{self.program.prefix}unused.1"], np.zeros((*draws.values.shape[:2], 1)))
        try:
            yield instance, parameters
        finally:
            instance.data.unlink()

    def run(
        self,
        draws: Draws,
        digits: int = EXACT_DIGITS,
        writes: Collection[str] = (),
        steady_cells: int = 0,
        **controls: Any,
    ) -> Output:
        """`steady_cells` is about how many values a draw gives, if none of those wanted is random."""
        with self._prepared(draws, writes, **controls) as (instance, parameters):
            return Output(instance.generate(parameters, digits, draws.count * steady_cells), self.program.prefix)

    def log_density(self, draws: Draws, **controls: int) -> Floats:
        with self._prepared(draws, (), **controls) as (instance, parameters):
            return instance.log_density(parameters)[0]

    def prior_slope(self, draws: Draws) -> tuple[Floats, Floats]:
        with self._prepared(draws, (), likelihood=Likelihood.NONE) as (instance, parameters):
            return instance.log_density(parameters, jacobian=True)


@lru_cache(maxsize=4)
def _executable(source: str, threaded: bool, scratch: Path) -> Path:
    """Looks it up once for each step's scratch folder, as a check may make dozens of runners."""
    return executable(source, threaded)
