"""Looks at the data as the model is given them, with no sampling."""

import numpy as np
import pandas as pd

from bayesmake.base.errors import NotApplicable
from bayesmake.checks.explore.arithmetic import DataLook, VariableSummary, describe, relations
from bayesmake.checks.shared.predictive.columns import Columns
from bayesmake.checks.shared.predictive.groups import in_level_order
from bayesmake.checks.shared.predictive.terms import (
    MOST_COMPONENTS,
    component_names,
    dimension_name,
    observations,
)
from bayesmake.checks.shared.predictive.types import Observations
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers, Value, to_series
from bayesmake.program.description import Outcome
from bayesmake.steps.inspected import load_program
from bayesmake.steps.job import Job
from bayesmake.steps.settings import NoSettings

_MOST_VARIABLES = 100


def run(job: Job[NoSettings]) -> None:
    program, bound = load_program(job.results, job.model), Bound.load(job.fit)
    columns, missing = Columns(bound), bound.account.missing
    # A program that models its missing values is given the others, and no row is dropped.
    gaps = {} if columns.own.table is None else columns.own.table.isna().sum().to_dict()
    variables: dict[str, VariableSummary] = {}
    related, coded = [], columns.coded(program)

    def as_used(name: str, values: pd.Series) -> pd.Series:
        return in_level_order(values).astype("category") if name in coded else values

    outcomes = list({outcome.variable: outcome for outcome in program.outcomes if outcome.variable}.items())
    for variable, outcome in outcomes:
        for observed, index in _observed(bound, variable, outcome):
            lacking = max(
                (
                    missing.get(root, 0) + gaps.get(root, 0) * (root == observed.name)
                    for root in bound.roots.get(variable, [])
                ),
                default=0,
            )
            variables[observed.name] = describe(observed.name, _as_series(observed), True, lacking)
            if len(index) > 1:
                predictors = {each.name: columns.at(each, variable, index) for each in columns.predictors(outcome)}
                varying = {name: values for name, values in predictors.items() if values.nunique() > 1}
                every = varying | _dimensions(bound, variable, outcome, index)
                related.append(relations(observed, {name: as_used(name, values) for name, values in every.items()}))
    roots = dict.fromkeys(root for behind in bound.roots.values() for root in behind)
    # An array that holds an outcome beside other things, such as choices and rewards, is no variable in itself.
    sliced = {
        root for variable, _ in outcomes for root in bound.roots.get(variable, []) if not columns.own.is_column(root)
    }
    others = [pair for root in roots if root not in variables.keys() | sliced for pair in _parts(columns, root)]
    kept = others[: _MOST_VARIABLES - len(variables)]
    variables |= {
        name: describe(name, as_used(name, values), missing=missing.get(name, 0) + gaps.get(name, 0))
        for name, values in kept
    }
    if not variables:
        raise NotApplicable("The model is given no data to look at.")
    job.save_details(DataLook(variables=list(variables.values()), relations=related, left_out=len(others) - len(kept)))


def _observed(bound: Bound, variable: str, outcome: Outcome) -> list[tuple[Observations, Integers]]:
    values, name = bound.values[variable], bound.labels.of_outcome(outcome.name)
    if values.dtype.kind not in "if" or not values.size:
        return []
    index = np.arange(values.size)
    parts = {name: index}
    if outcome.support == "multivariate" and values.ndim > 1:
        names = component_names(bound, outcome, name, values.shape[-1])
        parts = {label: index[part :: len(names)] for part, label in enumerate(names[:MOST_COMPONENTS])}
    # A value that the distribution cannot take is the user's own padding, since a fit that read it would fail.
    least = {"binary": 0, "count": 0, "ordinal": 1, "categorical": 1}.get(outcome.support, -np.inf)
    is_possible = (values >= least) & (values <= (1 if outcome.support == "binary" else np.finfo(float).max))
    is_real = is_possible.ravel() & ~bound.is_padding(variable, index)
    parts = {label: own[is_real[own]] for label, own in parts.items() if is_real[own].any()}
    return [
        (observations(bound, outcome, label, values.ravel()[own].astype(float), own), own)
        for label, own in parts.items()
    ]


def _as_series(observed: Observations) -> pd.Series:
    if observed.is_numeric:
        return pd.Series(observed.values)
    codes = observed.values.astype(int) - observed.first_code
    return pd.Series(pd.Categorical.from_codes(codes, observed.categories()))


def _dimensions(bound: Bound, variable: str, outcome: Outcome, index: Integers) -> dict[str, pd.Series]:
    """Returns each dimension of an outcome laid out as, say, person × trial, so that it is drawn along those too."""
    sizes = bound.sizes.get(variable, [])[: -1 if outcome.support == "multivariate" else None]
    if len(sizes) < 2:
        return {}
    return {
        dimension_name(bound, variable, axis + 1): bound.along(axis + 1, variable, index) for axis in range(len(sizes))
    }


def _parts(columns: Columns, root: str) -> list[tuple[str, pd.Series]]:
    """Returns the variables in one value of the data: each named column of a matrix, and none for a constant."""
    own = columns.own
    if own.table is not None and own.is_column(root):
        return [(root, own.table[root])]
    value = own.values.get(root)
    if not isinstance(value, Value) or value.data.size < 2:
        return []
    if value.data.ndim == 2 and (names := value.names_along(1)):
        return [(f"{root}[{name}]", pd.Series(value.data[:, part])) for part, name in enumerate(names)]
    return [(root, to_series(Value(value.data.ravel(), value.kind, value.levels)))]
