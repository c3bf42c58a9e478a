"""Weighs a fit's priors against its data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayesmake.base.draws import Draws, Floats, declared_name, index_of
from bayesmake.base.errors import NotApplicable
from bayesmake.checks.sensitivity import TABLE
from bayesmake.checks.sensitivity.result import sensitivity
from bayesmake.checks.sensitivity.scores import LogDensity, PriorAxis
from bayesmake.checks.sensitivity.weight import weighed
from bayesmake.checks.shared.selection import select
from bayesmake.config.sampler import SamplerSettings
from bayesmake.data.binding.stan_expression import mentioned
from bayesmake.engine.cmdstan import StanError
from bayesmake.engine.convergence import R_HAT_FAILS
from bayesmake.engine.fitting import refit
from bayesmake.engine.mixing import mixing
from bayesmake.engine.model import Model
from bayesmake.formula import coefficients
from bayesmake.report.tables import write_csv
from bayesmake.steps.fit import StoredFit
from bayesmake.steps.job import Job
from bayesmake.steps.settings import Sampling

_MOST_DRAWS = 4000
_FEWEST_DRAWS = 100
_MOST_SCALARS = 500


def run(job: Job[Sampling]) -> None:
    fit = StoredFit(job)
    program, draws = fit.program, fit.draws.thinned(_MOST_DRAWS)
    if not (program.parameters and program.outcomes):
        raise NotApplicable("This check weighs a prior against a likelihood, and this program does not have both.")
    fit.require_log_prior()
    if draws.count < _FEWEST_DRAWS:
        raise NotApplicable(f"This check needs at least {_FEWEST_DRAWS} draws. Raise `sampler.draws`.")
    space = _PriorSpace(fit, draws)
    log_prior = space.model.log_prior(draws, top_level=True).reshape(draws.values.shape[:2])
    log_lik = space.model.total_log_lik(draws).reshape(log_prior.shape)
    if not np.isfinite(log_prior + log_lik).all():
        raise NotApplicable("The log prior or the log-likelihood is not finite at some of the draws.")
    chosen = select(draws, program, fit.labels, _MOST_SCALARS)
    names = dict(zip(chosen.columns, chosen.names, strict=True))
    top = [at for at, column in enumerate(space.columns) if declared_name(column) not in program.group_level]
    columns = {names[own]: at for at in top if (own := space.reported_column(space.columns[at])) in names}
    axes = [space.axis(at) for at in columns.values()]
    priors = weighed(space.points, axes, space.log_prior, space.log_rest, is_whole=len(axes) == len(top))
    if found := space.conflicts_by_refit(priors.too_tight):
        left = [column for column in priors.too_tight if column not in found]
        priors = replace(priors, conflicts=priors.conflicts | found, too_tight=left)
    result = sensitivity(chosen.names, chosen.of(draws), log_prior, log_lik, priors, columns)
    if not result.scalars:
        raise NotApplicable("No estimate varies between the draws.")
    result.unexamined = chosen.unexamined
    result.untested = [name for variable in result.untested for name in fit.labels.elements.get(variable, [variable])]
    result.hierarchical = bool(program.group_level)
    result.structural = [name for name in program.group_level if not fit.labels.is_of_formula]
    result.own_prior = space.model.program.own_log_prior
    write_csv(pd.DataFrame([each.model_dump() for each in result.scalars]), job.output(TABLE))
    job.save_details(result)


class _PriorSpace:
    """Holds the parameters as their priors see them, which for a formula is not as they are sampled."""

    def __init__(self, fit: StoredFit, draws: Draws) -> None:
        program, self.model = fit.program, fit.model
        self._is_formula = fit.labels.is_of_formula
        has_coefficients = self._is_formula and coefficients.SAMPLED in draws.positions
        self._formula = coefficients.Coefficients(fit.numbers) if has_coefficients else None
        self._declared = {each.name: each for each in program.parameters}
        self._declared_bound = fit.declared_bound
        if program.own_log_prior and program.group_level and not (program.no_prior or fit.record.self_check.findings):
            # The user's own sum may hold the groups' distribution, which is not a prior to be weighed.
            self.model = Model(
                program.model_copy(update={"own_log_prior": None}), fit.data, fit.model.seed, fit.job.scratch
            )
        parameters = draws.only(self._declared)
        self.columns, self.points = parameters.columns, parameters.pooled.copy()
        if self._formula:
            self._coefficients = parameters.positions[coefficients.SAMPLED]
            self.points[:, self._coefficients] = self._formula.centred(draws)

    def reported_column(self, column: str) -> str:
        return coefficients.reported_column(column) if self._is_formula else column

    def axis(self, at: int) -> PriorAxis:
        column = self.columns[at]
        declared, variable = self._declared[declared_name(column)], declared_name(self.reported_column(column))
        if not declared.is_elementwise and declared.kind != "ordered":
            return PriorAxis(at, variable, np.nan, np.nan, alone=False)
        lower = self._bound(declared.lower, column, -np.inf)
        upper = self._bound(declared.upper, column, np.inf)
        if self._formula and declared.name == coefficients.SAMPLED:
            lower, upper = np.multiply([lower, upper], self._formula.units[index_of(column)[0] - 1])
        is_a_bound = any(
            declared.name in mentioned(each.lower) + mentioned(each.upper) for each in self._declared.values()
        )
        if is_a_bound or np.isnan([lower, upper]).any():
            return PriorAxis(at, variable, np.nan, np.nan, alone=False)
        return PriorAxis(at, variable, lower, upper, alone=declared.is_elementwise)

    def _bound(self, expression: str | None, column: str, otherwise: float) -> float:
        value = self._declared_bound(expression, otherwise)
        return float(value[tuple(np.subtract(index_of(column), 1))] if value.ndim else value)

    def _at(self, points: Floats, density: Callable[[Draws], Floats]) -> Floats:
        if self._formula:
            points = points.copy()
            points[:, self._coefficients] = self._formula.sampled(points[:, self._coefficients])
        return _where_accepted(points, lambda some: density(Draws(self.columns, some[None])))

    def log_prior(self, points: Floats) -> Floats:
        return self._at(points, partial(self.model.log_prior, top_level=True))

    def log_rest(self, points: Floats) -> Floats:
        total = self._at(points, self.model.total_log_lik)
        if not self.model.program.prior_parents:
            return total
        return total + self._at(points, self.model.log_prior) - self.log_prior(points)

    def conflicts_by_refit(self, columns: list[int]) -> dict[int, float]:
        """Fits a formula briefly with flat priors on these coefficients, to see what the data say of them."""
        # Group effects take up a conflict with a tight prior, and hide it from the draws.
        model = self.model
        if not (self._formula and model.program.group_level):
            return {}
        priors = self._formula.normal_priors()
        if not (chosen := [at for at in priors if self._coefficients[at] in columns]):
            return {}
        loose = Model(
            model.program, {**model.data, **self._formula.with_flat_priors(chosen)}, model.seed, model.scratch
        )
        settings = SamplerSettings(chains=2, warmup=300, draws=400)
        try:
            values = refit(loose.instance(), settings, model.program)[coefficients.CENTRED][:, :, chosen]
        except StanError:
            # Without their priors the coefficients may have no proper posterior, so they stay untested.
            return {}
        centres, spreads = np.transpose([priors[at] for at in chosen])
        distances = (values.mean(axis=(0, 1)) - centres) / np.hypot(values.std(axis=(0, 1)), spreads)
        settled = mixing(values).r_hat < R_HAT_FAILS
        return dict(zip(self._coefficients[chosen][settled].tolist(), distances[settled].tolist(), strict=True))


def _where_accepted(points: Floats, density: LogDensity, halvings: int = 5) -> Floats:
    """Stan refuses all the points if one of them makes, say, another parameter's multiplier overflow."""
    try:
        return density(points)
    except StanError:
        if not halvings or len(points) == 1:
            return np.full(len(points), np.nan)
        return np.concatenate([_where_accepted(half, density, halvings - 1) for half in np.array_split(points, 2)])
