"""Loads a fit as the checks see it. Each part is read when it is first asked for."""

from functools import cached_property

import numpy as np

from bayesmake.base import files
from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.config.sampler import Plan
from bayesmake.data.binding.stan_expression import worked_out
from bayesmake.data.bound import Bound
from bayesmake.engine.model import Model
from bayesmake.engine.netcdf import read_netcdf
from bayesmake.engine.pointwise import Pointwise
from bayesmake.engine.verdicts import Verdict, verdict_of
from bayesmake.program.description import Outcome
from bayesmake.steps.core import SAMPLE
from bayesmake.steps.inspected import load_notes
from bayesmake.steps.names import scalars
from bayesmake.steps.target import SampleRecord, Target


class StoredFit(Target):
    """`program`, `labels`, `data`, `bound`, `model`, and `scalars(draws)` work before sampling too."""

    @cached_property
    def bound(self) -> Bound:
        return Bound.load(self.job.fit)

    @cached_property
    def draws(self) -> Draws:
        """Returns all stored variables, with the sampler's statistics."""
        return read_netcdf(self.job.fit / files.DRAWS)

    @cached_property
    def record(self) -> SampleRecord:
        return SampleRecord.load(self.job.fit / SAMPLE.details)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Returns the outcomes as the self-check corrected them, less those of which nothing is left."""
        return self.record.self_check.outcomes

    @cached_property
    def replicator(self) -> Model:
        """Returns the model without what the self-check has set aside."""
        fields, checked = (
            {"own_replicate", "own_log_lik", "failed_to_draw"},
            {each.name: each for each in self.outcomes},
        )
        return self.model.with_outcomes(
            [
                each.model_copy(update=checked.get(each.name, each).model_dump(include=fields))
                for each in self.program.outcomes
            ]
        )

    def replicated(self, draws: Draws, notes: list[str], **others: bool) -> dict[str, Pointwise]:
        """If Stan gives up on the user's replicates at any of these draws, there are derived ones or none."""
        made = self.replicator.pointwise(draws, replicate=True, **others)
        own = {each.name: each.own_replicate for each in self.outcomes if each.own_replicate}
        if not (complaint := next((made[name].complaint for name in own), None)):
            return made
        notes.append(
            f"Stan gave up on some draws of `{'`, `'.join(own.values())}`, so only derived replicates are used. "
            f"{self.stan_said(complaint)}"
        )
        return self.replicator.without(own.values()).pointwise(draws, replicate=True, **others)

    def stan_said(self, complaint: str) -> str:
        """The position is left out, since an edit that only moves lines does not run a check again."""
        words = load_notes(self.job.results, self.job.model).explain(complaint.partition(" (in '")[0])
        return f"Stan said: {words.rstrip('. ')}."

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """Returns the data as arrays, with integers kept apart from reals as in Stan."""
        kinds = {each.name: each.base for each in self.program.data if each.base in ("int", "real")}
        return {name: np.array(self.data[name], int if kind == "int" else float) for name, kind in kinds.items()}

    def declared_bound(self, expression: str | None, otherwise: float) -> Floats:
        """Returns NaN if the bound cannot be worked out from the data."""
        value = otherwise if expression is None else worked_out(expression, self.numbers)
        return np.asarray(np.nan if value is None else value, float)

    def require_log_prior(self) -> None:
        if not self.record.self_check.has_log_prior:
            reason = self.program.no_prior or "the derived terms do not add up to the program's own density"
            raise NotApplicable(f"The prior is not known apart from the likelihood: {reason}.")

    @property
    def verdict(self) -> Verdict:
        """Judges the posterior draws. The verdict in `diagnostics.json` also covers the generated quantities."""
        return verdict_of([*self.record.attempts[-1].problems, *self.record.lasting])

    @property
    def sampler(self) -> Plan:
        """Returns the settings of the last attempt."""
        return self.record.attempts[-1].settings

    def scalars(self, draws: Draws | None = None) -> tuple[list[str], Floats]:
        """Returns the display names of the reported scalars, and chain × draw × scalar."""
        return scalars(self.draws if draws is None else draws, self.program, self.labels)
