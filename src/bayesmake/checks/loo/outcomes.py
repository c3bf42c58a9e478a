"""Ties the terms of an outcome's likelihood to the rows and groups of the user's file."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.checks.loo.densities import NormalisationTest
from bayesmake.checks.loo.units import OBSERVATION, Fingerprint, Positions, Scale, Units, fingerprint
from bayesmake.engine.model import Observed
from bayesmake.engine.observations import Flags
from bayesmake.program.description import Outcome
from bayesmake.steps.fit import StoredFit

_MOST_UNITS = 1_000_000
_TOO_MANY_FOR_CHANCE = 8


@dataclass(frozen=True)
class ValidatedOutcome:
    """Holds an outcome whose terms have been verified and gathered into the units that are left out."""

    outcome: Outcome
    name: str
    terms: int
    units: Units
    places: Callable[[Positions], list[str]]
    """This gives the user's names for the units with these numbers."""
    axis: str
    positions: Positions
    """They place each unit along that axis."""
    fingerprint: Fingerprint
    own_parameters: list[str]
    can_hold_out: bool
    has_gaps: Flags | bool = False
    """This marks the units in which a formula estimates a missing predictor, which is a parameter of their own."""


def validated_outcome(
    fit: StoredFit, outcome: Outcome, observed: Observed, by: str | None, terms: int
) -> ValidatedOutcome:
    """Verifies an outcome's terms and gathers them into units. `terms` is the width of its log-likelihood."""
    variable, index = outcome.variable or "", np.asarray(observed.index)
    rows, real = np.full(len(index), -1), np.ones(len(index), dtype=bool)
    if is_known := bool(variable) and bool(len(index)) and bool((index >= 0).all()):
        rows, real = fit.bound.rows(variable, index), ~fit.bound.is_padding(variable, index)
    else:
        index = np.arange(len(index))
    has_rows = is_known and bool((rows[real] >= 0).all())
    counted = np.lexsort((index, rows))
    counted = counted[real[counted]]

    levels: list[str] = []
    if by and outcome.has_conditionals:
        raise NotApplicable(
            f"Each of its terms is given all the other observations, those of its own `{by}` too. To leave out groups, "
            "give each a `multi_normal` of its own."
        )
    if by:
        if not is_known:
            name = fit.labels.of_outcome(outcome.name)
            raise UserError(f"`loo.by` cannot be used for `{name}`, whose terms are not elements of the data.")
        members, found = pd.factorize(fit.bound.along(by, variable, index[counted]))
        if (members < 0).any():
            place = fit.bound.places(variable, index[counted][members < 0][:1])[0]
            raise UserError(f"`loo.by`: `{by}` is missing at {place}. Fill it in, or leave the row out with `where:`.")
        levels = [f"{level:.12g}" if isinstance(level, float) else str(level) for level in found]
    elif (groups := fit.model.own_groups(outcome.name, fit.draws)) is not None:
        members, found = pd.factorize(groups[counted])
        by, levels = outcome.own_log_lik, [str(element + 1) for element in found]
    else:
        members = pd.factorize(index[counted])[0]
    units = Units.gather(by or OBSERVATION, counted, members)
    firsts = units.terms[units.starts]
    _check_number(_as_written(outcome, terms, by, len(levels)) if observed.grouped else units)

    def place_of(term: int) -> str:
        is_placed = is_known and not observed.grouped
        return fit.bound.places(variable, index[[term]])[0] if is_placed else f"term {term + 1}"

    densities = NormalisationTest(fit, outcome, np.arange(terms) if observed.grouped else units.terms, place_of)
    is_event = densities.verified()
    scale = _scale(fit, outcome, densities, is_event)
    is_marked = not observed.grouped and (outcome.censored or scale == "partly censored density")
    identity = fingerprint(
        units,
        (rows if has_rows else index)[units.terms],
        np.asarray(observed.values)[units.terms],
        scale,
        np.flatnonzero(is_event) if is_marked else None,
    )
    if outcome.is_searched and scale == "probability" and observed.positions.ndim > 1:
        # A row's chance is the joint one of its cells, so it compares with that of a model which has a term for each.
        cells, values = observed.positions[units.terms], observed.values[units.terms]
        is_there = (cells >= 0) & ~fit.bound.is_padding(variable, cells.ravel()).reshape(cells.shape)
        members = np.repeat(np.repeat(np.arange(len(units)), units.sizes), is_there.sum(axis=1))
        of_cells = Units.gather(units.name, np.arange(len(members)), members)
        places_in_file = fit.bound.rows(variable, cells[is_there]) if has_rows else cells[is_there]
        identity = fingerprint(of_cells, places_in_file, values[is_there], scale)

    def places(chosen: Positions) -> list[str]:
        if observed.grouped or not (is_known or by):
            return [f"{outcome.own_log_lik or 'term'} {unit + 1}" for unit in chosen]
        return [f"{by} {levels[unit]}" for unit in chosen] if by else fit.bound.places(variable, index[firsts[chosen]])

    if observed.grouped:
        units, identity.units = _as_written(outcome, terms, by, len(levels)), f"{terms} terms as written"
    by_row = has_rows and not by and not observed.grouped
    return ValidatedOutcome(
        outcome=outcome,
        name=fit.labels.of_outcome(outcome.name),
        terms=terms,
        units=units,
        places=places,
        axis="Row of the file" if by_row else f"{units.name}, in order of appearance",
        positions=rows[firsts] if by_row else np.arange(1, len(units) + 1),
        fingerprint=identity,
        own_parameters=_own_parameters(fit, outcome, units, levels),
        can_hold_out=bool(densities.factors),
        has_gaps=_with_gaps(fit, units, index),
    )


