"""Maximises the likelihood alone, and sets its estimates beside the posterior."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesmake.base.draws import Draws, Floats
from bayesmake.base.errors import NotApplicable
from bayesmake.base.wording import listed
from bayesmake.checks.mle import TABLE
from bayesmake.checks.mle.arithmetic import MleEstimate, MleResult, NoMaximum, delta_method, free_directions, polish
from bayesmake.checks.shared.selection import Selection, select
from bayesmake.checks.shared.simulation import completed
from bayesmake.checks.shared.summary import interval
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.optimiser import climb
from bayesmake.engine.starts import unconstrained_size
from bayesmake.report.tables import write_csv
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Summarising

_MOST_PARAMETERS = 200
_MOST_SCALARS = 2000
_NO_MAXIMUM = (
    "The likelihood has no smooth maximum inside the parameters' bounds{}. This happens when a predictor separates "
    "the outcomes, when the data cannot tell parameters apart, or when the best value is on a bound. Only the priors "
    "give such a model an estimate."
)


def run(job: Job[Summarising]) -> None:
    fit = StoredFit(job)
    program, model = fit.program, fit.model
    declared = program.parameter_names
    parameters = fit.draws.only(declared).thinned(1000)
    _require_meaning(fit, parameters)
    instance = model.instance("likelihood")
    best = parameters.pooled[np.nanargmax(model.total_log_lik(parameters))]
    free, as_draws = _free_parameters(fit, parameters)
    axes = free_directions(parameters.pooled * free)
    if len(axes) != unconstrained_size(parameters, program):
        raise NotApplicable("The posterior draws are too few, or too alike, to show where the maximum is to be sought.")
    estimated = fit.draws.only(declared | {each.name for each in program.transformed})
    chosen = select(estimated, program, fit.labels, _MOST_SCALARS)
    posterior = chosen.of(fit.draws).reshape(fit.draws.count, -1)

    def quantities(points: Floats) -> Floats:
        return chosen.of(completed(model, program, as_draws(points)))[0]

    try:
        top = climb(instance, {name: best[grid] for name, grid in parameters.positions.items()}).only(declared)
        maximum = polish(lambda points: instance.log_density(as_draws(points))[0], top.pooled[0], axes)
        values, errors = delta_method(quantities, maximum)
    except NoMaximum as failure:
        raise NotApplicable(_NO_MAXIMUM.format(_along(failure.direction, parameters, chosen, fit))) from None
    except StanError:
        raise NotApplicable(_NO_MAXIMUM.format("")) from None
    lower, upper = interval(posterior, job.settings.interval)
    table = pd.DataFrame(
        {
            **{"variable": chosen.names, "estimate": values, "se": errors},
            **{"mean": posterior.mean(axis=0), "sd": posterior.std(axis=0, ddof=1), "lower": lower, "upper": upper},
        }
    )[errors > 1e-11 * np.abs(values)]
    write_csv(table, job.output(TABLE))
    job.save_details(
        MleResult(
            log_lik=model.total_log_lik(as_draws(maximum.point[None]))[0],
            parameters=len(axes),
            estimates=[MleEstimate(**row) for row in table.to_dict("records")],
            unexamined=chosen.unexamined,
        )
    )


def _require_meaning(fit: StoredFit, parameters: Draws) -> None:
    program = fit.program
    if not (parameters.columns and program.outcomes):
        raise NotApplicable("Maximum likelihood needs a program with both parameters and an outcome.")
    fit.require_log_prior()
    if parameters.only(program.group_level).columns:
        raise NotApplicable(
            "The model is hierarchical. Without the distribution of its group-level parameters, the likelihood says "
            "nothing of the population, and with it the maximum is usually at a group-level sd of zero."
        )
    if odd := [each.name for each in program.parameters if each.base != "real" or each.kind == "unit_vector"]:
        raise NotApplicable(f"Standard errors are not computed for the type of {listed(odd, code=True)}.")
    if len(parameters.columns) > _MOST_PARAMETERS:
        raise NotApplicable(
            f"Its {len(parameters.columns):,} parameters are more than the limit of {_MOST_PARAMETERS}."
        )


def _free_parameters(fit: StoredFit, parameters: Draws) -> tuple[np.ndarray, Callable[[Floats], Draws]]:
    """Returns a mask of the free parameters, and a function that fills in the others.

    The diagonal of a correlation matrix's Cholesky factor follows from the rest, and not linearly.
    """
    factors = [
        parameters.positions[each.name]
        for each in fit.program.parameters
        if each.kind == "cholesky_factor_corr" and each.name in parameters.positions
    ]
    free = np.ones(len(parameters.columns), dtype=bool)
    for grid in factors:
        free[np.linalg.diagonal(grid)] = False

    def as_draws(points: Floats) -> Draws:
        points = points.copy()
        for grid in factors:
            left = 1 - np.square(np.tril(points[:, grid], -1)).sum(axis=-1)
            points[:, np.linalg.diagonal(grid)] = np.sqrt(np.maximum(left, 0))
        return Draws(parameters.columns, points[None])

    return free, as_draws


def _along(direction: Floats, parameters: Draws, chosen: Selection, fit: StoredFit) -> str:
    """Names the estimates that move most in this direction, by their regression on the parameters."""
    values = chosen.of(fit.draws.thinned(1000)).reshape(parameters.count, -1)
    deviations = [table - table.mean(axis=0) for table in (parameters.pooled, values)]
    parameter_sds, value_sds = (np.where(table.std(axis=0) > 0, table.std(axis=0), np.inf) for table in deviations)
    moves = np.abs(
        (direction / parameter_sds) @ np.linalg.lstsq(deviations[0] / parameter_sds, deviations[1] / value_sds)[0]
    )
    names = [name for name, move in zip(chosen.names, moves, strict=True) if move > 0.3 * moves.max()]
    return f": see {listed(names, 3, code=True)}" if names else ""
