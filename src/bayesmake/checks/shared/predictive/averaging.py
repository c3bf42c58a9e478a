"""Averages an outcome's expected value over the fitted rows, with some of their columns set to other values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import Interrupted, NotApplicable, UserError
from bayesmake.base.wording import quoted
from bayesmake.checks.shared.predictive.groups import as_numbers
from bayesmake.checks.shared.predictive.predictors import PredictorTable
from bayesmake.checks.shared.predictive.row_sample import RowSample, RowSampler
from bayesmake.checks.shared.predictive.rows import Predictor, Rows
from bayesmake.checks.shared.predictive.terms import Terms, require_a_generator
from bayesmake.config.questions import GroupEffects
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers
from bayesmake.engine.group_prior import Scores
from bayesmake.program.description import Outcome

NEW_GROUPS = 32
"""Each fitted group gives way to this many new ones in turn."""
_WITNESSES = 40
_COST_OF_A_PROBE = 20
_ORDERING_DRAWS, _ORDERING_VALUES = 100, 200_000


class NoAverages(NotApplicable):
    """No scenario of the outcome can be averaged, whichever columns it sets."""


@dataclass(frozen=True, eq=False)
class Scenario:
    rows: RowSample
    changes: Mapping[str, Any]


@dataclass(frozen=True)
class Averages:
    """Each array is draw × category or component."""

    values: Floats
    """These include the error of having averaged over a sample of the rows."""
    exact_for_sample: Floats


def require_rows_that_stand_alone(outcome: Outcome) -> None:
    if outcome.variable in outcome.conditions_on:
        raise NotApplicable("Each observation depends on earlier ones, so no row can be changed by itself.")
    if outcome.has_conditionals:
        raise NotApplicable("Its observations are one draw of a joint normal, so each tells of the others' values.")
    if outcome.per_observation:
        raise NotApplicable(f"Each observation has its own element of `{outcome.per_observation[0]}`.")


class Averager:
    """Evaluates one outcome in scenarios, each of which is some of the fitted rows with some columns set."""

    def __init__(self, predictor: Predictor, outcome: Outcome) -> None:
        self.predictor, self.outcome, fit = predictor, outcome, predictor.fit
        self.components = predictor.fitted.trained[outcome.name]
        require_a_generator(outcome)
        require_rows_that_stand_alone(outcome)
        if not self.components or not (variable := self.components[0].variable):
            raise NotApplicable("Its terms cannot be matched with rows of the data.")
        self.terms, self.variable = self.components[0], variable
        if variable not in fit.bound.layouts and fit.bound.values[variable].ndim > 1 + (
            self.terms.component is not None
        ):
            raise NotApplicable(
                "Its data are arrays, not rows. For its mean along a dimension, set `posterior: {by: …}`."
            )
        self.predictors = PredictorTable(fit.bound, fit.program, outcome, self.terms.index, self.terms.observed.trials)
        self.draw = Draws(fit.draws.columns, fit.draws.values[:1, -1:])
        self._random = np.random.default_rng(predictor.job.settings.seed)

    @cached_property
    def sampler(self) -> RowSampler:
        is_probed = any(factor.probe for factor in self.predictor.fit.program.factors)
        cost, fit = _COST_OF_A_PROBE if is_probed else 1, self.predictor.fit
        # At one draw, a row with a parameter of its own could pass for a kind of row that it is not.
        some = fit.draws.thinned(int(np.clip(_ORDERING_VALUES // (cost * self.fitted_values.size), 1, _ORDERING_DRAWS)))
        return RowSampler(self.predictors, self.values_of(self.predictor.fitted, self.terms, some)[:, -1], cost)

    def stacks(self, scenarios: Sequence[Scenario]) -> list["Stack"]:
        """Binds the scenarios as few datasets as it can. In each, a group can have but one value of a column."""
        batches: dict[tuple[Any, ...], list[Scenario]] = {(): []}
        for each in scenarios:
            of_groups = tuple(pair for pair in each.changes.items() if pair[0] in self.predictors.group_level)
            batches.setdefault(of_groups, []).append(each)
        return [Stack(self, batch, with_witnesses=not key) for key, batch in batches.items()]

    def averages(
        self, stacks: Sequence["Stack"], draws: Draws, groups: GroupEffects = "observed"
    ) -> dict[Scenario, Averages]:
        scores, stacks = self._scores(draws, groups), [stack for stack in stacks if stack.scenarios]
        found, shocks = {}, dict[RowSample, Floats]()
        for stack in stacks:
            means = stack.means(draws, scores)
            if not np.isfinite(means).all():
                raise NotApplicable("Its expected value is not finite in every row and draw.")
            for scenario, own, by_row in zip(stack.scenarios, means.swapaxes(0, 1), stack.by_row, strict=True):
                rows, error = scenario.rows, 0
                if not rows.is_exact and not self.terms.observed.circle:
                    # Scenarios with the same rows share their shocks, so that their difference has its own error.
                    if rows not in shocks:
                        shocks[rows] = self._random.standard_normal((draws.count, len(by_row)))
                    error = shocks[rows] @ rows.errors(by_row)
                floor = own / 100 if min(by_row.min(), own.min()) > 0 else -np.inf
                found[scenario] = Averages(np.maximum(own + error, floor), own)
        return found

    def _scores(self, draws: Draws, groups: GroupEffects) -> list[Scores] | None:
        """Returns the groups' scores for each round of averaging, or None to keep them as fitted."""
        if groups != "observed" and (unplaced := self.predictors.grouping.unplaced):
            raise NoAverages(
                f"With `groups: {groups}`, it must be known whose effects {quoted(unplaced)} holds. Index it directly "
                "by an array of the data block."
            )
        if groups == "observed" or not self.predictors.grouping.axes:
            return None
        fitted = self.predictor.group_prior(draws, self.predictors.grouping.axes, {}).fitted_scores
        if groups == "typical":
            return [{name: np.zeros_like(each) for name, each in fitted.items()}]
        # Over the rounds, each effect takes one value from every slice of the normal, and each with both signs.
        half, rounds = NEW_GROUPS // 2, dict[str, Floats]()
        for name, each in fitted.items():
            shape = (half, *each.shape)
            slices = self._random.permuted(np.broadcast_to(np.arange(half)[:, None, None, None], shape), axis=0)
            rounds[name] = ndtri((slices + 1 - self._random.random(shape)) / NEW_GROUPS) * self._random.choice(
                [-1, 1], shape
            )
        return [
            {name: sign * each[number] for name, each in rounds.items()} for number in range(half) for sign in (1, -1)
        ]

    @cached_property
    def fitted_values(self) -> Floats:
        return self.values_of(self.predictor.fitted, self.terms)

    def values_of(self, rows: Rows, terms: Terms, draws: Draws | None = None) -> Floats:
        """Returns term × category expected values, or else log-likelihoods: at one draw, or their mean over these."""
        has_expected = self.outcome.has_expected
        made = rows.model.pointwise(draws or self.draw, not has_expected, expected=has_expected)[self.outcome.name]
        values = made.expected if has_expected else None if rows.observed[self.outcome.name].grouped else made.log_lik
        if values is None:
            raise NotApplicable("It has neither an expected value nor a term of the likelihood for each row.")
        return values[:, terms.kept].mean(axis=0).reshape(len(terms.index), -1)


