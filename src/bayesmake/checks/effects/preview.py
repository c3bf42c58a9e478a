"""Finds the names that a fit's effects will have, before it is sampled."""

from collections.abc import Iterator

import numpy as np

from bayesmake.base.errors import NotApplicable
from bayesmake.checks.effects.arithmetic import contrasts, may_have_ratio
from bayesmake.checks.effects.question import asked_of, require_effects
from bayesmake.checks.shared.predictive.predictors import PredictorTable
from bayesmake.checks.shared.predictive.terms import component_names, observations
from bayesmake.config.questions import EffectSettings
from bayesmake.data.binding.stan_expression import size_of
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers
from bayesmake.program.description import Outcome, Program


class EffectPreview:
    def __init__(self, program: Program, bound: Bound) -> None:
        self._program, self._bound = program, bound
        self._outcomes: dict[str, Outcome] = {}
        self._tables: dict[str, tuple[PredictorTable, str, Integers]] = {}
        self.refusals: list[str] = []
        for outcome in (each for each in program.outcomes if each.variable and bound.values[each.variable].size > 1):
            try:
                require_effects(outcome)
            except NotApplicable as reason:
                self.refusals.append(f"No effect on `{bound.labels.of_outcome(outcome.name)}` is given. {reason}")
                continue
            values = bound.values[variable := outcome.variable or ""]
            index = np.arange(0, values.size, values.shape[-1] if outcome.support == "multivariate" else 1)
            index = index[~bound.is_padding(variable, index)]
            self._outcomes[outcome.name] = outcome
            self._tables[outcome.name] = (PredictorTable(bound, program, outcome, index, None), variable, index)

    @property
    def defaults(self) -> dict[str, EffectSettings]:
        return {name: EffectSettings(of=name) for table, _, _ in self._tables.values() for name in table.leaders}

    def labels(self, name: str, settings: EffectSettings) -> Iterator[str]:
        """Raises if the entry names a column or a level that is not there."""
        questions = asked_of(name, settings, self._tables)
        for outcome, question in questions.items():
            categories, parts, has_ratio = self._divisions(self._outcomes[outcome], is_shared=len(questions) > 1)
            means = np.ones((len(question.strata), len(question.values), len(categories)))
            yield from (
                each.label for part in parts for each in contrasts(question, means, categories, has_ratio, part)
            )

    def _divisions(self, outcome: Outcome, is_shared: bool) -> tuple[list[str], list[str], bool]:
        """Returns the outcome's categories, the names of its components or itself, and whether it has ratios."""
        bound = self._bound
        name, values = bound.labels.of_outcome(outcome.name), bound.values[outcome.variable or ""]
        if outcome.support == "multivariate":
            return [""], component_names(bound, outcome, name, values.shape[-1]), True
        index = self._tables[outcome.name][2]
        observed = observations(bound, outcome, name, values.flat[index], index)
        upper = next(each.upper for each in self._program.data if each.name == outcome.variable)
        categories = observed.modelled_categories(size_of(upper, bound.values))
        return categories or [""], [name * is_shared], may_have_ratio(observed)
