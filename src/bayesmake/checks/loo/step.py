"""Cross-validates each outcome by importance sampling, and refits where that fails."""

import numpy as np
import pandas as pd
from pydantic_core import to_json

from bayesmake.base.draws import Draws, Floats, evenly_spaced
from bayesmake.base.errors import NotApplicable, UserError
from bayesmake.checks.loo import POINTWISE, TOTALS, LooInputs
from bayesmake.checks.loo.estimates import UnitEstimates, importance_sampled, standard_error
from bayesmake.checks.loo.outcomes import ValidatedOutcome, validated_outcome
from bayesmake.checks.loo.repair import Refitter, Repair
from bayesmake.checks.loo.result import Estimator, Influential, LooResult, OutcomeLoo, ParetoCounts, ParetoPlot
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
_NAMED = 10
_PLOTTED = 1500


def run(job: Job[LooInputs]) -> None:
    fit, refits = StoredFit(job), job.settings.options.refits
    accepted, skipped = _validated_outcomes(fit, job.settings.options.by)
    terms = LogLikReader(fit.model, sum(each.terms for each in accepted))
    units = sum(len(each.units) for each in accepted)
    # Stan writes every term as text, so only as many draws are used as the Monte Carlo error calls for.
    draws = _affordable(fit.draws, min(max(_FIRST_DRAWS, _CHEAP_CELLS // terms.count), _MOST_DRAWS), units)
    log_liks = terms.log_liks(draws, [(each, each.units) for each in accepted])
    parameters = len(fit.draws.only(fit.program.parameter_names).columns)
    result, tables = LooResult(outcomes=[], plots=[], skipped=skipped), []
    for validated in accepted:
        try:
            estimates, repair = _cross_validate(fit, terms, validated, draws, log_liks.pop(0), refits)
        except NotApplicable as reason:
            result.skipped[validated.name] = str(reason)
            continue
        result.outcomes.append(summarise(validated, estimates, repair, draws.count, parameters))
        result.plots.append(_pareto_plot(validated, estimates.pareto_k))
        tables.append(_pointwise_table(validated, estimates, repair))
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
        fit.labels.of_outcome(each.name): "It has no pointwise log-likelihood."
        for each in fit.outcomes
        if not each.has_log_lik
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
            skipped[fit.labels.of_outcome(outcome.name)] = str(reason)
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
) -> tuple[UnitEstimates, Repair]:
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
    # The threshold is that for the draws behind the doubtful units.
    return estimates, Refitter(fit, terms, validated, draws, log_lik).repair(estimates, k_threshold(more.count), refits)


def summarise(
    validated: ValidatedOutcome, estimates: UnitEstimates, repair: Repair, draws: int, parameters: int
) -> OutcomeLoo:
    k, methods, threshold = estimates.pareto_k, repair.methods, repair.threshold
    refitted = np.array(methods) != "psis"
    unrepaired = int(((k > threshold) & ~refitted).sum())
    method: Estimator = "k-fold" if "k-fold" in methods else "refit" if "refit" in methods else "psis"
    penalties = estimates.in_sample - estimates.elpd
    p_loo = penalties.sum()
    most_expected = max(2 * parameters, parameters + 2 * standard_error(penalties))
    has_gaps = np.broadcast_to(validated.has_gaps, k.shape)
    # A row sways its own missing predictor, which is no sign of an error.
    worst = np.argsort(-k, kind="stable")
    worst = worst[~has_gaps[worst]][:_NAMED]
    return OutcomeLoo(
        outcome=validated.name,
        elpd=estimates.elpd.sum(),
        se=standard_error(estimates.elpd),
        p_loo=p_loo,
        n=len(k),
        unit=validated.units.name,
        pareto_k=ParetoCounts(
            threshold=threshold,
            good=(k <= threshold).sum(),
            high=((k > threshold) & (k <= 1)).sum(),
            very_high=(k > 1).sum(),
            largest=k.max(),
        ),
        mcse=estimates.mcse,
        draws=draws,
        method=method,
        refits=repair.refits,
        all_refitted=refitted.all(),
        repaired=(refitted & (k > threshold)).sum(),
        unrepaired=unrepaired,
        why_unrepaired=repair.obstacles[0] if unrepaired else "",
        own_parameters=validated.own_parameters,
        with_gaps=has_gaps.sum(),
        parameters=parameters,
        overfits=not validated.own_parameters and p_loo > most_expected,
        influential=[
            Influential(
                place=place, pareto_k=k[each], elpd=estimates.elpd[each], p_loo=penalties[each], method=methods[each]
            )
            for each, place in zip(worst, validated.places(worst), strict=True)
        ],
        fingerprint=validated.fingerprint,
    )


def _pareto_plot(validated: ValidatedOutcome, k: Floats) -> ParetoPlot:
    """Picks the Pareto k to plot: of a great many units, the highest and an even spread of the rest."""
    kept = np.union1d(evenly_spaced(len(k), _PLOTTED), np.argsort(-k, kind="stable")[: _PLOTTED // 5])
    positions = validated.positions[kept].tolist()
    return ParetoPlot(axis=validated.axis, positions=positions, pareto_k=k[kept].round(4).tolist())


def _pointwise_table(validated: ValidatedOutcome, estimates: UnitEstimates, repair: Repair) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "outcome": validated.name,
            "place": validated.places(np.arange(len(validated.units))),
            "elpd": estimates.elpd,
            "p_loo": estimates.in_sample - estimates.elpd,
            "pareto_k": estimates.pareto_k,
            "method": repair.methods,
        }
    )
