"""Ties an outcome's terms to the user's names, levels and rows, and leaves out padding."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.checks.shared.predictive.types import Observations, Support
from bayesmake.data.bound import Bound
from bayesmake.data.value import Integers
from bayesmake.program.description import Outcome

if TYPE_CHECKING:
    from bayesmake.engine.model import Observed

MOST_COMPONENTS = 8
MOST_VALUES = 1_000_000_000
FEWEST_DATASETS = 20
_USUAL_DATASETS = 500
_FEWEST_BY_DEFAULT = 100
_AFFORDABLE_VALUES = 4_000_000
"""Stan writes about this many in a second."""


@dataclass(frozen=True)
class Terms:
    """Holds the terms of an outcome, or of one component of a multivariate outcome, without padding."""

    outcome: Outcome
    observed: Observations
    index: Integers
    """This places each term in the outcome's variable."""
    kept: Integers | slice
    component: int | None
    """If the outcome has components and this is None, they are added up."""

    @property
    def variable(self) -> str | None:
        """Returns the outcome's variable, or None unless every term has its place in it."""
        return self.outcome.variable if (self.index >= 0).all() else None

    def of(self, values: Floats | None) -> Floats | None:
        """Takes these terms from a draw × term array. A third axis of categories is kept."""
        if values is None:
            return None
        if values.ndim > 2 and self.outcome.support == "multivariate":
            values = _totals(values) if self.component is None else values[..., self.component]
        return values[:, self.kept]


def _totals(rows: Floats) -> Floats:
    """Rows of uneven length are filled up with NaN, and a row that could not be drawn is nothing else."""
    return np.where(np.isnan(rows[..., 0]), np.nan, np.nansum(rows, axis=-1))


def terms_of(bound: Bound, outcome: Outcome, seen: "Observed", most: int | None = MOST_COMPONENTS) -> list[Terms]:
    variable, index = outcome.variable, np.asarray(seen.index)
    is_real = ~bound.is_padding(variable, index) if variable else np.ones(len(index), dtype=bool)
    kept: Integers | slice = slice(None) if is_real.all() else np.flatnonzero(is_real)
    name, values = bound.labels.of_outcome(outcome.name), np.asarray(seen.values, dtype=float)[kept]
    index, trials = index[kept], None if seen.trials is None else np.asarray(seen.trials, dtype=float)[kept]
    if not len(values):
        return []
    if values.ndim == 1:
        observed = observations(bound, outcome, name, values, index, trials)
        observed = observed if seen.spans is None else replace(observed, spans=seen.spans[kept])
        if seen.circle:
            observed = replace(observed, values=seen.circle.wrapped(values, is_rounded=True), circle=seen.circle)
        return [Terms(outcome, observed, index, kept, None)]
    labels = component_names(bound, outcome, name, values.shape[1])
    found = []
    for component, label in enumerate(labels[:most]):
        # Rows of uneven length are filled up with NaN.
        has = ~np.isnan(values[:, component])
        own = kept if has.all() else np.flatnonzero(is_real)[has]
        observed = observations(bound, outcome, label, values[has, component], index[has])
        found += [Terms(outcome, observed, index[has], own, component)] if has.any() else []
    return found


def component_names(bound: Bound, outcome: Outcome, name: str, count: int) -> list[str]:
    """Returns the columns that a multivariate outcome was made of, or else `y[1]`, `y[2]` and so on."""
    variable = outcome.variable or ""
    labels = bound.labels.sizes.get((bound.sizes.get(variable) or [""])[-1], [])
    sources = bound.sources.get(variable, [])
    if len(labels) != count:
        labels = sources if len(sources) == count > 1 else [str(number + 1) for number in range(count)]
    return [label if label in sources else f"{name}[{label}]" for label in labels]


def observations(
    bound: Bound, outcome: Outcome, name: str, values: Floats, index: Integers, trials: Floats | None = None
) -> Observations:
    variable = outcome.variable or ""
    support: Support
    if outcome.support != "multivariate":
        support = outcome.support
    else:
        support = (
            "count" if outcome.is_searched or (variable and bound.values[variable].dtype.kind == "i") else "continuous"
        )

    def places(terms: list[int]) -> list[str]:
        if not variable or (index < 0).any():
            return [f"observation {term + 1}" for term in terms]
        rows = bound.rows(variable, index[terms])
        if outcome.support == "multivariate" and (rows >= 0).all():
            return [f"row {row}" for row in rows]
        return bound.places(variable, index[terms])

    return Observations(name, support, values, trials, _levels(bound, variable, support), places)


