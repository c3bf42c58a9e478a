"""Sets each outcome against data replicated from the posterior."""

from dataclasses import replace

import numpy as np

from bayesmake.base.draws import Floats
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.checks.ppc import PpcInputs
from bayesmake.checks.ppc.arithmetic import PosteriorCheck, check_outcome
from bayesmake.checks.shared.predictive.columns import Columns
from bayesmake.checks.shared.predictive.groups import Groups, grouped, in_level_order
from bayesmake.checks.shared.predictive.predictors import weights_of
from bayesmake.checks.shared.predictive.terms import (
    FEWEST_DATASETS,
    Terms,
    affordable,
    checked_terms,
    complete_draws,
    dimension_name,
    replicable,
)
from bayesmake.engine.pointwise import Pointwise
from bayesmake.program.probing import UNDRAWN
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job


def run(job: Job[PpcInputs]) -> None:
    fit, options = StoredFit(job), job.settings.options
    outcomes, notes = replicable(fit.bound, fit.outcomes)
    observed = fit.model.observed(fit.draws)
    every = checked_terms(fit.bound, outcomes, observed, notes)
    if (weights := weights_of(fit.bound)) is not None:
        every = [_kept_by_weight(terms, weights, job.settings.seed, notes) for terms in every]
    groups = _groups(fit, every, options.by, notes)

    needs_log_lik = any(terms.observed.is_numeric for terms in every)
    width = sum(seen.values.size for seen in observed.values()) * (2 + needs_log_lik)
    with_chances = [terms.observed for terms in every if terms.observed.support in ("ordinal", "categorical")]
    width += sum(len(each.values) * len(each.categories()) for each in with_chances)
    draws = fit.draws.thinned(affordable(width, options.draws, "posterior", outcomes))
    result = PosteriorCheck(outcomes=[], notes=notes)
    pointwise = fit.replicated(draws, result.failures, log_lik=needs_log_lik, expected=True)
    for terms, by in zip(every, groups, strict=True):
        name = terms.outcome.name
        made = pointwise[name]
        if observed[name].grouped or terms.outcome.has_conditionals or weights is not None:
            made = replace(made, log_lik=None)
        if censored := [each for each in every if each.outcome.censored_part_of == name]:
            terms, made, by = *_with_censored(terms, censored, pointwise), []
        if terms.outcome.censored_part_of not in [each.outcome.name for each in every]:
            _check(result, terms, made, by, job.settings.seed)
    if not result.outcomes:
        raise NotApplicable(" ".join(result.failures) or "The data hold no observation of an outcome.")
    job.save_details(result)


def _kept_by_weight(terms: Terms, weights: Floats, seed: int, notes: list[str]) -> Terms:
    """A weighted model describes the population that the weights stand for, and so does this sample of the rows."""
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(terms.index)) * weights.max() < weights[terms.index])
    if len(kept) < len(terms.index):
        notes.append(
            f"The check uses {len(kept):,} of the {len(terms.index):,} rows, each kept with a chance in proportion to "
            "its weight."
        )
    return replace(terms, observed=terms.observed.only(kept), index=terms.index[kept], kept=kept)


def _with_censored(terms: Terms, censored: list[Terms], pointwise: dict[str, Pointwise]) -> tuple[Terms, Pointwise]:
    """Joins to an outcome the censored values that the program keeps in arrays of their own."""
    parts = [terms, *censored]
    owners = [(each.observed, term) for each in parts for term in range(len(each.index))]
    exact = np.column_stack([terms.observed.values] * 2)
    observed = replace(
        terms.observed,
        values=np.concatenate([each.observed.values for each in parts]),
        spans=np.vstack([exact if each.observed.spans is None else each.observed.spans for each in parts]),
        places=lambda chosen: [owners[each][0].places([owners[each][1]])[0] for each in chosen],
    )

    def joined(kind: str) -> Floats | None:
        known = [
            values for each in parts if (values := each.of(getattr(pointwise[each.outcome.name], kind))) is not None
        ]
        return np.hstack(known) if len(known) == len(parts) else None

    made = Pointwise(replicate=joined("replicate"), expected=joined("expected"))
    return replace(terms, observed=observed, kept=slice(None)), made


def _check(result: PosteriorCheck, terms: Terms, made: Pointwise, by: list[Groups], seed: int) -> None:
    observed, replicates = terms.observed, terms.of(made.replicate)
    if replicates is None:
        result.failures.append(f"No replicates of `{observed.name}` could be derived, so it is not checked.")
        return
    complete = complete_draws(replicates)
    total, replicates = len(replicates), replicates[complete]
    if len(replicates) < total:
        cause = "Look for overflow, or for elements of a replicate that the program never sets."
        if terms.outcome.is_searched or UNDRAWN in (made.complaint or ""):
            cause = "It has no `_rng`, and there it is spread too widely or too narrowly to be found by trying values."
        result.failures.append(
            f"`{observed.name}` could not be replicated in {total - len(replicates):,} of {total:,} draws. {cause}"
        )
    if len(replicates) < min(FEWEST_DATASETS, total):
        return
    # An angle has no variance for R² to share out, and no mean for its residuals to be binned by.
    expected = terms.of(made.expected) if terms.outcome.has_expected and not observed.circle else None
    log_lik = terms.of(made.log_lik) if terms.outcome.has_log_lik else None
    expected, log_lik = (None if values is None else values[complete] for values in (expected, log_lik))
    # Some distributions have no mean at some draws.
    if expected is not None and not np.isfinite(expected.sum()):
        expected = None
    if expected is None and not observed.is_numeric:
        result.notes.append(f"The probabilities of `{observed.name}` are not derived, so calibration is not checked.")
    result.outcomes.append(check_outcome(observed, replicates, expected, log_lik, by, seed))


def _groups(fit: StoredFit, every: list[Terms], names: list[str | int], notes: list[str]) -> list[list[Groups]]:
    """Groups each outcome's terms by each `by`, which must suit some outcome but need not suit all."""
    groups: list[list[Groups]] = [[] for _ in every]
    bound, coded = fit.bound, Columns(fit.bound).coded(fit.program)
    for by in names:
        refusals: dict[str, str] = {}
        for found, terms in zip(groups, every, strict=True):
            name, variable = terms.observed.name, terms.variable
            if variable is None:
                refusals[name] = f"The terms of `{name}` are not elements of the data, so `by: {by}` cannot be used."
                continue
            try:
                column = bound.along(by, variable, terms.index)
            except UserError as error:
                refusals[name] = str(error)
                continue
            if column.isna().all():
                refusals[name] = f"`by: {by}` is missing for every observation of `{name}`."
            else:
                label = dimension_name(bound, variable, by)
                found.append(grouped(label, in_level_order(column).astype("category") if label in coded else column))
        if every and len(refusals) == len(every):
            raise UserError(*(f"`posterior`: {reason}" for reason in dict.fromkeys(refusals.values())))
        notes += [f"`{name}` does not run along `{by}`, so it is not checked by it." for name in refusals]
    return groups
