"""Predicts new rows from all the stored draws, with no refit."""

import numpy as np
import pandas as pd
import xarray

from bayesmake.base.cores import in_parallel
from bayesmake.base.draws import Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import listed
from bayesmake.checks.predict import DRAWS, TABLE, PredictInputs
from bayesmake.checks.predict.arithmetic import COLUMNS, NewDataset, Predictions, kept_draws, predicted, summarise
from bayesmake.checks.predict.new_groups import NewGroups
from bayesmake.checks.shared.predictive.row_dependence import RowDependence, RowProbe
from bayesmake.checks.shared.predictive.rows import Predictor, Rows
from bayesmake.checks.shared.predictive.terms import MOST_VALUES, Terms, complete_draws, replicable
from bayesmake.data.dataset import Dataset
from bayesmake.data.value import Integers
from bayesmake.program.description import Outcome
from bayesmake.report.tables import write_csv
from bayesmake.steps.binder import load_dataset
from bayesmake.steps.job import Job

_VALUES_PER_BLOCK = 4_000_000
_MOST_KEPT, _FEWEST_DRAWS_KEPT = 4_000_000, 40
"""Past this many draws × predictions, the stored draws are thinned."""


def run(job: Job[PredictInputs]) -> None:
    predictor = Predictor(job)
    outcomes, notes = replicable(predictor.fit.bound, predictor.fit.outcomes)
    result = Predictions(datasets=[], draws=predictor.fit.draws.count)
    probe, dependences, refusals = RowProbe(predictor), {}, []
    for outcome in outcomes:
        try:
            dependences[outcome.name] = probe.dependence(outcome)
        except NotApplicable as reason:
            refusals.append(str(reason))
    if not dependences:
        raise NotApplicable(" ".join(["New data cannot be predicted.", *refusals]))
    if series := [
        predictor.fit.labels.of_outcome(each.name) for each in outcomes if dependences.get(each.name) == "series"
    ]:
        notes.append(
            f"A row's prediction of {listed(series, code=True)} depends on the rows before it. New rows are taken as a "
            "series of their own, from its start: they do not continue the training data."
        )
    trained = (terms.observed for name in dependences for terms in predictor.fitted.trained[name])
    if angles := [observed.name for observed in trained if observed.circle]:
        notes.append(
            f"Values of {listed(angles, code=True)} are angles. A mean is the mean direction, and intervals and errors "
            "are measured round the circle from it, so an interval may end outside the range of the data."
        )
    for name, (source, _) in job.settings.new.items():
        found = NewDataset(name=name, outcomes=[])
        result.datasets.append(found)
        try:
            table, drawn = _predict(predictor, probe, load_dataset(job.results, source, name), dependences, found)
        except NotApplicable as reason:
            found.notes, found.refusals = [], [f"No predictions for `{name}`. {reason}"]
        else:
            write_csv(table, job.output(TABLE.format(name)))
            drawn.to_netcdf(job.output(DRAWS.format(name)))
    if not any(found.outcomes for found in result.datasets):
        raise NotApplicable(" ".join(refusal for found in result.datasets for refusal in found.refusals))
    result.notes, result.refusals = notes, [f"Not every outcome is predicted. {reason}" for reason in refusals]
    job.save_details(result)


