"""Predicts rows that lack a grouping column as members of a new group."""

from dataclasses import replace

import numpy as np

from bayesmake.base.draws import Draws
from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import quoted
from bayesmake.checks.shared.predictive.grouping import Grouping
from bayesmake.checks.shared.predictive.groups import level_name
from bayesmake.checks.shared.predictive.predictors import regression_of
from bayesmake.checks.shared.predictive.rows import Predictor, Rows
from bayesmake.data.bound import Bound
from bayesmake.data.dataset import Dataset
from bayesmake.engine.group_prior import GroupPrior
from bayesmake.formula.binder import as_table
from bayesmake.program.description import Program

_LABEL = "(new group)"


class NewGroups:
    """A formula takes a new label. A Stan program has no room for one, so a fitted group lends its place."""

    def __init__(self, bound: Bound, program: Program, given: Dataset) -> None:
        self._grouping, self._is_formula = Grouping(bound, program), regression_of(bound) is not None
        if self._is_formula:
            given = as_table(given, [root for roots in bound.roots.values() for root in roots])
        self._bound, self._program, self._given = bound, program, given
        self._predictors = [name for outcome in program.outcomes for name in outcome.predictors]
        indices = [name for name, size in program.indices.items() if size in self._grouping.sizes.values()]
        of_rows = [
            name
            for name in indices
            if bound.sizes[name] and not set(bound.sizes[name]) & {*self._grouping.sizes.values()}
        ]
        needed = {root for name in of_rows for root in bound.roots.get(name, [])}
        needed |= {bound.account.nesting.column} if bound.account.nesting else set()
        if self._is_formula:
            needed -= {root for name in ("X", "Z", "offsets") for root in bound.roots.get(name, [])}
        trained = () if bound.own_table is None or given.table is None else bound.own_table.columns
        self.lacking = {
            column: size
            for column, size in self._grouping.columns.items()
            if column in needed and column in trained and given.spelling(column) not in given
        }
        """This has each grouping column that the rows lack, with the size that counts its groups."""
        self.rows = self._placed(0)

    @property
    def group_predictors(self) -> list[str]:
        """Returns the variables that have a value for each of the groups in question."""
        read = dict.fromkeys([*self._predictors, *self._program.read_by_group_priors])
        return [name for name in read if set(self._bound.sizes[name]) & {*self.lacking.values()}]

    def bound_to(self, predictor: Predictor) -> Rows:
        """Returns the rows with draws in which their groups' parameters are fresh from the prior."""
        draws = predictor.fit.draws
        new = predictor.on(self.rows, draws)
        if (
            self._is_formula
            and self.lacking
            and (new.bound.values["J"] > self._bound.values["J"]).sum() < len(self.lacking)
        ):
            raise NotApplicable(f"It lacks {quoted(list(self.lacking))}. Give it a value that names a new group.")
        if self._is_formula or not self.lacking:
            return new
        self._require_no_trace_of_the_lender(predictor, new)
        prior, random = self._prior(predictor, new, draws), np.random.default_rng(predictor.job.settings.seed)
        scores = {name: random.standard_normal(each.shape) for name, each in prior.fitted_scores.items()}
        return replace(new, draws=prior.at(scores))

    def _placed(self, shift: int) -> Dataset:
        """Fills in the grouping columns. Rows that differ in a group's predictors are in different groups."""
        given, trained = self._given, self._bound.own_table
        if not self.lacking or given.table is None or trained is None:
            return given
        table = given.table.copy(deep=False)
        roots = dict.fromkeys(
            given.spelling(root) for name in self.group_predictors for root in self._bound.roots.get(name, [name])
        )
        if absent := [root for root in roots if root not in table]:
            raise NotApplicable(
                f"It lacks {quoted(list(self.lacking))}, and a new group needs its own {quoted(absent)}."
            )
        kinds = (
            table.groupby(list(roots), dropna=False, observed=True).ngroup().to_numpy()
            if roots
            else np.zeros(len(table), int)
        )
        for column in self.lacking:
            levels = trained[column].dropna().drop_duplicates()
            if self._is_formula:
                is_number = levels.dtype.kind in "iuf"
                table[column] = levels.max() + 1 if is_number else _LABEL + "*" * (_LABEL in map(level_name, levels))
            elif kinds.max() < len(levels):
                table[column] = levels.iloc[(kinds + shift) % len(levels)].set_axis(table.index)
            else:
                raise NotApplicable(
                    f"Its rows describe {kinds.max() + 1:,} new groups, and the program has room for {len(levels):,} "
                    "at a time. Cut it into smaller datasets with `split_by`."
                )
        return replace(given, table=table)

    def _prior(self, predictor: Predictor, new: Rows, draws: Draws) -> GroupPrior:
        fit, grouping = predictor.fit, self._grouping
        axes = {name: axis for name, axis in grouping.axes.items() if grouping.sizes[name] in self.lacking.values()}
        changed = {name: new.bound.values[name] for name in self.group_predictors}
        if any(values.shape != fit.bound.values[name].shape for name, values in changed.items()):
            raise NotApplicable("The program's groups cannot be given other predictors than they had.")
        return predictor.group_prior(draws, axes, changed)

    def _require_no_trace_of_the_lender(self, predictor: Predictor, new: Rows) -> None:
        """If a group has more of its own, such as an unpooled parameter, another lender changes the predictions."""
        draw, found = Draws(new.draws.columns, new.draws.values[:1, -1:]), []
        for rows in (new, *(predictor.on(self._placed(shift), draw) for shift in (1, -1))):
            prior = self._prior(predictor, rows, draw)
            made = rows.model.pointwise(
                prior.at({name: np.ones_like(each) for name, each in prior.fitted_scores.items()}),
                log_lik=True,
                expected=True,
            )
            found.append(
                [
                    np.sort(values, axis=None)
                    for outcome in predictor.fit.outcomes
                    for terms in rows.terms(outcome)
                    for values in (terms.of(made[outcome.name].expected), terms.of(made[outcome.name].log_lik))
                    if values is not None
                ]
            )
        pairs = (pair for other in found[1:] for pair in zip(found[0], other, strict=True))
        if not found[0] or not all(np.allclose(one, other, rtol=1e-5, equal_nan=True) for one, other in pairs):
            raise NotApplicable(
                f"It lacks {quoted(list(self.lacking))}, and no new group can be drawn: the program knows more of each "
                "group than the parameters that have a common prior."
            )
