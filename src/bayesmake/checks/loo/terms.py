"""Reads pointwise log-likelihoods from Stan within a bound on memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmake.base.draws import Draws, Floats
from bayesmake.checks.loo.outcomes import ValidatedOutcome
from bayesmake.checks.loo.units import Units
from bayesmake.engine.model import Model

_CELLS_PER_RUN = 10_000_000


@dataclass(frozen=True)
class LogLikReader:
    model: Model
    count: int
    """This counts the terms of all outcomes together, since a run writes them all."""

    def log_liks(self, draws: Draws, wanted: Sequence[tuple[ValidatedOutcome, Units]]) -> list[Floats]:
        """Returns a draw × unit array for each outcome. The other terms pass through memory a few draws at a time."""
        tables = [np.empty((draws.count, len(units))) for _, units in wanted]
        pooled, step = draws.pooled, max(_CELLS_PER_RUN // self.count, 1)
        for start in range(0, draws.count, step):
            found = self.model.pointwise(Draws(draws.columns, pooled[None, start : start + step]), log_lik=True)
            for table, (validated, units) in zip(tables, wanted, strict=True):
                log_lik = found[validated.outcome.name].log_lik
                assert log_lik is not None
                table[start : start + step] = units.summed(log_lik)
        return tables
