"""Cross-validates each outcome by importance sampling, and refits where that fails."""

import numpy as np
import pandas as pd
from pydantic_core import to_json

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.checks.loo import POINTWISE, TOTALS, LooInputs
from bayesmake.checks.loo.estimates import UnitEstimates, importance_sampled
from bayesmake.checks.loo.outcomes import ValidatedOutcome, validated_outcome
from bayesmake.checks.loo.repair import Refitter
from bayesmake.checks.loo.result import LooResult, Repair, pareto_plot, summarise
from bayesmake.checks.loo.terms import LogLikReader
from bayesmake.checks.shared.psis import k_threshold
from bayesmake.report.tables import write_csv
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job

_FIRST_DRAWS, _MOST_DRAWS, _FEWEST_DRAWS = 1000, 4000, 250
_CHEAP_CELLS = 100_000
_MOST_CELLS = 100_000_000
_LARGEST_ERROR = 0.5
_K_WORTH_MORE_DRAWS = 0.6


def run(job: Job[LooInputs]) -> None:
    fit, refits = StoredFit(job), job.settings.options.refits
    accepted, skipped = _validated_outcomes(fit, job.settings.options.by)
    terms = LogLikReader(fit.model, sum(each.terms for each in accepted))
    units = sum(len(each.units) for each in accepted)
    # Stan writes every term as text, so only as many draws are used as the Monte Carlo error calls for.
    draws = _affordable(fit.draws, min(max(_FIRST_DRAWS, _CHEAP_CELLS // terms.count), _MOST_DRAWS), units)
    log_liks = terms.log_liks(draws, [(each, each.units) for each in accepted])
    result, tables = LooResult(outcomes=[], plots=[], skipped=skipped), []
    for validated in accepted:
        name = fit.name_of(validated.outcome)
        try:
            estimates, repair, threshold = _cross_validate(fit, terms, validated, draws, log_liks.pop(0), refits)
        except NotApplicable as reason:
            result.skipped[name] = str(reason)
            continue
        result.outcomes.append(
            summarise(
                estimates,
                repair,
                threshold,
                validated.places,
                outcome=name,
                unit=validated.units.name,
                draws=draws.count,
                parameters=len(fit.draws.only(fit.program.parameter_names).columns),
                own_parameters=validated.own_parameters,
                fingerprint=validated.fingerprint,
            )
        )
        result.plots.append(pareto_plot(estimates, validated.axis, validated.positions))
        tables.append(_pointwise_table(name, validated, estimates, repair))
    if not result.outcomes:
        raise _none_applies(result.skipped)
    write_csv(pd.concat(tables), job.output(POINTWISE))
    public = {each.outcome: each.model_dump(exclude={"outcome", "fingerprint"}) for each in result.outcomes}
    job.output(TOTALS).write_bytes(to_json(public, indent=2, inf_nan_mode="null") + b"\n")
    job.save_details(result)


def _validated_outcomes(fit: StoredFit, by: str | None) -> tuple[list[ValidatedOutcome], dict[str, str]]:
    if not fit.program.parameters:
        raise NotApplicable("The program has no parameters, so it learns nothing from the data.")
    accepted, mistakes = [], []
    skipped = {
        fit.name_of(each): "It has no pointwise log-likelihood." for each in fit.outcomes if not each.has_log_lik
    }
    if outcomes := [each for each in fit.outcomes if each.has_log_lik]:
        observed = fit.model.observed(fit.draws)
    for outcome in outcomes:
        seen = observed[outcome.name]
        own = fit.model.pointwise(fit.draws.thinned(1), log_lik=True)[outcome.name].log_lik if seen.grouped else None
        terms = len(seen.index) if own is None else own.shape[1]
        try:
            accepted.append(validated_outcome(fit, outcome, seen, by, terms))
        except (NotApplicable, UserError) as reason:
            skipped[fit.name_of(outcome)] = str(reason)
            mistakes += [reason] if isinstance(reason, UserError) else []
    # A grouping need not suit every outcome, but one that suits none is a mistake in the config.
    if not accepted:
        raise mistakes[0] if mistakes else _none_applies(skipped)
    return accepted, skipped


def _none_applies(skipped: dict[str, str]) -> NotApplicable:
    reasons = " ".join(f"`{name}` cannot be cross-validated. {reason}" for name, reason in skipped.items())
    return NotApplicable(reasons or "No statement of the program was recognised as the likelihood of an outcome.")


def _affordable(draws: Draws, wanted: int, units: int) -> Draws:
    return draws.thinned(min(wanted, max(_MOST_CELLS // units, _FEWEST_DRAWS)))


def _cross_validate(
    fit: StoredFit, terms: LogLikReader, validated: ValidatedOutcome, draws: Draws, log_lik: Floats, refits: int
) -> tuple[UnitEstimates, Repair, float]:
    """Returns the estimates, their repair, and the threshold for Pareto k at the draws behind the doubtful units."""
    if not np.isfinite(totals := log_lik.sum(axis=0)).all():
        place = validated.places(np.flatnonzero(~np.isfinite(totals))[:1])[0]
        raise NotApplicable(f"Its log-likelihood is not finite at {place}.")
    chains = len(draws.values)
    estimates = importance_sampled(log_lik, chains)
    again = np.flatnonzero((estimates.pareto_k > _K_WORTH_MORE_DRAWS) | (estimates.mcse > _LARGEST_ERROR))
    more = _affordable(fit.draws, _MOST_DRAWS, len(again) or 1)
    if len(again) and more.count > draws.count:
        (closer,) = terms.log_liks(more, [(validated, validated.units.only(again))])
        estimates.replace(again, importance_sampled(closer, chains))
    threshold, refitter = k_threshold(more.count), Refitter(fit, terms, validated, draws, log_lik)
    return estimates, refitter.repair(estimates, threshold, refits), threshold


def _pointwise_table(name: str, validated: ValidatedOutcome, estimates: UnitEstimates, repair: Repair) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "outcome": name,
            "place": validated.places(np.arange(len(validated.units))),
            "elpd": estimates.elpd,
            "p_loo": estimates.in_sample - estimates.elpd,
            "pareto_k": estimates.pareto_k,
            "method": repair.methods,
        }
    )