def _with_gaps(fit: StoredFit, units: Units, index: Positions) -> Flags | bool:
    if not fit.labels.is_of_formula or "mi_at" not in fit.bound.values:
        return False
    return np.logical_or.reduceat((fit.bound.values["mi_at"] > 1).any(axis=0)[index[units.terms]], units.starts)


def _scale(fit: StoredFit, outcome: Outcome, densities: NormalisationTest, is_event: Flags) -> Scale:
    is_whole = any(each.name == outcome.variable and each.base == "int" for each in fit.program.data)
    if outcome.support != "continuous" and (outcome.support != "multivariate" or is_whole):
        return "probability given each row's first event" if densities.is_given_start else "probability"
    if densities.choice or any(factor.distribution == "wiener" for factor in densities.factors):
        return "joint density of a choice and its time"
    if is_event.all() and not outcome.censored:
        return "probability"
    return "partly censored density" if is_event.any() else "density"


def _as_written(outcome: Outcome, terms: int, by: str | None, levels: int) -> Units:
    """Makes a unit of each of the user's own pointwise terms, where those are not one for each observation."""
    if by and levels != terms:
        raise NotApplicable(
            f"The program's `{outcome.own_log_lik}` has {terms:,} elements, which are neither the observations nor the "
            f"{levels:,} levels of `{by}`. Remove it from the program to have it derived."
        )
    each = np.arange(terms)
    return Units.gather(by or outcome.own_log_lik or "term", each, each)


def _check_number(units: Units) -> None:
    if len(units) < 2:
        what = "observation" if units.name == OBSERVATION else f"level of `{units.name}`"
        raise NotApplicable(f"There is {'only one' if len(units) else 'no'} {what}, so none can be left out.")
    if len(units) > _MOST_UNITS:
        raise NotApplicable(
            f"Its {len(units):,} units are over the limit of {_MOST_UNITS:,}. Leave out groups, with `loo: {{by: …}}`."
        )


def _own_parameters(fit: StoredFit, outcome: Outcome, units: Units, levels: list[str]) -> list[str]:
    """Returns the parameters that have an element for each unit, as the program or their size shows."""
    found = list(outcome.per_observation) if units.name == OBSERVATION else []
    for each in fit.program.parameters:
        shape = fit.draws.positions[each.name].shape if each.name in fit.draws.positions else ()
        labelled = any(levels and set(fit.labels.sizes.get(size, [])) == set(levels) for size in each.sizes)
        if len(units) in shape and (len(units) >= _TOO_MANY_FOR_CHANCE or labelled or units.name in each.sizes):
            found.append(each.name)
    # A formula keeps all its effects in one variable, which their display names tell apart.
    stems = Counter(name.partition("[")[0] for names in fit.labels.elements.values() for name in names if "[" in name)
    found += [
        stem
        for stem, size in stems.items()
        if size == len(units) and (size >= _TOO_MANY_FOR_CHANCE or stem.endswith(units.name))
    ]
    return [name for name in dict.fromkeys(found) if name not in fit.labels.hidden]
