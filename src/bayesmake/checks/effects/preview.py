"""Finds the names that a fit's effects will have, before it is sampled."""

from collections.abc import Mapping

import numpy as np

from bayesmake.checks.effects.arithmetic import categories_of, contrasts
from bayesmake.checks.effects.question import asked_of
from bayesmake.checks.shared.predictive.predictors import PredictorTable
from bayesmake.checks.shared.predictive.terms import component_names, observations
from bayesmake.config.questions import EffectSettings
from bayesmake.data.binding.stan_expression import size_of
from bayesmake.data.bound import Bound
from bayesmake.program.description import Outcome, Program


def effect_labels(program: Program, bound: Bound, asked: Mapping[str, EffectSettings] | None) -> list[str]:
    """Raises if an entry under `effects:` names a column or a level that is not there."""
    outcomes = {each.name: each for each in program.outcomes if each.variable and bound.values[each.variable].size > 1}
    tables = {}
    for name, outcome in outcomes.items():
        values = bound.values[variable := outcome.variable or ""]
        index = np.arange(0, values.size, values.shape[-1] if outcome.support == "multivariate" else 1)
        index = index[~bound.is_padding(variable, index)]
        tables[name] = (PredictorTable(bound, program, outcome, index, None), variable, index)
    if asked is None:
        asked = {name: EffectSettings(of=name) for table, _, _ in tables.values() for name in table.leaders}
    labels = []
    for name, settings in asked.items():
        questions = asked_of(name, settings, tables)
        for of, question in questions.items():
            categories, parts = _divisions(program, bound, outcomes[of], is_shared=len(questions) > 1)
            means = np.ones((len(question.strata), len(question.values), len(categories)))
            labels += [each.label for part in parts for each in contrasts(question, means, categories, True, part)]
    return labels


def _divisions(program: Program, bound: Bound, outcome: Outcome, is_shared: bool) -> tuple[list[str], list[str]]:
    """Returns the outcome's categories, and the names that tell its components from those of other outcomes."""
    name, values = bound.labels.of_outcome(outcome.name), bound.values[outcome.variable or ""]
    if outcome.support == "multivariate":
        return [""], component_names(bound, outcome, name, values.shape[-1])
    observed = observations(bound, outcome, name, values.ravel(), np.arange(values.size))
    upper = next(each.upper for each in program.data if each.name == outcome.variable)
    return categories_of(observed, size_of(upper, bound.values) or int(values.max())), [name * is_shared]