def _predict(
    predictor: Predictor, probe: RowProbe, rows: Dataset, dependences: dict[str, RowDependence], found: NewDataset
) -> tuple[pd.DataFrame, xarray.Dataset]:
    outcomes = [outcome for outcome in predictor.fit.outcomes if outcome.name in dependences]
    stand_alone = set(dependences.values()) == {"alone"}
    groups = NewGroups(predictor.fit.bound, predictor.fit.program, rows)
    whole, rows = groups.bound_to(predictor), groups.rows
    predictor.require_same_prior(whole, whole.bound.values.keys() - groups.group_predictors)
    if groups.lacking:
        names = listed(list(groups.lacking), code=True)
        found.notes.append(
            f"`{found.name}` has no {names}, so its rows are predicted for a new group, drawn afresh in each draw."
        )
    if whole.bound.passes is not None:
        absent = set(whole.bound.absent)
        tied = [
            each for each in outcomes if dependences[each.name] == "series" or absent.intersection(each.conditions_on)
        ]
        outcomes = [outcome for outcome in outcomes if outcome not in tied]
        names = listed([whole.bound.labels.of_outcome(outcome.name) for outcome in tied], code=True) if tied else ""
        reason = (
            f"The rows of {names} must be predicted together, but they give one group several values of a predictor "
            "that the program takes once for each group. Put each value in a dataset of its own, or use `split_by`."
        )
        if not outcomes:
            raise NotApplicable(reason)
        found.refusals += [f"Not all of `{found.name}` is predicted. {reason}"] * bool(tied)
    forward = _needing_simulation(predictor, whole, outcomes, found)
    for outcome in (outcome for outcome in outcomes if dependences[outcome.name] == "alone"):
        probe.confirm(whole, outcome)
    every = [terms for outcome in outcomes for terms in whole.terms(outcome)]
    if not every:
        raise NotApplicable("It holds no observation of an outcome.")
    blocks = _blocks(predictor, whole, rows, every, stand_alone)

    # A formula adds the effects of new groups to the fit's own draws, block by block.
    draws = whole.draws if predictor.job.settings.model.formula is None else predictor.fit.draws
    kept = draws.kept_by_thinning(max(_MOST_KEPT // sum(len(terms.index) for terms in every), _FEWEST_DRAWS_KEPT))

    def summaries(block: Dataset) -> list[tuple[pd.DataFrame, xarray.Dataset]]:
        return _summaries(predictor, whole if block is rows else predictor.on(block, draws), outcomes, forward, kept)

    tables, drawn = [], []
    for terms, parts in zip(every, zip(*in_parallel(summaries, blocks), strict=True), strict=True):
        table = pd.concat([each for each, _ in parts], ignore_index=True)
        drawn += [each for _, each in parts]
        is_known = _is_known(predictor, whole, terms.outcome.variable, terms.index)
        # A censored value is not what was predicted, and the others are a selection.
        is_known = is_known & (
            not (terms.outcome.censored or any(each.censored_part_of == terms.outcome.name for each in outcomes))
        )
        found.outcomes.append(predicted(terms.observed, is_known, table))
        # The codes of three or more unordered categories have no mean.
        if terms.observed.support == "categorical" and len(table.columns) > len(COLUMNS) + 2:
            table[COLUMNS] = np.nan
        tables.append(pd.concat([_places(whole, terms), table], axis=1))
    table = pd.concat(tables, ignore_index=True)
    places = {name: ("prediction", table[name].to_numpy(kind)) for name, kind in (("row", int), ("outcome", object))}
    return table, xarray.concat(
        drawn, "prediction", data_vars="all", coords="minimal", compat="override", join="outer"
    ).assign_coords(places)


def _needing_simulation(predictor: Predictor, new: Rows, outcomes: list[Outcome], found: NewDataset) -> set[str]:
    """Returns the outcomes that depend on one which the new rows lack, whose stand-ins must not reach a prediction."""
    fit, forward = predictor.fit, set()
    for outcome in outcomes:
        name = fit.labels.of_outcome(outcome.name)
        if lacking := [variable for variable in outcome.conditions_on if variable in new.bound.absent]:
            for variable in lacking:
                _require_modelled(predictor, new, outcomes, variable)
            forward.add(outcome.name)
            names = listed([fit.labels.of_outcome(variable) for variable in lacking], code=True)
            on = "its own earlier values" if lacking == [outcome.variable] else names
            found.notes.append(
                f"`{name}` depends on {on}, which `{found.name}` lacks wholly or in part, so every value that the "
                "model describes was simulated. That gives new observations, but no interval for their expected value."
            )
        elif outcome.conditions_on:
            names = listed([fit.labels.of_outcome(variable) for variable in outcome.conditions_on], code=True)
            is_series = outcome.variable in outcome.conditions_on
            on = "the values observed before it" if is_series else f"the observed {names}"
            found.notes.append(f"Each `{name}` is predicted given {on} in `{found.name}`.")
    return forward


def _require_modelled(predictor: Predictor, new: Rows, outcomes: list[Outcome], variable: str) -> None:
    """Refuses an absent value that is read but has no distribution, such as the first of an autoregression."""
    size = new.bound.values[variable].size
    unknown = ~_is_known(predictor, new, variable, np.arange(size)) & ~new.bound.is_padding(variable, np.arange(size))
    for outcome in outcomes:
        for terms in new.terms(outcome) if outcome.variable == variable else []:
            unknown[terms.index[terms.index >= 0] + (terms.component or 0)] = False
    if unknown.any():
        place = new.bound.places(variable, np.flatnonzero(unknown)[:1])[0]
        name = predictor.fit.labels.of_outcome(variable)
        raise NotApplicable(f"The model reads `{name}` at {place}, but cannot simulate it there. Give that value.")


def _is_known(predictor: Predictor, new: Rows, variable: str | None, index: Integers) -> np.ndarray:
    """Tells which of these elements the new data hold. The others are stand-ins."""
    if variable is None or (index < 0).any() or variable not in new.bound.absent:
        is_whole = not new.bound.absent if variable is None else variable not in new.bound.absent
        return np.full(len(index), is_whole)
    table, roots = new.bound.own_table, predictor.fit.bound.roots.get(variable, [])
    if table is None or not roots or not set(roots) <= set(table.columns):
        return np.zeros(len(index), dtype=bool)
    return table[roots].reindex(new.bound.rows(variable, index)).notna().all(axis=1).to_numpy()


def _blocks(predictor: Predictor, whole: Rows, rows: Dataset, every: list[Terms], can_cut: bool) -> list[Dataset]:
    """Cuts the new rows into pieces for which all draws fit in memory, if each row is one term that stands alone."""
    used = whole.columns.own.row_numbers
    values = 2 * whole.draws.count * sum(len(terms.index) for terms in every)
    pieces = min(-(-values // _VALUES_PER_BLOCK), len(used)) if can_cut and not whole.bound.account.nesting else 1
    in_order = (np.array_equal(whole.bound.rows(terms.variable or "", terms.index), used) for terms in every)
    if pieces > 1 and all(in_order):
        return [rows.take(part) for part in np.array_split(pd.Index(rows.row_numbers).get_indexer(used), pieces)]
    if values > MOST_VALUES:
        raise NotApplicable(
            f"Its rows must be predicted together, which takes {values:,} numbers; the limit is {MOST_VALUES:,}. "
            "Cut it into smaller datasets with `split_by`."
        )
    return [rows]


def _summaries(
    predictor: Predictor, new: Rows, outcomes: list[Outcome], forward: set[str], kept: Integers
) -> list[tuple[pd.DataFrame, xarray.Dataset]]:
    direct = len(forward) < len(outcomes)
    pointwise = predictor.predicted(new, outcomes, new.bound.values) if direct else {}
    datasets = new.model.simulate(new.draws) if forward else []
    if failure := next((dataset.failure for dataset in datasets if dataset.failure), None):
        raise NotApplicable(f"Stan could not simulate it at every draw: {failure}")
    tables = []
    for outcome in outcomes:
        if not (every := new.terms(outcome)):
            continue
        replicates: Floats | None
        cause = "Look for rows far outside the range of the training data."
        if outcome.name in forward:
            replicates, expected = np.array([dataset.outcomes[outcome.name] for dataset in datasets], dtype=float), None
        else:
            made = pointwise[outcome.name]
            replicates, expected = made.replicate, made.expected if outcome.has_expected else None
            if made.complaint:
                cause = f"{predictor.fit.stan_said(made.complaint)} {cause}"
            if outcome.own_replicate:
                cause += f" `{outcome.own_replicate}` must be set in full, and keep to any bounds that it declares."
        for terms in every:
            drawn, means = terms.of(replicates), terms.of(expected)
            assert drawn is not None
            if not isinstance(complete_draws(drawn), slice):
                raise NotApplicable(f"Stan could not simulate `{terms.observed.name}` at every draw. {cause}")
            categories = terms.observed.modelled_categories(None if means is None else means.shape[-1])
            table = summarise(drawn, means, categories, predictor.job.settings.interval, terms.observed.circle)
            tables.append((table, kept_draws(drawn, means, categories, len(new.draws.values), kept)))
    return tables


def _places(new: Rows, terms: Terms) -> pd.DataFrame:
    """Locates each term by its `row` in the new file. In arrays that is the first index, and `element` has all."""
    places: dict[str, object] = {"row": np.arange(1, len(terms.index) + 1), "outcome": terms.observed.name}
    if variable := terms.variable:
        rows, shape = new.bound.rows(variable, terms.index), new.bound.values[variable].shape
        places["row"] = rows if (rows >= 0).all() else np.unravel_index(terms.index, shape or (1,))[0] + 1
        if not pd.Index(places["row"]).is_unique:
            places["element"] = new.bound.places(variable, terms.index)
    return pd.DataFrame(places)