def _levels(bound: Bound, variable: str, support: Support) -> list[str] | None:
    coding, first = bound.codings.get(variable), 0 if support == "binary" else 1
    if coding and coding.codes:
        names = dict(zip(coding.codes, coding.levels, strict=True))
        return [names.get(code, str(code)) for code in range(first, max(coding.codes) + 1)]
    return None


def affordable(values_per_dataset: int, asked: int | None, key: str, outcomes: list[Outcome]) -> int:
    """Returns how many datasets to simulate."""
    usual = int(np.clip(_AFFORDABLE_VALUES // max(values_per_dataset, 1), _FEWEST_BY_DEFAULT, _USUAL_DATASETS))
    usual = _FEWEST_BY_DEFAULT if any(outcome.is_searched for outcome in outcomes) else usual
    if (total := (asked or usual) * values_per_dataset) > MOST_VALUES:
        raise UserError(
            f"Simulating {asked or usual:,} datasets takes {total:,} numbers, and the limit is {MOST_VALUES:,}. "
            f"Lower `{key}.draws`, or leave `{key}` out of `checks`."
        )
    return asked or usual


def complete_draws(simulated: Floats) -> Integers | slice:
    """Returns the draws for which Stan gave every value."""
    is_complete = np.array([np.isfinite(row).all() for row in simulated])
    return slice(None) if is_complete.all() else np.flatnonzero(is_complete)


def checked_terms(bound: Bound, outcomes: list[Outcome], seen: dict[str, "Observed"], notes: list[str]) -> list[Terms]:
    """Returns the terms of all these outcomes, and adds a note on each that has too many components to check."""
    for outcome in outcomes:
        name, values = bound.labels.of_outcome(outcome.name), seen[outcome.name].values
        if values.ndim > 1 and values.shape[1] > MOST_COMPONENTS:
            notes.append(f"Of the {values.shape[1]:,} components of `{name}`, the first {MOST_COMPONENTS} are checked.")
    found = []
    for outcome in outcomes:
        parts, values = terms_of(bound, outcome, seen[outcome.name]), seen[outcome.name].values
        # A summed-out state shows in how the values of a row go together, and not in any one of them.
        if parts and outcome.is_searched and values.ndim > 1:
            name = f"{bound.labels.of_outcome(outcome.name)}, row total"
            total = replace(parts[0].observed, name=name, values=_totals(values[parts[0].kept]))
            found.append(replace(parts[0], observed=total, component=None))
        found += parts
    return found


def dimension_name(bound: Bound, variable: str, by: str | int) -> str:
    """Returns the axis label for a `by`: a column's own name, or what a dimension such as `T` counts."""
    sizes, by = bound.sizes.get(variable, []), str(by)
    if by in sizes and (bound.dataset is None or not bound.dataset.is_column(by) or by in bound.values):
        axis = sizes.index(by)
    elif by.isdecimal() and 0 < int(by) <= len(sizes):
        axis = int(by) - 1
    else:
        return by
    if (nesting := bound.account.nesting) and axis < 2:
        return f"position within {nesting.column}" if axis else nesting.column
    return f"position along {sizes[axis]}" if sizes[axis].isidentifier() else f"dimension {axis + 1}"


def replicable(bound: Bound, outcomes: list[Outcome]) -> tuple[list[Outcome], list[str]]:
    """Returns the outcomes that have replicates, and a note on each of the others."""
    if not outcomes:
        raise NotApplicable("No observation is given a distribution by the program, so there is no outcome.")
    notes = [
        f"No replicates of `{bound.labels.of_outcome(outcome.name)}` could be derived. To have it checked and "
        f"predicted, simulate it as `{outcome.name}_rep` in `generated quantities`. If it is there, the diagnostics "
        "say why it is not used."
        for outcome in outcomes
        if not outcome.has_replicate
    ]
    if len(notes) == len(outcomes):
        raise NotApplicable(" ".join(notes))
    return [outcome for outcome in outcomes if outcome.has_replicate], notes


def require_a_generator(outcome: Outcome) -> None:
    if outcome.is_searched:
        raise NotApplicable(
            f"`{outcome.name}` has no `_rng`, so it can be drawn only for the fitted rows. For others, simulate it as "
            f"`{outcome.name}_rep` in `generated quantities`."
        )
