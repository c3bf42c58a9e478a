"""Evaluates a fitted model on rows other than those it was fitted to."""

from collections.abc import Collection, Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.shared.predictive.columns import Columns
from bayesmake.checks.shared.predictive.terms import Terms, terms_of
from bayesmake.checks.shared.predictive.types import Observations
from bayesmake.data.bound import Binder, Bound
from bayesmake.data.dataset import Dataset
from bayesmake.data.value import Integers, Value
from bayesmake.engine.group_prior import GroupPrior
from bayesmake.engine.model import Model, Observed
from bayesmake.engine.pointwise import Pointwise
from bayesmake.program.description import Outcome
from bayesmake.steps.binder import stored_binder
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Evaluating


@dataclass(frozen=True, eq=False)
class Rows:
    """Holds the fitted rows, or new ones, with the model that evaluates them."""

    WIDTH: ClassVar[int] = 2**31

    bound: Bound
    model: Model
    draws: Draws
    observed: dict[str, Observed]
    trained: dict[str, list[Terms]]

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.bound)

    def terms(self, outcome: Outcome, most: int | None = None) -> list[Terms]:
        """Returns the terms under the training data's names and levels, which rows without the outcome cannot give."""
        seen = self.observed.get(outcome.name)
        found = terms_of(self.bound, outcome, seen, most) if seen else []
        known = {terms.component: terms.observed for terms in self.trained.get(outcome.name, [])}
        return [_named_like(terms, known.get(terms.component, terms.observed)) for terms in found]

    def anchor(self, outcome: Outcome) -> str:
        """Returns a variable that runs along the outcome's rows. An outcome such as `after - before` is none."""
        others = [*self.bound.layouts, *outcome.predictors]
        return outcome.variable or next((name for name in others if name in self.bound.values), "")

    def count(self, outcome: Outcome) -> int:
        """Counts the rows of the table, or else the length of the first axis."""
        if (variable := self.anchor(outcome)) in self.bound.layouts:
            return len(self.columns.own.row_numbers)
        return len(self.bound.values[variable]) if variable and self.bound.values[variable].ndim else 0

    def copy(self, outcome: Outcome, positions: Integers) -> Dataset:
        """Copies some of the rows, with the values beside them. The number of rows is left to be counted again."""
        own, count = self.columns.own, self.count(outcome)
        beside = {
            name: value
            for name, value in own.values.items()
            if isinstance(value, Value) and name not in own.history.roots and not np.array_equal(value.data, [count])
        }
        some = self.columns.copy(self.anchor(outcome), positions, {})
        return replace(some, values=beside | some.values)

    def keys(self, outcome: Outcome, copied_from: Integers | None = None) -> Integers | None:
        """Keys each term by its row's position times `WIDTH`, plus its place in the row. Padding is negative."""
        seen, count = self.observed.get(outcome.name), self.count(outcome)
        if seen is None or not count:
            return None
        if outcome.variable and (seen.index >= 0).all():
            rows = self.columns.positions(outcome.variable, np.asarray(seen.index, np.int64))
        elif len(seen.index) == count:
            rows = np.arange(count)
        else:
            return None
        if copied_from is not None:
            # Nesting reorders a table, but each row of a copy keeps its number.
            numbers = self.columns.own.row_numbers if self.anchor(outcome) in self.bound.layouts else None
            rows = np.where(rows < 0, -1, copied_from[rows if numbers is None else numbers[rows] - 1])
        return rows * self.WIDTH + pd.Series(rows).groupby(rows).cumcount().to_numpy()


def _named_like(terms: Terms, trained: Observations) -> Terms:
    levels = None if trained.is_numeric else trained.categories()
    return replace(terms, observed=replace(terms.observed, name=trained.name, levels=levels, circle=trained.circle))


