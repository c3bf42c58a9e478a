"""Evaluates the fit on a grid along each predictor."""

import numpy as np
import pandas as pd

from bayesmake.base.errors import Interrupted, NotApplicable, UserError
from bayesmake.checks.curves.arithmetic import (
    MOST_CURVES,
    FittedCurves,
    OutcomeCurves,
    Sweep,
    companions,
    curve,
    is_categorical,
    median_position,
    sweep,
    typical_position,
)
from bayesmake.checks.shared.predictive.groups import level_name
from bayesmake.checks.shared.predictive.row_dependence import RowProbe
from bayesmake.checks.shared.predictive.rows import Predictor, Rows
from bayesmake.checks.shared.predictive.scatter import scatter
from bayesmake.checks.shared.predictive.terms import MOST_COMPONENTS, Terms, complete_draws, replicable
from bayesmake.checks.shared.predictive.types import MOST_LEVELS
from bayesmake.data.value import Integers
from bayesmake.program.description import Outcome
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Evaluating

_DRAWS = 1000


def run(job: Job[Evaluating]) -> None:
    predictor = Predictor(job)
    fit, probe = predictor.fit, RowProbe(predictor)
    outcomes, notes = replicable(fit.bound, fit.outcomes)
    result = FittedCurves(outcomes=[], notes=notes)
    for outcome in outcomes:
        try:
            result.outcomes += _curves(predictor, probe, outcome)
        except Interrupted:
            raise
        except (NotApplicable, UserError) as reason:
            # The grid is ours, so its being refused is no mistake of the user's.
            why = reason if isinstance(reason, NotApplicable) else f"The program refuses a grid of new rows: {reason}"
            result.notes.append(f"No curve is drawn for `{fit.labels.of_outcome(outcome.name)}`. {why}")
    if not result.outcomes:
        raise NotApplicable(" ".join(result.notes))
    job.save_details(result)


