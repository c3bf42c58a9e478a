"""Samples the priors alone, simulates data from them, and sets each parameter's prior beside its posterior."""

from collections import Counter

import numpy as np

from bayesmake.base.draws import Draws, Floats, declared_name
from bayesmake.base.errors import Interrupted, NotApplicable, UserError
from bayesmake.base.wording import count, listed
from bayesmake.checks.prior import PriorInputs
from bayesmake.checks.prior.arithmetic import PriorCheck, Violation, check_prior_outcome, updates
from bayesmake.checks.shared import double_use
from bayesmake.checks.shared.predictive.predictors import regression_of
from bayesmake.checks.shared.predictive.terms import (
    FEWEST_DATASETS,
    affordable,
    checked_terms,
    complete_draws,
    replicable,
)
from bayesmake.config.sampler import SamplerSettings
from bayesmake.engine import fitting
from bayesmake.engine.forward import Simulated
from bayesmake.program.description import Outcome
from bayesmake.program.probing import UNDRAWN
from bayesmake.report.numbers import fixed
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job
from bayesmake.steps.names import reported

_CHAINS, _DRAWS, _ATTEMPTS = 2, 1000, 2
_MOST_LOST = 0.01


def run(job: Job[PriorInputs]) -> None:
    fit, asked = StoredFit(job), job.settings.options.draws
    if fit.program.has_solver and job.settings.options.draws is None:
        raise NotApplicable(
            "The program solves equations, which can take hours at the extremes of a prior. To run the check anyway, "
            "set `prior: {draws: 100}`."
        )
    _require_priors_before_data(fit)
    _require_proper_priors(fit)
    settings = SamplerSettings(
        chains=_CHAINS,
        draws=max(_DRAWS, -(-(asked or 0) // _CHAINS)),
        attempts=_ATTEMPTS,
        inits=job.settings.sampler.inits,
    )
    try:
        prior = fitting.fit(fit.model.instance("prior"), settings, fit.program, job.progress)
    except UserError as error:
        if isinstance(error, Interrupted):
            raise
        raise NotApplicable(f"The priors could not be sampled without the data. {error}") from error
    result = _updates(fit, prior.draws)
    result.scaled_by = [fit.labels.of_outcome(outcome.name) for outcome in fit.outcomes if outcome.in_priors]
    _judge_sampling(result, prior)
    try:
        _simulate(result, fit, prior.draws, asked)
    except NotApplicable as reason:
        result.notes.append(f"No data are simulated from the priors. {reason}")
    job.save_details(result)


def _require_priors_before_data(fit: StoredFit) -> None:
    for outcome in fit.outcomes:
        name = f"`{fit.labels.of_outcome(outcome.name)}`"
        for limit in double_use.limits_from(fit, outcome):
            raise NotApplicable(
                f"The {limit.side} bound of `{limit.parameter}` is taken from {name}, so without its likelihood the "
                "program has still seen the data, and what is left is no prior."
            )
        if double_use.informs_priors(fit, outcome):
            raise NotApplicable(
                f"A prior is computed from {name}, and is narrow enough to sway the fit, so without its likelihood the "
                "program has still seen the data. Widen that prior, or write it without the outcome."
            )


def _require_proper_priors(fit: StoredFit) -> None:
    program = fit.program
    if not program.parameters:
        raise NotApplicable("The program has no parameters, so it has no priors.")
    if improper := program.improper:
        raise NotApplicable(
            f"{listed(improper, most=8, code=True)} {'has' if len(improper) == 1 else 'have'} no proper prior, and "
            f"nothing can be drawn from an improper one. Give {'it' if len(improper) == 1 else 'each'} a distribution "
            "in the model block, or both a lower and an upper bound."
        )
    if not fit.outcomes and not program.no_prior:
        raise NotApplicable("No observation is given a distribution by the program, so the fit is its prior.")


def _judge_sampling(result: PriorCheck, prior: fitting.Fitted) -> None:
    if prior.verdict == "pass":
        return
    found = prior.attempts[-1].statistics
    symptoms = [
        f"R-hat up to {fixed(found.r_hat, 2)}",
        f"bulk ESS down to {count(found.ess_bulk or 0)}",
        count(found.divergences, "divergence"),
    ]
    if prior.verdict == "fail":
        result.trouble.append(
            f"Sampling the priors alone went badly ({', '.join(symptoms)}), so what follows is only a rough guide. "
            "Without data, heavy tails and centred hierarchies are hard to sample. The posterior is not affected."
        )
    else:
        result.notes.append(f"The priors were sampled imperfectly ({', '.join(symptoms)}), so their tails are rough.")


def _updates(fit: StoredFit, prior: Draws) -> PriorCheck:
    """Compares each parameter with its prior, those of groups last. Transformed ones stand in for hidden ones."""
    program = fit.program
    declared = {each.name for each in (*program.parameters, *(program.transformed if fit.labels.is_of_formula else []))}
    before, after = prior.only(declared), fit.draws.only(declared)
    names = reported(after, program, fit.labels)
    if regression := regression_of(fit.bound):
        # The known values of a predictor with gaps stay in every simulation, so what they settle shows no prior.
        names = {column: name for column, name in names.items() if not regression.is_about_gaps(name)}
    # A formula keeps its groups' effects in a transformed parameter.
    of_groups = {*program.group_level, *(["u"] if fit.labels.is_of_formula else [])}
    columns = sorted(names, key=lambda column: declared_name(column) in of_groups)
    pooled = (draws.pooled[:, draws.numbers_of(columns)] for draws in (before, after))
    compared, varying = updates([names[column] for column in columns], *pooled)
    grouped = {name for column, name in names.items() if declared_name(column) in of_groups}
    return PriorCheck(
        draws=prior.count,
        datasets=0,
        outcomes=[],
        parameters=compared,
        parameter_count=varying,
        of_groups=[update.name for update in compared if update.name in grouped],
    )


def _simulate(result: PriorCheck, fit: StoredFit, prior: Draws, asked: int | None) -> None:
    outcomes, notes = replicable(fit.bound, fit.outcomes)
    observed = fit.model.observed(fit.draws)
    draws = prior.thinned(affordable(2 * sum(seen.values.size for seen in observed.values()), asked, "prior", outcomes))
    simulated = _one_step_ahead(result, fit, outcomes, draws) or _whole_datasets(result, fit, outcomes, draws)
    result.datasets, result.notes = draws.count, result.notes + notes
    for terms in checked_terms(fit.bound, outcomes, observed, result.notes):
        values = terms.of(simulated[terms.outcome.name])
        assert values is not None
        values = values[complete_draws(values)]
        result.unsimulated = max(result.unsimulated, draws.count - len(values))
        if len(values) >= FEWEST_DATASETS:
            result.outcomes.append(check_prior_outcome(terms.observed, values))


def _one_step_ahead(
    result: PriorCheck, fit: StoredFit, outcomes: list[Outcome], draws: Draws
) -> dict[str, Floats | None]:
    """Simulates each choice of a learning model given the observed ones before it. Returns {} for other models.

    A reward answers the choice that was really made. Kept beside simulated choices it would be noise, and sound
    priors would seem unable to produce the data.
    """
    values = fit.bound.values
    for outcome in outcomes:
        if outcome.variable not in outcome.conditions_on or outcome.support not in ("binary", "categorical"):
            continue
        shape = values[outcome.variable].shape
        if alongside := [name for name in outcome.predictors if values[name].shape == shape]:
            result.notes.append(
                f"Each `{fit.labels.of_outcome(outcome.name)}` is simulated given the observed ones before it, since "
                f"{listed(alongside, code=True)} may have depended on them."
            )
            made = fit.replicated(draws, result.notes)
            if any(made[each.name].replicate is None for each in outcomes):
                raise NotApplicable("No replicates could be derived.")
            return {name: each.replicate for name, each in made.items()}
    return {}


def _whole_datasets(
    result: PriorCheck, fit: StoredFit, outcomes: list[Outcome], draws: Draws
) -> dict[str, Floats | None]:
    datasets = fit.model.simulate(draws)
    result.violations = _violations(fit, datasets)
    failure = next((dataset.failure for dataset in datasets if dataset.failure), "")
    if (lost := sum(UNDRAWN in (each.failure or "") for each in datasets)) > _MOST_LOST * len(datasets):
        raise NotApplicable(
            f"In {lost:,} of {len(datasets):,} draws the counts are too large to be drawn with no `_rng`, and the rest "
            "would make the priors look narrower than they are."
        )
    result.unsimulated_reason = failure.partition(" (in '")[0]
    return {each.name: np.array([dataset.outcomes[each.name] for dataset in datasets], float) for each in outcomes}


def _violations(fit: StoredFit, datasets: list[Simulated]) -> list[Violation]:
    broken = [{name: number for name, number in dataset.violations.items() if number} for dataset in datasets]
    times = Counter(name for counts in broken for name in counts)
    return [
        Violation(
            variable=fit.labels.of_outcome(declared.name),
            declaration=declared.text.rstrip(";"),
            datasets=times[declared.name],
            values=sum(counts.get(declared.name, 0) for counts in broken),
        )
        for declared in fit.program.data
        if times[declared.name]
    ]