class Stack:
    """Holds the rows of several scenarios as one dataset, with the model that evaluates it."""

    def __init__(self, averager: Averager, scenarios: Sequence[Scenario], with_witnesses: bool) -> None:
        self.averager, self.scenarios = averager, scenarios
        count = len(averager.terms.index)
        self._witnesses = np.random.default_rng(0).permutation(count)[
            : min(_WITNESSES, max(count // 2, 1)) * with_witnesses
        ]
        """These rows are left as they were. If what is computed for them changes, it depends on the other rows."""
        parts = [*(each.rows.terms for each in scenarios), self._witnesses]
        terms, owners = np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
        # The copies of a row stay together and in the file's order, for a program that needs its groups in runs.
        order = np.argsort(terms, kind="stable")
        self.new = self._rows(terms[order], owners[order])
        self._places = np.split(np.argsort(order), np.cumsum(list(map(len, parts)))[:-1])
        self.terms, self._at, self.by_row = self._matched()

    def _rows(self, terms: Integers, owners: Integers) -> Rows:
        averager, predictors, changed = self.averager, self.averager.predictors, self._changed(terms, owners)
        try:
            bound = self._bound(terms, changed)
            if predictors.in_two_parts & changed.keys():
                # The predictor changes, and the row stays in its group.
                others = {name: values for name, values in changed.items() if name not in predictors.in_two_parts}
                unmoved = self._bound(terms, others)
                moved = [name for name, roots in bound.roots.items() if changed.keys() & roots]
                unmoved.values |= {name: bound.values[name] for name in moved if name not in predictors.pooled_indices}
                bound = unmoved
            return averager.predictor.on(bound, averager.draw)
        except Interrupted:
            raise
        except UserError as refusal:
            raise NotApplicable(f"The rows are refused with their new values: {refusal}") from None

    def _changed(self, terms: Integers, owners: Integers) -> dict[str, pd.Series]:
        """Returns each column that some scenario sets, and each that was made from those."""
        predictors, table, changed = self.averager.predictors, self.averager.predictors.table, dict[str, pd.Series]()
        for name in dict.fromkeys(name for each in self.scenarios for name in each.changes):
            given = {at: each.changes[name] for at, each in enumerate(self.scenarios) if name in each.changes}
            kind = float if table[name].dtype.kind in "iuf" else table[name].dtype
            pool = pd.concat([table[name], pd.Series(list(given.values()), dtype=kind)], ignore_index=True)
            setter = pd.Index(given).get_indexer(owners)
            changed[name] = pool.iloc[np.where(setter < 0, terms, len(table) + setter)]
        for name, recipe in ((name, each) for name, each in predictors.made.items() if changed.keys() & each.sources):
            old = {each: table[each].iloc[terms] for each in (name, *recipe.sources)}
            before, after = (
                recipe(*(predictors.numbers(each, own[each]) for each in recipe.sources))
                for own in (old, old | changed)
            )
            is_set = np.array([*(name in each.changes for each in self.scenarios), True])[owners]
            values = as_numbers((old | changed)[name]) + np.where(is_set, 0, after - before)
            changed[name] = pd.Series(np.where(np.abs(values - values.round()) < 1e-7, values.round(), values))
        return changed

    def _bound(self, terms: Integers, changed: Mapping[str, pd.Series]) -> Bound:
        averager, predictors = self.averager, self.averager.predictors
        changes = {column: changed[name] for name, column in predictors.by_name.items() if name in changed}
        sources = predictors.columns.positions(averager.variable, averager.terms.index[terms])
        rows = predictors.columns.copy(averager.variable, sources, changes)
        for name in changed.keys() & predictors.per_group:
            whole = predictors.columns.own[name]
            rows.values[name] = replace(whole, data=np.full_like(whole.data, changed[name].iloc[0]))
        observed = set(predictors.bound.roots.get(averager.variable, []))
        if (
            rows.table is not None
            and averager.outcome.has_expected
            and changed.keys() & (observed | predictors.exposures)
        ):
            # The observed outcome may not be legal with the new values, as with fewer trials, and is not needed.
            rows = replace(rows, table=rows.table.drop(columns=list(observed - {*predictors.table}), errors="ignore"))
        return averager.predictor.binder.new(rows)

    def _matched(self) -> tuple[Terms, list[Integers], list[Floats]]:
        """Finds each scenario's terms and their values at one draw. Refuses a model whose rows depend on each other."""
        averager, bound, count = self.averager, self.new.bound, sum(map(len, self._places))
        found = self.new.terms(averager.outcome, 1)
        if bound.passes is not None:
            raise NotApplicable("A group's rows would differ in a predictor that the program takes once a group.")
        if not found or not found[0].variable:
            raise NotApplicable("Its terms cannot be matched with rows of the data.")
        terms = found[0]
        # Nesting reorders a table, but each row keeps its number.
        first_axis = np.unravel_index(terms.index, bound.values[averager.variable].shape)[0]
        positions = pd.Index(
            bound.rows(averager.variable, terms.index) - 1 if averager.variable in bound.layouts else first_axis
        )
        depends = NoAverages(
            "What the model computes for one row depends on the other rows, or on the row's position. Give a position "
            "or a rank as a column of the file."
        )
        if len(positions) != count or not positions.is_unique:
            raise depends
        *places, witnesses = (positions.get_indexer(each) for each in self._places)
        values, before = averager.values_of(self.new, terms), averager.fitted_values[self._witnesses]
        # A solver of differential equations gives only a few digits that are the same at any output times.
        slack = 1e-5 * np.abs(np.nan_to_num(before)).max(initial=0)
        if values.shape[1] != before.shape[1] or not np.allclose(
            values[witnesses], before, 1e-4, slack, equal_nan=True
        ):
            raise depends
        return terms, places, [values[at] for at in places]

    def means(self, draws: Draws, scores: list[Scores] | None) -> Floats:
        seen = self.new.observed[self.averager.outcome.name]
        bins, weights = np.full(len(seen.index), -1), np.zeros(len(seen.index))
        kept = np.arange(len(bins))[self.terms.kept]
        for number, (scenario, at) in enumerate(zip(self.scenarios, self._at, strict=True)):
            bins[kept[at]], weights[kept[at]] = number, scenario.rows.weights
        model, name = self.new.model, self.averager.outcome.name
        return np.mean(
            [model.expected_averages(name, each, bins, weights) for each in self._moved(draws, scores)], axis=0
        )

    def replicates(self, draws: Draws, most: int) -> list[Floats]:
        """Returns draw × row × component replicates for each scenario, as shares if the outcome has trials."""
        name, (moved,) = self.averager.outcome.name, self._moved(draws, None)
        made = self.new.model.pointwise(moved.thinned(most), replicate=True)[name].replicate
        if made is None or np.isnan(made[:, self.terms.kept]).any():
            raise NotApplicable("Stan could not simulate it everywhere on the grid.")
        trials = self.terms.observed.trials
        made = made[:, self.terms.kept] if trials is None else made[:, self.terms.kept] / np.maximum(trials, 1)
        return [np.atleast_3d(made[:, at]) for at in self._at]

    def _moved(self, draws: Draws, scores: list[Scores] | None) -> Iterator[Draws]:
        """Yields the draws of each round. Where a predictor is in the groups' prior, each group keeps its score."""
        averager, fit = self.averager, self.averager.predictor.fit
        changed = {name: self.new.bound.values[name] for name in fit.program.read_by_group_priors}
        changed = {name: new for name, new in changed.items() if not np.array_equal(new, fit.bound.values[name])}
        if fit.program.no_prior:
            averager.predictor.require_same_prior(self.new, self.new.bound.values)
        if scores is None and not changed:
            yield draws
            return
        if (
            any(new.shape != fit.bound.values[name].shape for name, new in changed.items())
            or not averager.predictors.grouping.axes
        ):
            raise NotApplicable("A prior of the model reads the rows, so its fitted parameters suit no others.")
        prior = partial(averager.predictor.group_prior, draws, averager.predictors.grouping.axes)
        yield from map(prior(changed).at, scores or [prior({}).fitted_scores])