def _curves(predictor: Predictor, probe: RowProbe, outcome: Outcome) -> list[OutcomeCurves]:
    bound, columns = predictor.fit.bound, predictor.columns
    if outcome.variable in outcome.conditions_on:
        raise NotApplicable("Each observation depends on earlier ones, which no fixed curve could show.")
    if outcome.per_observation:
        raise NotApplicable(f"Each observation has its own element of `{outcome.per_observation[0]}`.")
    if not columns.predictors(outcome):
        raise NotApplicable("No predictor is known that has a value for each of its observations.")
    every = predictor.fitted.trained[outcome.name][:MOST_COMPONENTS]
    if not every or not (variable := every[0].variable):
        raise NotApplicable("Its terms cannot be matched with rows of the data.")
    first = every[0]
    if variable not in bound.layouts and bound.values[variable].ndim > 1 + (first.component is not None):
        raise NotApplicable("Its data are arrays, not rows. For its mean along a dimension, set `posterior: {by: …}`.")

    predictors = columns.predictors(_without_trials(predictor, first))
    table = pd.DataFrame({each.name: columns.at(each, variable, first.index) for each in predictors})
    coded = columns.coded(predictor.fit.program)
    typical = {name: typical_position(table[name], coded, first.observed.values) for name in table}
    leaders = companions(table[[name for name in table if table[name].nunique() > 1]], coded)
    if not leaders:
        raise NotApplicable("It has no predictor that varies.")
    typical |= {name: typical[leader] for leader, together in leaders.items() for name in together}
    drawn = [name for name in leaders if not is_categorical(table[name], coded) or table[name].nunique() <= MOST_LEVELS]
    if not drawn:
        raise NotApplicable(f"Its only predictors are groups with more than {MOST_LEVELS} levels.")
    sweeps = [sweep(table, name, leaders[name], coded) for name in drawn[:MOST_CURVES]]

    if probe.dependence(outcome) == "series":
        raise NotApplicable("Each row's prediction depends on earlier ones, which no fixed curve could show.")
    grid = pd.concat([_rows(table, typical, along) for along in sweeps], ignore_index=True)
    # All that is not a predictor, such as the outcome and its number of trials, comes from one real row.
    filler = 0 if first.observed.trials is None else median_position(pd.Series(first.observed.trials))
    sources = columns.positions(variable, first.index[np.full(len(grid), filler)])
    rows = columns.copy(variable, sources, {each: grid[each.name] for each in predictors})
    new = predictor.on(rows, predictor.fit.draws.thinned(_DRAWS))
    new_terms = new.terms(outcome, MOST_COMPONENTS)
    if not new_terms or (at := _placed(new, new_terms[0], len(grid))) is None:
        raise NotApplicable("Its terms cannot be matched with rows of the data.")
    predictor.require_same_prior(new, outcome.predictors)
    probe.confirm(new, outcome)
    made = predictor.predicted(new, [outcome], outcome.predictors)[outcome.name]

    held = {name: _held_value(table[name], position, coded) for name, position in typical.items()}
    held = {name: value for name, value in held.items() if name in leaders}
    points = np.split(at, np.cumsum([len(along.values) for along in sweeps]))[:-1]
    found = []
    for terms, own in zip(every, new_terms, strict=True):
        replicates, expected = own.of(made.replicate), own.of(made.expected) if outcome.has_expected else None
        assert replicates is not None
        if not isinstance(complete_draws(replicates), slice):
            raise NotApplicable("Stan could not simulate it everywhere on the grid.")
        if expected is not None and not np.isfinite(expected).all():
            expected = None
        if expected is None and not terms.observed.is_numeric:
            raise NotApplicable("Its probabilities are not derived.")
        out_of = np.ones(len(grid)) if own.observed.trials is None else np.maximum(own.observed.trials, 1)
        curves = [
            curve(
                terms.observed,
                scatter(terms.observed, along.axis.name, along.placed(table[along.axis.name])),
                along,
                replicates[:, chosen],
                None if expected is None else expected[:, chosen],
                out_of[chosen],
            )
            for along, chosen in zip(sweeps, points, strict=True)
        ]
        found.append(
            OutcomeCurves(
                name=terms.observed.name,
                support=terms.observed.support,
                curves=curves,
                held=held,
                trials=None if own.observed.trials is None else out_of[at[0]],
                left_out=[name for name in leaders if name not in drawn[:MOST_CURVES]],
            )
        )
    return found


def _placed(new: Rows, terms: Terms, count: int) -> Integers | None:
    """Returns the term of each of the `count` new rows, or None unless each row has just one."""
    if not terms.variable:
        return None
    bound, variable = new.bound, terms.variable
    # Nesting reorders a table, but each row keeps its number.
    first_axis = np.unravel_index(terms.index, bound.values[variable].shape)[0]
    positions = pd.Index(bound.rows(variable, terms.index) - 1 if variable in bound.layouts else first_axis)
    return positions.get_indexer(np.arange(count)) if len(positions) == count and positions.is_unique else None


def _without_trials(predictor: Predictor, terms: Terms) -> Outcome:
    """Returns the outcome without the number of trials among its predictors, since the curve is a share of them."""
    values, trials = predictor.fit.bound.values, terms.observed.trials

    def is_trials(name: str) -> bool:
        is_alike = trials is not None and values[name].shape == values[terms.variable or ""].shape
        return is_alike and bool((values[name].flat[terms.index] == trials).all())

    return terms.outcome.model_copy(
        update={"predictors": [name for name in terms.outcome.predictors if not is_trials(name)]}
    )


def _rows(table: pd.DataFrame, typical: dict[str, int], along: Sweep) -> pd.DataFrame:
    count = len(along.values)
    held = {name: table[name].iloc[np.full(count, position)] for name, position in typical.items()}
    return pd.DataFrame({name: values.reset_index(drop=True) for name, values in (held | dict(along.values)).items()})


def _held_value(column: pd.Series, position: int, coded: set[str]) -> str | float:
    value = column.iloc[position]
    if column.dtype.kind == "M":
        return str(value).removesuffix(" 00:00:00")
    return level_name(value) if is_categorical(column, coded) else float(value)