class Predictor:
    def __init__(self, job: Job[Evaluating]) -> None:
        self.job, self.fit = job, StoredFit(job)
        self._outside_prior: set[str] = set()
        self._group_priors: dict[Hashable, GroupPrior] = {}

    @cached_property
    def fitted(self) -> Rows:
        fit, observed = self.fit, self.fit.model.observed(self.fit.draws)
        trained = {each.name: terms_of(fit.bound, each, observed[each.name], None) for each in fit.outcomes}
        return Rows(fit.bound, fit.replicator, fit.draws, observed, trained)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.fit.bound)

    @cached_property
    def binder(self) -> Binder:
        return stored_binder(self.job)

    def on(self, rows: Dataset | Bound, draws: Draws) -> Rows:
        bound, fit, seed = rows if isinstance(rows, Bound) else self.binder.new(rows), self.fit, self.job.settings.seed
        if self.job.settings.model.formula is None:
            model = fit.replicator.on_new_data(bound.values, draws)
        else:
            from bayesmake.formula.draws import for_new_rows

            model = Model(fit.replicator.program, bound.values, seed, self.job.scratch)
            draws = for_new_rows(draws, fit.bound.values, bound, seed)
        return Rows(bound, model, draws, model.observed(draws), self.fitted.trained)

    def group_prior(self, draws: Draws, axes: Mapping[str, int], changed: Mapping[str, np.ndarray]) -> GroupPrior:
        """Returns the prior of these parameters where some data are changed. `draws` are the fit's, perhaps thinned."""
        key, fit = (draws.count, *axes, *((name, values.tobytes()) for name, values in changed.items())), self.fit
        if key not in self._group_priors:
            model = fit.model.on_new_data({**fit.bound.values, **changed}, draws) if changed else fit.model
            self._group_priors[key] = GroupPrior(model, draws, axes)
        return self._group_priors[key]

    def require_same_prior(self, new: Rows, variables: Collection[str]) -> None:
        """Refuses new values of a group's predictor that enter the prior of the group's fitted parameters."""
        # In `alpha ~ normal(gamma * u, tau)`, another value of `u` cannot move the `alpha` that was fitted.
        fit, draw = self.fit, self.fit.draws.thinned(1)
        for name in sorted(set(new.bound.regrouped).intersection(variables) - self._outside_prior):
            if fit.program.no_prior:
                is_in_prior = not any(name in outcome.predictors for outcome in fit.outcomes)
            else:
                other = fit.model.on_new_data({**fit.bound.values, name: new.bound.regrouped[name]}, draw)
                is_in_prior = not np.allclose(other.log_prior(draw), fit.model.log_prior(draw), rtol=1e-10)
            if is_in_prior:
                raise NotApplicable(
                    f"A fitted group cannot be given another value of `{name}`: the program uses it in the prior of "
                    "the group's parameters, which are already fitted. Leave it out to predict the groups as they are, "
                    "or move it from the prior into the outcome's mean."
                )
            self._outside_prior.add(name)

    def predicted(self, new: Rows, outcomes: list[Outcome], variables: Collection[str]) -> dict[str, Pointwise]:
        """Returns replicates and expected values. Rows that give one group different values are evaluated in turn."""
        made = new.model.pointwise(new.draws, replicate=True, expected=True)
        if (passes := new.bound.passes) is None:
            return made
        outcomes = [outcome for outcome in outcomes if outcome.name in made]
        made = deepcopy(made)
        for number in range(1, passes.max() + 1):
            positions = np.flatnonzero(passes == number)
            some = self.on(new.copy(outcomes[0], positions), new.draws)
            self.require_same_prior(some, variables)
            again = some.model.pointwise(some.draws, replicate=True, expected=True)
            for outcome in (outcome for outcome in outcomes if outcome.name in again):
                before, after = new.keys(outcome), some.keys(outcome, positions)
                if before is None or after is None:
                    raise NotApplicable("Its terms cannot be matched with rows of the data.")
                _, here, there = np.intersect1d(np.where(after < 0, -1, after), before, return_indices=True)
                for part in ("replicate", "expected"):
                    if (values := getattr(made[outcome.name], part)) is not None:
                        values[:, there] = getattr(again[outcome.name], part)[:, here]
        return made
